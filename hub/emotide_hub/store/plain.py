"""Many rows, without the time that it takes to wrap each."""

from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Executable


def rows(connection: Connection, query: Executable, **values: Any) -> list[Any]:
    """The driver's own tuples. Only for numbers and text: a boolean may come as 0 or 1, and JSON as text."""
    with connection.execute(query, values) as result:
        return list(result.cursor.fetchall())


def columns(found: list[Any], width: int) -> NDArray[np.int64]:
    """[column, row], of rows of whole numbers."""
    return np.fromiter(chain.from_iterable(found), np.int64, len(found) * width).reshape(-1, width).T

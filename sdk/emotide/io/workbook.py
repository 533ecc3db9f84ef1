"""A workbook's sheets as rows of text: .xlsx, .xlsb, .xls or .ods."""

import contextlib
import io
import zipfile
from collections.abc import Callable, Iterator
from functools import partial

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from emotide.errors import InputError


def sheets(data: bytes, name: str, limit: int) -> Iterator[tuple[str, Callable[[], Iterator[list[str]]]]]:
    """Each visible sheet's title, and a function that gives its rows. `limit` is in bytes, once unpacked."""
    with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > limit:
            raise InputError(f"{name} unpacks to more than the limit of {limit:,} bytes")
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            for sheet in book.sheets_metadata:
                if sheet.visible == SheetVisibleEnum.Visible:
                    yield (
                        sheet.name,
                        partial(_rows, book.get_sheet_by_name(sheet.name, load_merged_cells=False)),
                    )
    except CalamineError as error:
        raise InputError(
            f"{name} cannot be read as a workbook ({error}): save its table alone, with no password"
        ) from None


def _rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    if sheet.start is not None:
        yield from (list(map(_text, row)) for row in sheet.iter_rows(preserve_errors=True))


def _text(value: object) -> str:
    """A date comes out as YYYY-MM-DD, and a whole number without the ".0" that it is stored with."""
    if isinstance(value, CellError):
        return value.value
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)

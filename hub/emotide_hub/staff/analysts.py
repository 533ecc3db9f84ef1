"""The studies that each analyst may read."""

from collections import defaultdict
from collections.abc import Mapping

from sqlalchemy import Connection, delete, select

from emotide.errors import InputError
from emotide_hub.enrolment import studies
from emotide_hub.staff import accounts
from emotide_hub.store import database, schema
from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import analyst_studies


def granted(connection: Connection) -> dict[int, list[str]]:
    """The names of the studies, by account."""
    found = defaultdict(list)
    query = select(analyst_studies.c.account, schema.studies.c.name).join(schema.studies)
    for account, study in connection.execute(query.order_by(schema.studies.c.id)):
        found[account].append(study)
    return found


def grant(hub: Hub, name: str, changes: Mapping[str, bool]) -> None:
    """`changes` says of some studies, by name, whether the analyst may read them from now on."""
    with hub.write() as connection:
        account = accounts.find(connection, name)
        if account.role != "analyst":
            raise InputError(f"{account.name} is not an analyst")
        for study, allowed in changes.items():
            row = {"account": account.id, "study": studies.find(connection, study).id}
            add = database.insert(connection, analyst_studies).values(row).on_conflict_do_nothing()
            connection.execute(add if allowed else delete(analyst_studies).filter_by(**row))

"""Reading the log of who saw, exported or changed what."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, select, union_all

from emotide_hub.store.schema import audit, participants, studies

PAGE = 200


def entries(
    connection: Connection, *, matching: str = "", before: int | None = None, limit: int = PAGE
) -> list[Row[Any]]:
    """The latest entries, or those of one actor or subject. A participant's include their study's exports."""

    def latest(what: Any, *where: ColumnElement[bool]) -> Select[Any]:
        query = select(what).where(*where).order_by(audit.c.id.desc()).limit(limit)
        return query if before is None else query.where(audit.c.id < before)

    query = latest(audit)
    if matching:
        study = select(studies.c.name).join(participants).where(participants.c.code == matching)
        with_others = (audit.c.subject == study.scalar_subquery()) & (audit.c.action == "export data")
        # Each from its own index: under one OR, every match is sorted for every page.
        kinds = audit.c.actor == matching, audit.c.subject == matching, with_others
        found = union_all(*(latest(audit.c.id, kind).subquery().select() for kind in kinds))
        query = query.where(audit.c.id.in_(found))
    return list(connection.execute(query))

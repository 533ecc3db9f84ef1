"""The caseload: every participant that a viewer may see, those who need attention first."""

import time
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Request, Response
from sqlalchemy import Row

from emotide_hub.changes import acknowledgements, standings
from emotide_hub.changes.flags import DAYS_NEEDED, Flag
from emotide_hub.changes.standings import Standing
from emotide_hub.hub import Hub
from emotide_hub.pages import notices
from emotide_hub.pages.notices import Notice
from emotide_hub.pages.rendering import Skip, page, paged
from emotide_hub.staff.viewer import Viewer
from emotide_hub.web.access import Member, TheHub

router = APIRouter()
_CATCH_UP_SECONDS = 0.04  # spent on out-of-date standings before answering; the rest follow in the background


@dataclass(frozen=True)
class Line:
    person: Row[Any]
    standing: Standing | None
    behind: bool  # the standing is overdue
    flags: list[Flag]  # not acknowledged
    notices: list[Notice]
    last_contact: float | None

    @property
    def needs_attention(self) -> bool:
        return bool(self.flags) or any(notice.urgent for notice in self.notices)

    @property
    def rank(self) -> tuple[Any, ...]:
        worrying = any(flag.worrying for flag in self.flags)
        left = self.person.erased_at is not None or self.person.withdrawn_at is not None
        latest = max((flag.raised for flag in self.flags), default=0)
        return not worrying, not self.flags, not self.needs_attention, left, -latest, self.person.code


@router.get("/")
def view_caseload(
    request: Request,
    hub: TheHub,
    viewer: Member,
    study: str = "",
    search: str = "",
    skip: Skip = 0,
) -> Response:
    everyone = lines(hub, viewer)
    chosen = [
        line
        for line in everyone
        if study in ("", line.person.study_name) and search.strip().casefold() in line.person.code.casefold()
    ]
    shown, next_skip = paged(chosen, skip)
    return page(
        request,
        "caseload.html",
        lines=shown,
        total=len(chosen),
        anyone=bool(everyone),
        attention=sum(line.needs_attention for line in chosen),
        behind=sum(line.behind for line in chosen),
        studies=sorted({line.person.study_name for line in everyone}),
        query={"study": study, "search": search},
        next_skip=next_skip,
        days_needed=DAYS_NEEDED,
    )


def lines(hub: Hub, viewer: Viewer) -> list[Line]:
    now = hub.now()
    with hub.read() as connection:
        people = viewer.participants(connection)
        cache = standings.cached(connection, people, viewer.sees, now)
        devices = notices.devices_by_participant(connection, viewer.sees)
        seen = acknowledgements.load(connection, viewer.sees)
    found, deadline = [], time.monotonic() + _CATCH_UP_SECONDS
    for person in sorted(people, key=lambda person: cache[person.id].computed_at):
        standing, behind = (
            cache[person.id].standing,
            person.erased_at is None and cache[person.id].is_due(now),
        )
        if behind and time.monotonic() < deadline:
            standing, behind = standings.refresh(hub, person), False
        flags = (
            [flag for flag in standing.flags if not acknowledgements.of(flag, seen[person.id])]
            if standing
            else []
        )
        own = devices[person.id]
        said = list(notices.notices(person, own, standing, now))
        found.append(Line(person, standing, behind, flags, said, notices.last_contact(own)))
    return sorted(found, key=lambda line: line.rank)

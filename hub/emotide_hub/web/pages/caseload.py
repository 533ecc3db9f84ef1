"""The caseload: every participant that a viewer may see, those who need attention first."""

import time
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Request, Response
from sqlalchemy import Row

from emotide_hub.flags import acknowledgements, overviews
from emotide_hub.flags.detection import Flag
from emotide_hub.flags.overviews import Overview
from emotide_hub.staff.viewer import Viewer
from emotide_hub.store.hub import Hub
from emotide_hub.web.access import Member, TheHub
from emotide_hub.web.pages import charts, notices
from emotide_hub.web.pages.notices import DeviceNotice
from emotide_hub.web.pages.rendering import Skip, page, paged
from emotide_hub.wording import folded

router = APIRouter()
_CATCH_UP_SECONDS = 0.04  # spent on out-of-date overviews before answering; the rest follow in the background


@dataclass(frozen=True)
class Line:
    person: Row[Any]
    overview: Overview | None
    behind: bool  # the overview is overdue
    flags: list[Flag]  # not acknowledged
    notices: list[DeviceNotice]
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
    everyone, sought = lines(hub, viewer), folded(search.strip())
    chosen = [
        line
        for line in everyone
        if study in ("", line.person.study_name) and sought in folded(line.person.code)
    ]
    shown, next_skip = paged(chosen, skip)
    request.state.people = [line.person.code for line in shown]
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
        colours=charts.colours,
    )


def lines(hub: Hub, viewer: Viewer) -> list[Line]:
    now = hub.now()
    with hub.read() as connection:
        people = viewer.participants(connection)
        cache = overviews.cached(connection, people, viewer.sees, now)
        devices = notices.devices_by_participant(connection, viewer.sees)
        seen = acknowledgements.load(connection, viewer.sees)
    found, deadline = [], time.monotonic() + _CATCH_UP_SECONDS
    for person in sorted(people, key=lambda person: cache[person.id].computed_at):
        overview, behind = (
            cache[person.id].overview,
            person.erased_at is None and cache[person.id].is_due(now),
        )
        if behind and time.monotonic() < deadline:
            overview, behind = overviews.refresh(hub, person), False
        flags = (
            [flag for flag in overview.flags if not acknowledgements.of(flag, seen[person.id])]
            if overview
            else []
        )
        own = devices[person.id]
        said = list(notices.notices(person, own, overview, now))
        found.append(Line(person, overview, behind, flags, said, notices.last_contact(own)))
    return sorted(found, key=lambda line: line.rank)

"""A study at a glance, as far as a viewer sees it."""

from fastapi import APIRouter, Request, Response

from emotide_hub.analysis.progress import StudyProgress
from emotide_hub.datasets.selection import Selection
from emotide_hub.web.access import Member, TheHub
from emotide_hub.web.pages import caseload
from emotide_hub.web.pages.rendering import page

router = APIRouter()


@router.get("/overview")
def view_overview(request: Request, hub: TheHub, viewer: Member, study: str = "") -> Response:
    lines = caseload.lines(hub, viewer)
    studies = sorted({line.person.study_name for line in lines})
    request.state.subject = study = study or next(iter(studies), "")
    with hub.read() as connection:
        people = Selection.of(connection, viewer, None, study).participants if study else []
        progress = StudyProgress.of(connection, people, hub.now())
    lines = [line for line in lines if line.person.study_name == study]
    calls = [
        (line, progress.calls.get(line.person.id, []))
        for line in lines
        if line.needs_attention or progress.calls.get(line.person.id)
    ]
    calls.sort(key=lambda call: not any(reason.grave for reason in call[1]))
    request.state.people = [person.code for person in people]
    return page(
        request,
        "overview.html",
        study=study,
        studies=studies,
        people=people,
        progress=progress,
        calls=calls,
        behind=sum(line.behind for line in lines),
    )

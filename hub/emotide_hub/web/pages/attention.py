"""The page that a digest links to: the alerts that stand for the participants that a viewer may see."""

from fastapi import APIRouter, Request, Response

from emotide_hub.duties import alerts
from emotide_hub.web.access import Member, TheHub
from emotide_hub.web.pages.rendering import Skip, page, paged

router = APIRouter()


@router.get("/alerts")
def view_alerts(request: Request, hub: TheHub, viewer: Member, skip: Skip = 0) -> Response:
    with hub.read() as connection:
        shown, next_skip = paged(alerts.standing(connection, viewer.sees, hub.now()), skip)
        people = {person.id: person for person in viewer.participants(connection)}
    lines = [(people[alert.participant], alert) for alert in shown if alert.participant in people]
    request.state.people = [person.code for person, _ in lines]
    return page(request, "attention.html", lines=lines, next_skip=next_skip, score_days=alerts.SCORE_DAYS)

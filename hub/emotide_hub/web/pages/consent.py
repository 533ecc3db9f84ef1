"""A study's consent texts, who accepted each, and who has yet to."""

from collections import defaultdict

from fastapi import Request, Response
from sqlalchemy import select

from emotide_hub.enrolment import consent_history, languages
from emotide_hub.store.schema import consent_texts, participants
from emotide_hub.web.access import Member, TheHub, administrators_router
from emotide_hub.web.pages.rendering import page
from emotide_hub.web.pages.study import Study

router = administrators_router("/studies/{number}/consent")


@router.get("")
def view_consent_history(request: Request, hub: TheHub, viewer: Member, study: Study) -> Response:
    accepted, dates = defaultdict(list), defaultdict[str, list[float | None]](list)
    with hub.read() as connection:
        people = viewer.participants(connection, participants.c.study == study.id)
        everyone = consent_history.of(connection, people, hub.now())
        for own in everyone:
            for row in own.accepted:
                accepted[row.version].append((own.person, row))
        kept = select(consent_texts).filter_by(study=study.id)
        latest_first = consent_texts.c.since.is_(None), consent_texts.c.id.desc()
        for row in connection.execute(kept.order_by(*latest_first)):
            dates[row.version].append(row.since)
        texts = consent_history.texts(connection, {*dates, *accepted})
        offered = (None, *languages.offered(connection, study.id))
        in_force = {consent_history.in_force(connection, study.id, language) for language in offered}
    request.state.people = [own.person.code for own in everyone if own.accepted or own.pending]
    versions = sorted(dates | accepted, key=lambda version: version not in in_force)
    return page(
        request,
        "consent.html",
        study=study,
        pending=[own for own in everyone if own.pending],
        versions=[(texts[each], dates.get(each, []), accepted.get(each, [])) for each in versions],
        in_force=in_force,
    )

"""Studies and their settings."""

import shlex
from collections import Counter
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from sqlalchemy import Row, func, select

from emotide.protocol import wire
from emotide_hub import validation
from emotide_hub.enrolment import devices, studies
from emotide_hub.release import classes
from emotide_hub.staff.viewer import NotFound
from emotide_hub.store import schema
from emotide_hub.translation import uploads
from emotide_hub.web.access import Fields, Form, RowId, TheHub, administrators_router
from emotide_hub.web.pages import study_form
from emotide_hub.web.pages.rendering import page, redirect

router = administrators_router("/studies")


def _study(number: RowId, request: Request, hub: TheHub) -> Row[Any]:
    with hub.read() as connection:
        row = connection.execute(select(schema.studies).filter_by(id=number)).first()
    if row is None:
        raise NotFound("there is no such study")
    request.state.subject = row.name
    return row


Study = Annotated[Row[Any], Depends(_study)]


@router.get("")
def view_studies(request: Request, hub: TheHub) -> Response:
    members = select(func.count()).where(schema.participants.c.study == schema.studies.c.id).scalar_subquery()
    with hub.read() as connection:
        rows = connection.execute(
            select(schema.studies, members.label("members")).order_by(schema.studies.c.id)
        )
        return page(request, "studies.html", studies=[(row, studies.settings(row.settings)) for row in rows])


@router.post("")
def create_study(request: Request, hub: TheHub, fields: Fields) -> Response:
    request.state.subject = fields.get("name", "")
    with validation.field("name"):
        return redirect(request, f"/studies/{studies.create(hub, fields.get('name', ''))}")


@router.get("/{number}")
def view_study(request: Request, hub: TheHub, study: Study) -> Response:
    with hub.read() as connection:
        active, known = classes.active(connection, study.id), classes.known(connection, study.id)
        translated = uploads.progress(connection, study.id)
    told = [devices.health(row) or wire.Health() for row in active]
    settings = studies.settings(study.settings)
    current = [row for row in active if row.seen_version >= row.version]
    unable = sum(map(classes.refused_by, current))
    return page(
        request,
        "study.html",
        study=study,
        consent_version=settings.consent_version,
        shown=study_form.shown(settings),
        numbers=study_form.NUMBERS,
        known=known,
        translated=translated,
        devices=len(active),
        confirmed=len(current) - unable,
        unable=unable,
        measuring=sum(health.measuring for health in told),
        running=Counter((health.release.running, health.model or "") for health in told).most_common(),
        audience=shlex.quote(f"study:{study.name}"),
    )


@router.post("/{number}")
def change_study(request: Request, hub: TheHub, study: Study, form: Form, fields: Fields) -> Response:
    with hub.read() as connection:
        known = classes.known(connection, study.id)
    ticked = list(map(str, form.getlist("classes")))
    with hub.write() as connection:
        studies.save(
            hub,
            connection,
            study.id,
            study_form.edited(studies.locked(connection, study.id), fields, ticked, known),
        )
    return redirect(request, f"/studies/{study.id}")

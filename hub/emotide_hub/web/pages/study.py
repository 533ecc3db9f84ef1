"""Studies and their settings."""

import re
import shlex
from collections import Counter
from typing import Annotated, Any

import msgspec
from fastapi import Depends, Request, Response
from sqlalchemy import Row, func, select

from emotide.errors import InputError
from emotide.protocol import wire
from emotide_hub import validation
from emotide_hub.enrolment import devices, studies
from emotide_hub.release import progress
from emotide_hub.staff.viewer import NotFound
from emotide_hub.store import schema
from emotide_hub.web.access import Fields, RowId, TheHub, administrators_router
from emotide_hub.web.pages.rendering import page, redirect

router = administrators_router("/studies")
_PROMPT_FIELDS = ("per_day", "gap_minutes", "expiry_minutes", "random_share", "quiet_from", "quiet_until")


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
    return redirect(request, f"/studies/{studies.create(hub, fields.get('name', ''))}")


@router.get("/{number}")
def view_study(request: Request, hub: TheHub, study: Study, saved: bool = False) -> Response:
    own = (
        select(schema.devices)
        .join(schema.participants)
        .where(schema.participants.c.study == study.id, progress.ACTIVE)
    )
    with hub.read() as connection:
        active = connection.execute(own).all()
    told = [devices.health(row) or wire.Health() for row in active]
    return page(
        request,
        "study.html",
        study=study,
        settings=studies.settings(study.settings),
        saved=saved,
        devices=len(active),
        behind=sum(row.seen_version < row.version for row in active),
        running=Counter((health.release.running, health.model or "") for health in told).most_common(),
        audience=shlex.quote(f"study:{study.name}"),
    )


@router.post("/{number}")
def change_study(request: Request, hub: TheHub, study: Study, fields: Fields) -> Response:
    stored = msgspec.to_builtins(studies.settings(study.settings))
    if (
        missing := {"consent_text", "classes", "crisis_contact", "sync_seconds", *_PROMPT_FIELDS}
        - fields.keys()
    ):
        raise InputError(f"the form lacks {', '.join(sorted(missing))}")
    # A browser sends line breaks as CR LF; unchanged text must not ask every wearer for consent again.
    consent = validation.text(fields["consent_text"], "consent text", 20_000, lines=True)
    same = consent == stored["consent_text"].replace("\r\n", "\n").strip()
    contact = fields["crisis_contact"].strip()
    changes = {
        "consent_text": stored["consent_text"] if same else consent,
        "crisis_contact": contact and validation.text(contact, "crisis contact", 500, lines=True),
        "classes": [
            validation.text(name, "class", 64).lower()
            for name in re.split("[,;]", fields["classes"])
            if name.strip()
        ],
        "prompts": stored["prompts"] | {name: _number(fields, name) for name in _PROMPT_FIELDS},
        "sync_seconds": _number(fields, "sync_seconds"),
        "hide_timeline": "hide_timeline" in fields,
        "allow_unverified": "allow_unverified" in fields,
    }
    if not 2 <= len(changes["classes"]) <= 8:
        raise InputError("a study has 2 to 8 classes, with commas between")
    studies.update(hub, study.id, studies.parse(stored | changes))
    return redirect(request, f"/studies/{study.id}?saved=true")


def _number(fields: Fields, name: str) -> float:
    try:
        return float(fields[name])
    except ValueError:
        raise InputError(f"{name.replace('_', ' ')} must be a number, not {fields[name][:20]!r}") from None

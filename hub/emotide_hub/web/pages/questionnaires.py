"""A study's questionnaires: upload, schedule and stop them, and see how many are answered."""

import re
from collections import Counter

from fastapi import Request, Response
from msgspec.structs import replace
from sqlalchemy import Connection, select
from starlette.datastructures import UploadFile

from emotide.questionnaires import files
from emotide.questionnaires.mood import DAILY_MOOD
from emotide.questionnaires.schedule import Form, Schedule
from emotide_hub import validation, wording
from emotide_hub.enrolment import devices, studies
from emotide_hub.questionnaires import plans, results
from emotide_hub.release import classes
from emotide_hub.staff.viewer import NotFound
from emotide_hub.store import schema
from emotide_hub.validation import FieldError
from emotide_hub.web import access, edits
from emotide_hub.web.access import Fields, TheHub, administrators_router
from emotide_hub.web.pages import schedule_form
from emotide_hub.web.pages.rendering import page, redirect
from emotide_hub.web.pages.study import Study

router = administrators_router("/studies/{number}/questionnaires")
CONFIRM = "That is right: start asking"
_WEEKLY = Schedule(every=7, opens=9 * 60, minutes=48 * 60, remind=24 * 60)  # what the upload form offers


@router.get("")
def view_questionnaires(request: Request, hub: TheHub, study: Study) -> Response:
    with hub.read() as connection:
        latest = {form.name: (form, row.until) for row, form in plans.history(connection, study.id)}
        people = connection.execute(select(schema.participants).filter_by(study=study.id)).all()
        due = results.compliance(connection, people, hub.now())
        told = [devices.health(row) for row in classes.active(connection, study.id)]
    return page(
        request,
        "questionnaires.html",
        study=study,
        settings=studies.settings(study.settings),
        forms=[latest[name] for name in sorted(latest)],
        due=Counter(each.instrument for each in due),
        answered=Counter(each.instrument for each in due if each.answered),
        # Agents have said how far they are taught for as long as they have had questionnaires.
        too_old=sum(health is not None and health.taught is None for health in told),
        fields=schedule_form,
        weekly=_WEEKLY,
        mood=None if DAILY_MOOD.name in latest else DAILY_MOOD,
    )


@router.post("")
def upload_questionnaire(
    request: Request, hub: TheHub, study: Study, posted: access.Form, fields: Fields
) -> Response:
    if not isinstance(upload := posted.get("file"), UploadFile):
        raise FieldError("file", "choose a FHIR Questionnaire, a workbook or a CSV file")
    with validation.field("file"):
        instrument = files.parse(upload.file.read(), upload.filename or "Questionnaire")
    if title := fields.get("title", "").strip():
        with validation.field("title"):
            instrument = replace(instrument, title=validation.text(title, "title", 200))
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,31}", name := fields.get("name", "").strip().lower()):
        raise FieldError(
            "name", "a short name has up to 32 of a to z, digits and _, and starts with a letter"
        )
    form = Form(name, instrument, *schedule_form.typed(fields))
    with hub.write() as connection:
        replaced = plans.forms(connection, study.id).get(name)
        _save(request, connection, study, form)  # first, so that nobody confirms what is then refused
        edits.ask(fields, "file", summary(form, replaced), CONFIRM)
    return _back(request, study)


@router.post("/daily-mood")
def add_daily_mood(request: Request, hub: TheHub, study: Study) -> Response:
    with hub.write() as connection:
        if DAILY_MOOD.name not in plans.forms(connection, study.id):
            _save(request, connection, study, DAILY_MOOD)
    return _back(request, study)


@router.post("/{name}")
def schedule_questionnaire(
    request: Request, hub: TheHub, study: Study, name: str, fields: Fields
) -> Response:
    """Also starts one again that was stopped."""
    with hub.write() as connection:
        studies.locked(connection, study.id)
        form = _latest(connection, study, name)
        current = schedule_form.shown(form.schedule, form.high_from)
        changes = edits.changes(fields, {field: fields.get(field, "") for field in current}, current)
        _save(
            request, connection, study, Form(name, form.instrument, *schedule_form.typed(current | changes))
        )
    return _back(request, study)


@router.post("/{name}/stop")
def stop_questionnaire(request: Request, hub: TheHub, study: Study, name: str) -> Response:
    with hub.write() as connection:
        plans.stop(connection, study.id, _latest(connection, study, name).name, hub.now())
    return _back(request, study)


def _latest(connection: Connection, study: Study, name: str) -> Form:
    found = {form.name: form for _, form in plans.history(connection, study.id)}
    if name not in found:
        raise NotFound("this study has no such questionnaire")
    return found[name]


def _save(request: Request, connection: Connection, study: Study, form: Form) -> None:
    if schedule_form.is_silent(form, studies.locked(connection, study.id).prompts):
        raise FieldError("opens", "it would be open only in the study's hours without prompts")
    plans.save(connection, study.id, form, request.app.state.hub.now())
    asked = schedule_form.shown(form.schedule, form.high_from).items()
    request.state.detail = f"{form.name} {form.version}, " + ", ".join(f"{k} {v}" for k, v in asked if v)


def summary(form: Form, replaced: Form | None) -> str:
    questions, span = form.instrument.questions, form.instrument.span
    text = f"“{form.instrument.title}” has {wording.counted(len(questions), 'question')}"
    if span:
        scored = sum(bool(question.scores) for question in questions)
        text += f". Its score is the sum of {scored} of them, from {span[0]:g} to {span[1]:g}"
    text += ". No score is high" if form.high_from is None else f". {form.high_from:g} or more is high"
    return text + (f". It replaces “{replaced.instrument.title}”" if replaced else "")


def _back(request: Request, study: Study) -> Response:
    return redirect(request, f"/studies/{study.id}/questionnaires")

"""Each release's roll-out, which device runs what, and the candidates that studies' wearers have made."""

import shlex
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from sqlalchemy import select

from emotide.bundle.archive import Bundle
from emotide_hub import validation
from emotide_hub.enrolment import studies
from emotide_hub.release import accuracy, audience, candidate, classes, models, progress, rollout, signers
from emotide_hub.staff.viewer import NotFound
from emotide_hub.store import schema
from emotide_hub.web import edits
from emotide_hub.web.access import Fields, RowId, TheHub, administrators_router
from emotide_hub.web.pages.rendering import Skip, page, paged, redirect
from emotide_hub.web.pages.study import Study

router = administrators_router("")


def _number(number: RowId, request: Request) -> int:
    request.state.subject = f"release {number}"
    return number


Number = Annotated[int, Depends(_number)]


@router.get("/releases")
def view_releases(request: Request, hub: TheHub, skip: Skip = 0) -> Response:
    return _releases(request, hub, "releases.html", None, skip)


@router.get("/releases/{number}")
def view_release(number: Number, request: Request, hub: TheHub, skip: Skip = 0) -> Response:
    return _releases(request, hub, "release.html", number, skip)


@router.post("/releases/{number}/widen")
def widen_release(number: Number, request: Request, hub: TheHub, fields: Fields) -> Response:
    request.state.detail = fields.get("to", "") + " by force" * ("force" in fields)
    with hub.read() as connection:  # force would lift a halt that its user has not seen
        edits.check_unchanged(fields, "this release", rollout.find(connection, number).halted)
    with validation.field("to"):
        rollout.widen(hub, number, fields.get("to", ""), "force" in fields)
    return redirect(request, f"/releases/{number}")


@router.post("/releases/{number}/halt")
def halt_release(number: Number, request: Request, hub: TheHub) -> Response:
    rollout.halt(hub, number)
    return redirect(request, f"/releases/{number}")


@router.post("/releases/{number}/roll-back")
def roll_back_release(number: Number, request: Request, hub: TheHub) -> Response:
    rollout.roll_back(hub, number)
    return redirect(request, "/releases")


@router.get("/releases/candidates/{number}")
def view_candidate(request: Request, hub: TheHub, study: Study) -> Response:
    with hub.read() as connection:
        found = candidate.makings(connection, study)
        bundle = candidate.build(connection, found)
        scores = bundle.manifest.scores
        return page(
            request,
            "candidate.html",
            study=study,
            bundle=bundle,
            contributors=len(found.summaries),
            simulated=found.simulated,
            gain=[scores[f"{name}_0_reports"] for name in ("gain", "gain_low", "gain_high")],
            comparison=accuracy.compare(connection, bundle, classes.active(connection, study.id)),
            state=_shown(bundle),
            published=connection.scalar(
                select(schema.releases.c.number).filter_by(model=bundle.id, halted=None)
            ),
            key_on_hub=signers.trusted(connection)[0] in signers.on_hub(hub),
            next_number=rollout.next_number(connection),
            fleet=hub.fleet,
            quote=shlex.quote,
        )


@router.post("/releases/candidates/{number}")
def publish_candidate(request: Request, hub: TheHub, study: Study, fields: Fields) -> Response:
    with hub.read() as connection:
        bundle = candidate.build(connection, candidate.makings(connection, study))
    edits.check_unchanged(fields, "the candidate", _shown(bundle))
    to, force = fields.get("to", ""), "force" in fields
    request.state.detail = f"{bundle.id} to {to}" + " by force" * force
    with validation.field("to"):
        number = rollout.publish(hub, bundle, rollout.sign(hub, bundle), to, force=force)
    return redirect(request, f"/releases/{number}")


def _shown(bundle: Bundle) -> object:
    """Not its id, which in a large study changes every minute, as contributions do."""
    return bundle.manifest.base, round(bundle.manifest.scores["gain_0_reports"] / 2)


def _releases(request: Request, hub: TheHub, template: str, number: int | None, skip: int) -> Response:
    with hub.read() as connection:
        releases = progress.releases(connection, hub.now(), number)
        if number is not None and not releases:
            raise NotFound(f"there is no release {number}")
        found = progress.devices(connection, hub.now(), number)
        values: dict[str, Any] = {"states": progress.STATES, "failed": progress.FAILED}
        if number is None:
            rows = connection.execute(select(schema.studies).order_by(schema.studies.c.id)).all()
            learning = (row for row in rows if studies.settings(row.settings).cohort)
            values |= {
                "cohorts": [candidate.makings(connection, row) for row in learning],
                "fewest": candidate.FEWEST,
            }
        else:
            fleet = audience.choose(connection, "all", number).devices
            values["comparison"] = accuracy.compare(connection, models.of_release(connection, number), fleet)
    shown, next_skip = paged(sorted(found, key=lambda one: one.state not in progress.FAILED), skip)
    request.state.people = [one.participant for one in shown]
    return page(request, template, releases=releases, devices=shown, next_skip=next_skip, **values)

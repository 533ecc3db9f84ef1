"""Each release's roll-out, and which device runs what."""

from typing import Annotated, Any

from fastapi import Depends, Request, Response

from emotide_hub import validation
from emotide_hub.release import accuracy, audience, models, progress, rollout
from emotide_hub.staff.viewer import NotFound
from emotide_hub.web import edits
from emotide_hub.web.access import Fields, RowId, TheHub, administrators_router
from emotide_hub.web.pages.rendering import Skip, page, paged, redirect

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


def _releases(request: Request, hub: TheHub, template: str, number: int | None, skip: int) -> Response:
    with hub.read() as connection:
        releases = progress.releases(connection, hub.now(), number)
        if number is not None and not releases:
            raise NotFound(f"there is no release {number}")
        found = progress.devices(connection, hub.now(), number)
        values: dict[str, Any] = {"states": progress.STATES, "failed": progress.FAILED}
        if number is not None:
            fleet = audience.choose(connection, "all", number).devices
            values["comparison"] = accuracy.compare(connection, models.of_release(connection, number), fleet)
    shown, next_skip = paged(sorted(found, key=lambda one: one.state not in progress.FAILED), skip)
    request.state.people = [one.participant for one in shown]
    return page(request, template, releases=releases, devices=shown, next_skip=next_skip, **values)

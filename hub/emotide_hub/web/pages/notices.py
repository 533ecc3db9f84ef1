"""What a participant's devices say about whether the data can be relied on."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select

from emotide.protocol import wire
from emotide.protocol.refusals import explain_refusals
from emotide_hub.enrolment import devices
from emotide_hub.flags.overviews import Overview
from emotide_hub.store import schema
from emotide_hub.wording import lasting

_LOW_COVERAGE = 0.25
_GIVEN = {"voice": "voice profile", "reports": "self-reports"}


@dataclass(frozen=True)
class DeviceNotice:
    title: str
    sentence: str = ""
    urgent: bool = True  # somebody should act; otherwise it only describes


def devices_by_participant(connection: Connection, where: ColumnElement[bool]) -> dict[int, list[Row[Any]]]:
    found = defaultdict(list)
    query = select(schema.devices).join(schema.participants).where(where).order_by(schema.devices.c.id)
    for row in connection.execute(query):
        found[row.participant].append(row)
    return found


def last_contact(own: list[Row[Any]]) -> float | None:
    return max(filter(None, (device.last_contact for device in own)), default=None)


def notices(
    person: Row[Any], own: list[Row[Any]], overview: Overview | None, now: float
) -> Iterator[DeviceNotice]:
    statuses = [devices.status(device, now) for device in own]
    if "erasing" in statuses:
        yield DeviceNotice(
            "Erasure pending", "A device will erase itself when it next connects.", urgent=False
        )
    if "stopping" in statuses:
        yield DeviceNotice("Stop pending", "A device will stop when it next connects.", urgent=False)
    if person.erased_at is not None:
        yield DeviceNotice("Erased", urgent=False)
        return
    if person.erasure_requested_at is not None:
        yield DeviceNotice("Asked for erasure", "The wearer has asked for their data to be erased.")
    for device in own:
        if device.wiped_at is None and (health := devices.health(device)) and health.refused:
            yield DeviceNotice(
                "Records refused",
                f"A device holds records that the hub refused: {explain_refusals(health.refused)}. "
                "If that is a mistake, they arrive once it is corrected.",
                urgent=person.withdrawn_at is None,
            )
    if person.withdrawn_at is not None:
        yield DeviceNotice("Withdrawn", urgent=False)
    elif person.ends_at is not None and person.ends_at <= now:
        yield DeviceNotice("Ended", urgent=False)
    elif "active" in statuses:
        for device, status in zip(own, statuses, strict=True):
            if status == "active":
                yield from _of_device(device, now)
        contact, coverage = last_contact(own) or now, overview.usage.coverage if overview else None
        if coverage is not None and coverage < _LOW_COVERAGE and now - contact < devices.SILENT_SECONDS:
            yield DeviceNotice(
                "Rarely listening", "The device listened for under a quarter of recent waking hours."
            )
        if overview and overview.dropped:
            advice = (
                "Ask them to wear the device close, and to do the voice set-up again where they usually are."
            )
            yield DeviceNotice("Wearer's speech may be getting dropped", f"{overview.dropped} {advice}")
    elif "invited" in statuses:
        yield DeviceNotice("Invited", "The invite has not been used yet.", urgent=False)
    else:
        yield DeviceNotice("No device", "The invite expired, or the device was revoked or reset.")


def _of_device(device: Row[Any], now: float) -> Iterator[DeviceNotice]:
    if quiet := devices.silence(device, now):
        yield DeviceNotice("Silent device", f"Not heard from for {lasting(quiet)}.")
    if device.twin_at is not None:
        yield DeviceNotice(
            "Two devices as one", "A copy of the device is running too, so the speech may be two people's."
        )
    health = devices.health(device)
    if health and health.disk_full:
        yield DeviceNotice("Disk full", "The device cannot store new records.")
    if health and health.problem:
        yield DeviceNotice("Device problem", health.problem)
    if health:
        yield from _of_set_up(health)


def _of_set_up(health: wire.Health) -> Iterator[DeviceNotice]:
    if health.outdated:
        given = " or ".join(_GIVEN.get(part, part) for part in health.outdated)
        yield DeviceNotice(
            "Set-up needed again",
            f"The new model cannot use the wearer's {given}. Their page asks for set-up.",
        )
    elif health.voice_unfinished:
        yield DeviceNotice(
            "Voice set-up unfinished", "Until the wearer finishes it, their speech may be missed."
        )
    elif not health.has_voice:
        yield DeviceNotice("No voice set-up", "Speech cannot be verified as the wearer's.", urgent=False)
    elif untaught := [name for name, count in (health.taught or {}).items() if not count]:
        yield DeviceNotice(
            "Emotions not taught",
            f"The wearer has not taught the model {', '.join(untaught)}, so it may miss a change in those.",
            urgent=False,
        )

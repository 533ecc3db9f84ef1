"""When records were made, judged from what the device's clocks and the hub's have read. Reads no clock.

All times are milliseconds. An origin is the Unix time at which a boot's monotonic clock read 0.

- Where the hub's clock steps during a boot, earlier records follow it. Those on which both clocks agreed
  stay, unless both were set back.
- A boot that never reached the hub, or that by the hub's word overlaps a later one, goes by the wall clock.
  It is certain if that was out by the same amount at the contacts before and after, made no jump in between,
  and ran on while the device was off.
- A boot in which the clocks differed by over an hour is uncertain if they agree in a later one, and nothing
  shows which was wrong.

A clock ran on if a hardware clock or systemd-timesyncd kept it, as is assumed outside Linux. Where a host
cannot tell, the boot must seem to begin over RESUMED after the last one ended. A Pi that resumes from its
shutdown time fails both, and is certain only if the next certain boot begins within RESUMED of its end.
"""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from emotide.protocol.wire import Instant

LONGEST_ROUND_TRIP = 60_000  # a longer one says too little about the time
SLACK = 1_000  # an origin that is this near the hub's is left alone
AGREE = 120_000  # clocks this near each other agree
DRIFT = 2e-4  # the most that a crystal gains or loses
LOOK = 60_000  # between notes that the device is still on
RESUMED = 180_000  # a boot that seems to begin this soon after the last may have taken its time from it
DISPUTED = range(3_600_000, 366 * 86_400_000)  # nearer is a lazy wall clock, and further an unset one


class Look(NamedTuple):
    """At the device's clocks."""

    boot: str
    monotonic: int
    wall: int  # the origin, by the wall clock
    kept: bool | None  # a battery or the network keeps the wall clock; None where the host cannot tell


class Stretch(Struct, frozen=True):
    """A boot, or the part of one in which the hub's clock did not step. Its records share one origin."""

    boot: str
    first: Instant  # monotonic, at the first look
    last: Instant  # and the latest
    wall: Instant  # the origin by the wall clock, at the latest look
    ran_on: bool | None  # the wall clock did not just resume from the last shutdown; None where unknown
    stepped: bool = False  # the wall clock jumped before any contact, so it vouches for no earlier boot
    hub: Instant | None = None  # the origin by the hub's clock
    heard: Instant = 0  # monotonic, when that was last noted
    agreed: bool = False  # the two clocks, then
    met: Instant = 0  # the origin by the wall clock, at the first contact


class Dating(NamedTuple):
    origin: int
    certain: bool


def begin(look: Look, previous: Stretch | None) -> Stretch:
    off_for = None if previous is None else look.wall - (previous.wall + previous.last)
    ran_on = look.kept if look.kept is not None or off_for is None else off_for > RESUMED
    went_back = off_for is not None and off_for + look.monotonic < -AGREE
    return Stretch(look.boot, look.monotonic, look.monotonic, look.wall, ran_on, went_back)


def see(stretch: Stretch, look: Look) -> Stretch:
    """The same stretch, unless there is news worth a write."""
    stepped = abs(look.wall - stretch.wall) > AGREE
    if stepped and stretch.hub is None:
        stretch = replace(stretch, stepped=True, ran_on=bool(look.kept))
    elif not stepped and look.monotonic - stretch.last < LOOK:
        return stretch
    return replace(stretch, last=look.monotonic, wall=look.wall, ran_on=look.kept or stretch.ran_on)


def hear(stretch: Stretch, hub_now: int, sent: int, received: int) -> list[Stretch]:
    """The stretch after a reply, and a new one after it if the hub's clock has stepped."""
    if received - sent > LONGEST_ROUND_TRIP:
        return [stretch]
    earliest, latest = hub_now - received, hub_now - sent
    known, origin = stretch.hub, (earliest + latest) // 2
    if known is not None and earliest - SLACK <= known <= latest + SLACK:
        origin = known
    heard = replace(stretch, hub=origin, heard=stretch.last, agreed=abs(origin - stretch.wall) <= AGREE)
    if known is None:
        return [replace(heard, met=stretch.wall)]
    if abs(origin - known) <= AGREE + DRIFT * (received - stretch.heard):
        return [heard]
    return [replace(stretch, last=stretch.heard), replace(heard, first=stretch.heard, met=stretch.wall)]


def date(stretches: Sequence[Stretch]) -> list[Dating]:
    """For a device's stretches, oldest first. A later contact may change any verdict, and change it back."""
    measured = _by_hub(stretches)
    certain = measured | _by_wall(stretches, measured)
    return _guess(stretches, certain)


def _by_hub(stretches: Sequence[Stretch]) -> dict[int, int]:
    """The hub's clock is believed as it is now, over what it said before."""
    origins: dict[int, int] = {}
    later: Stretch | None = None
    origin, steady = 0, True  # of `later`; and whether the wall clock was seen to make no jump up to it
    for index, each in reversed(list(enumerate(stretches))):
        if each.hub is not None:
            if later is not None and each.boot == later.boot:
                # What two clocks agreed on stands, unless both have been set back: a forward step of both
                # is what a virtual machine shows after a pause.
                stands = each.agreed and not (later.agreed and origin < each.hub)
                origin = each.hub if stands else origin
            elif later is None or not _contradicted(each, each.hub, later, origin, steady):
                origin = each.hub
            else:
                continue
            origins[index], later, steady = origin, each, True
        steady &= not each.stepped
    of_boot = {stretches[index].boot: origin for index, origin in origins.items()}
    return {
        index: of_boot[each.boot] for index, each in enumerate(stretches) if each.boot in of_boot
    } | origins


def _contradicted(stretch: Stretch, hub: int, later: Stretch, origin: int, steady: bool) -> bool:
    borne_out = abs(origin - later.met) <= AGREE  # the wall clock, by the later contact
    if _gap(stretch, hub, later, origin) < -AGREE:
        return borne_out or not stretch.agreed
    disputed = not stretch.agreed and abs(hub - stretch.wall) in DISPUTED
    return disputed and borne_out and steady and stretch.ran_on is not False


def _by_wall(stretches: Sequence[Stretch], measured: dict[int, int]) -> dict[int, int]:
    """Where the wall clock was out by the same at the contacts before and after, and ran on in between."""
    errors, error = [], 0
    for index, each in enumerate(stretches):
        errors.append(error := measured[index] - each.wall if index in measured else error)
    origins: dict[int, int] = {}
    after: int | None = None  # the error at the next contact, if the wall clock ran steadily up to it
    for index, each in reversed(list(enumerate(stretches))):
        if index in measured:
            origins[index], after = measured[index], measured[index] - each.met
            if abs(after) > AGREE and not each.ran_on:
                after = None  # the error may be this boot's own
        elif after is not None and abs(after - errors[index]) <= AGREE:
            origin, following = each.wall + after, origins.get(index + 1)
            later = stretches[index + 1]
            wedged = following is not None and abs(_gap(each, origin, later, following)) <= RESUMED
            # Against the hub's word it takes proof, as the wall clock may have been wrong for that one boot.
            unopposed = each.hub is None or (
                following is not None and _gap(each, each.hub, later, following) < -AGREE
            )
            if (each.ran_on or wedged) and unopposed:
                origins[index] = origin
        if each.stepped:
            after = None
    return origins


def _guess(stretches: Sequence[Stretch], certain: dict[int, int]) -> list[Dating]:
    """The best guess for the others, kept in order between their neighbours."""
    origins, ended = [], 0
    for index, each in enumerate(stretches):
        guess = each.wall if each.hub is None else each.hub
        origins.append(certain.get(index, max(guess, ended - each.first)))
        ended = origins[-1] + each.last
    for index in reversed(range(len(stretches) - 1)):
        each, later = stretches[index : index + 2]
        if index not in certain and (gap := _gap(each, origins[index], later, origins[index + 1])) < 0:
            fitted = origins[index] + gap
            origins[index] = each.wall if fitted - each.wall in range(DISPUTED.stop) else fitted
    return [Dating(origin, index in certain) for index, origin in enumerate(origins)]


def _gap(earlier: Stretch, origin: int, later: Stretch, later_origin: int) -> int:
    return later_origin + later.first - (origin + earlier.last)

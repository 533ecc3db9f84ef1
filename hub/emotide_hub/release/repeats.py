"""Giving a device an earlier model again. It takes no number below the highest it has seen, so that needs a
release of its own: a repeat."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, select

from emotide_hub.release import offers, progress, signers
from emotide_hub.store.schema import release_studies, release_targets, releases

ROLLED_BACK = "rolled back"
SHIPPED = 0  # in place of a number: the model that came with the agent


@dataclass(frozen=True, order=True)
class Need:
    repeats: int  # the release whose bundle is wanted
    rolls_back: int  # the one that the device must leave; 0 if it only has to catch up


def original(release: Row[Any]) -> int:
    """The number under which its bundle was published."""
    return release.repeats or (SHIPPED if release.rolls_back else release.number)


def needs(connection: Connection, devices: Iterable[Row[Any]]) -> dict[Need, list[Row[Any]]]:
    """Those devices that, left alone, would not come to run the model that is meant for them."""
    known = {row.number: row for row in connection.execute(select(releases))}
    states: defaultdict[int, dict[int, str]] = defaultdict(dict)
    for target in connection.execute(select(*release_targets.c["device", "release", "state"])):
        states[target.device][target.release] = target.state
    of_study = defaultdict(set)
    for release, study in connection.execute(select(*release_studies.c["release", "study"])):
        of_study[study].add(release)
    for_all = {number for number, row in known.items() if row.everyone}
    found = defaultdict(list)
    for device in devices:
        if need := _need(known, device, states[device.id], for_all | of_study[device.study]):
            found[need].append(device)
    return dict(sorted(found.items()))


def _need(
    known: dict[int, Row[Any]], device: Row[Any], states: dict[int, str], shared: set[int]
) -> Need | None:
    """`states` are of the releases that name the device; `shared` ones are for all, or for its study."""

    def source(number: int) -> int:
        return original(known[number]) if number in known else number

    status = offers.status_of(device)
    failed = {number for number, state in states.items() if state in progress.FAILED}
    meant = [known[number] for number in (shared | states.keys()) - failed]
    undone = [known[number] for number in states if known[number].halted == ROLLED_BACK]
    unfit = {source(number) for number in failed if not known[number].rolls_back}

    def is_sound(row: Row[Any]) -> bool:
        live = row.halted in (None, signers.RETIRED) or row.number == source(status.running)
        condemned = any(bad.model == row.model and original(bad) >= row.number for bad in undone)
        return live and not condemned and row.number == original(row) and row.number not in unfit

    wanted = max((row.number for row in meant if is_sound(row)), default=SHIPPED)
    offered = (row.number for row in meant if row.halted is None and row.number >= status.highest)
    coming = max([status.running, *offered])
    bad = max((row.number for row in undone), default=0)
    # What a device has reported may be old, so it leaves a bad release even if it never said that it took it.
    if bad and bad >= coming:
        return Need(wanted, source(bad))
    forgotten = coming and coming not in known  # after a restore
    if forgotten or source(coming) == wanted:
        return None
    if bad and bad >= status.running:
        return Need(wanted, source(bad))
    # One that has gone back by itself stays on the model that it has proved.
    fell_back = any(number > wanted and state == "restored" for number, state in states.items())
    return Need(wanted, 0) if wanted > source(coming) and not fell_back else None

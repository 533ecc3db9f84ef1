"""What an operator does with a release: publish, widen, halt and roll back."""

from typing import Any, NamedTuple

import msgspec
from nacl.signing import SigningKey
from sqlalchemy import Connection, Row, func, select

from emotide.bundle.archive import Bundle
from emotide.bundle.manifest import Manifest
from emotide.errors import InputError
from emotide.protocol import signing, wire
from emotide_hub import validation
from emotide_hub.release import accuracy, audience, halting, models, offers, progress, repeats, signers
from emotide_hub.release.audience import Audience
from emotide_hub.store import ledger, schema
from emotide_hub.store.database import insert
from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import release_chunks, release_studies, release_targets
from emotide_hub.store.schema import releases as published

PATIENCE = 86_400.0  # seconds
CONFIRMED = 0.8  # share of a release's devices that must have passed probation before it is widened
LONGEST_JUMP = 1_000  # so that neither a slip nor a lying device can use up the numbers

_targets = release_targets.c


class Preview(NamedTuple):
    devices: int
    strangers: int  # of those, how many may run a model of another feature space
    comparison: accuracy.AccuracyComparison


def next_number(connection: Connection) -> int:
    """Above what devices have seen too, which after a restore is more than the hub remembers."""
    last = connection.scalar(select(func.max(published.c.number))) or 0
    seen = (offers.status_of(row).highest for row in connection.execute(select(schema.devices.c.health)))
    return 1 + max([last, *(number for number in seen if number <= last + LONGEST_JUMP)])


def spaces(manifest: Manifest) -> str:
    """Equal for two models if what a wearer taught one serves the other."""
    return f"{manifest.space} {manifest.speaker.space if manifest.speaker else ''}"


def preview(hub: Hub, bundle: Bundle, to: str) -> Preview:
    """What publishing it would mean."""
    with hub.read() as connection:
        chosen = audience.choose(connection, to, next_number(connection)).devices
        strangers = sum(
            count
            for model, count in models.running(connection, chosen)
            if model is None or spaces(model.manifest) != spaces(bundle.manifest)
        )
        return Preview(len(chosen), strangers, accuracy.compare(connection, bundle, chosen))


def sign(hub: Hub, bundle: Bundle, key: SigningKey | None = None, **terms: Any) -> wire.Signed:
    """As the next release, by `key` or else the hub's own. `terms` are those of a `signing.Release`."""
    with hub.read() as connection:
        number, key = next_number(connection), signers.key_for(hub, connection, key)
    return signing.sign(
        signing.Release(fleet=hub.fleet, number=number, parts=signing.parts_of(bundle), **terms), key
    )


def publish(
    hub: Hub, bundle: Bundle, signed: wire.Signed, to: str, *, patience: float = PATIENCE, force: bool = False
) -> int:
    """Gives the release's number. With `force` it goes out whatever its measured accuracy."""
    with hub.write() as connection:
        with validation.at("devices would refuse this release"):
            release = signing.verify(
                signed, signing.Release, signers.trusted(connection, lock=True), hub.fleet
            )
        if release.parts != signing.parts_of(bundle):
            raise InputError("the signature is for another bundle")
        if release.number < (least := next_number(connection)):
            raise InputError(f"number {release.number} has been used: sign it again as {least}")
        if release.number >= least + LONGEST_JUMP:
            raise InputError(
                f"number {release.number} skips {LONGEST_JUMP:,} or more: sign it again as {least}"
            )
        chosen = audience.choose(connection, to, release.number)
        objection = accuracy.compare(connection, bundle, chosen.devices).objection
        if objection and not (force or release.rollback):
            raise InputError(f"{bundle.id} is published only with --force: {objection}")
        for name, part in release.parts.items():
            _store(connection, bytes.fromhex(part.sha256), bundle.parts[name])
        facts = {"model": bundle.id, "spaces": spaces(bundle.manifest), "patience": patience}
        _begin(hub, connection, release.number, signed, chosen, facts)
    return release.number


def widen(hub: Hub, number: int, to: str, force: bool = False) -> int:
    """Gives how many devices it now has. With `force` it goes on in spite of the evidence, or of a halt."""
    with hub.write() as connection:
        trusted = signers.trusted(connection, lock=True)
        row = find(connection, number)
        if offers.unpack(row.signed).signer not in trusted:
            raise InputError(f"release {number} is signed by a retired key: publish its bundle again")
        if row.halted == repeats.ROLLED_BACK:
            raise InputError(f"release {number} has been rolled back: publish its bundle again")
        chosen = audience.choose(connection, to, number)
        objection = _objection(progress.releases(connection, hub.now(), number)[0])
        if not (objection or row.rolls_back):
            bundle = models.of_release(connection, number)
            objection = accuracy.compare(connection, bundle, chosen.devices).objection
        if objection and not force:
            raise InputError(f"release {number} is widened only by force: {objection}")
        if force:
            failed = progress.targets(_targets.device).where(progress.state(hub.now()).in_(progress.FAILED))
            forgiven = _targets.device.in_(failed.where(_targets.release == number).correlate(None))
            connection.execute(
                release_targets.update().filter_by(release=number).where(forgiven).values(excused=True)
            )
            connection.execute(published.update().filter_by(number=number).values(halted=None))
            ledger.note_releases(hub, connection)
        _reach(connection, number, chosen)
        _mend_if_able(hub, connection, [number])
        return progress.releases(connection, hub.now(), number)[0].devices


def halt(hub: Hub, number: int, reason: str = "by the operator") -> None:
    with hub.write() as connection:
        signers.trusted(connection, lock=True)
        if (row := find(connection, number)).halted is not None:
            return
        # Halting a rollback along with it would leave devices on the release that it undoes.
        catching_up = select(published.c.number).filter_by(repeats=number, rolls_back=None, halted=None)
        halted = [number, *connection.scalars(catching_up)]
        for each in halted:
            halting.halt(hub, connection, each, reason)
        if repeats.original(row) == number:  # or it would only be made again
            _mend_if_able(hub, connection, halted)


def review(hub: Hub) -> None:
    """Called every few seconds, since a device that falls silent sends nothing to set it off."""
    for number, reason in halting.failing(hub).items():
        halt(hub, number, reason)


def roll_back(hub: Hub, number: int, key: SigningKey | None = None) -> list[int]:
    """Halt it for good, and give each of its devices the bundle that it had before, under these new numbers.

    A release and its repeats go together.
    """
    with hub.write() as connection:
        signers.trusted(connection, lock=True)
        bad, key = repeats.original(find(connection, number)), signers.key_for(hub, connection, key)
        if bad == repeats.SHIPPED:
            raise InputError(
                f"release {number} is the model that came with the agent, and nothing came before it"
            )
        family = [bad, *connection.scalars(select(published.c.number).filter_by(repeats=bad))]
        for each in family:
            halting.halt(hub, connection, each, repeats.ROLLED_BACK)
        return _mend(hub, connection, family, key)


def find(connection: Connection, number: int | None) -> Row[Any]:
    """None means the latest that was published, and not rolled back if there is one."""
    if number is None:
        undone = func.coalesce(published.c.halted, "") == repeats.ROLLED_BACK
        query = select(published).filter_by(repeats=None, rolls_back=None)
        query = query.order_by(undone, published.c.number.desc()).limit(1)
    else:
        query = select(published).filter_by(number=number if 0 < number < 2**31 else 0)
    if (row := connection.execute(query).first()) is None:
        raise InputError("nothing has been published" if number is None else f"there is no release {number}")
    return row


def _mend_if_able(hub: Hub, connection: Connection, changed: list[int]) -> None:
    if key := signers.on_hub(hub).get(signers.trusted(connection)[0]):
        _mend(hub, connection, changed, key)


def _mend(hub: Hub, connection: Connection, changed: list[int], key: SigningKey) -> list[int]:
    """Make the repeats that these releases' devices need now."""
    own = set(connection.scalars(select(_targets.device).where(_targets.release.in_(changed))))
    fleet = [row for row in audience.choose(connection, "all", 0).devices if row.id in own]
    numbers, patience = [], find(connection, changed[0]).patience
    for need, group in repeats.needs(connection, fleet).items():
        release = signing.Release(fleet=hub.fleet, number=next_number(connection), parts={})
        facts = {"patience": patience, "rolls_back": need.rolls_back or None}
        if need.repeats != repeats.SHIPPED:
            good = find(connection, need.repeats)
            release = msgspec.structs.replace(_statement(hub, connection, good), number=release.number)
            facts |= {"model": good.model, "spaces": good.spaces, "repeats": good.number}
        if need.rolls_back:
            release = msgspec.structs.replace(release, rollback=True)
        _begin(hub, connection, release.number, signing.sign(release, key), Audience(group), facts)
        numbers.append(release.number)
    return numbers


def _statement(hub: Hub, connection: Connection, row: Row[Any]) -> signing.Release:
    """Checked first, so that a key is never lent to what somebody has slipped into the database."""
    ever = [*signers.trusted(connection), *(signed.signer for signed in offers.rotations(connection))]
    return signing.verify(offers.unpack(row.signed), signing.Release, ever, hub.fleet)


def _objection(release: progress.ReleaseProgress) -> str | None:
    if release.halted:
        return f"it is halted ({release.halted})"
    passed, judged = release.counts.get("running", 0), release.devices - release.counts.get("superseded", 0)
    if passed < CONFIRMED * judged:
        return f"only {passed} of its {judged} devices have passed probation, and {CONFIRMED:.0%} must"
    old, new = release.old_accuracy, release.new_accuracy
    if old is not None and new is not None and new < old:
        return f"on {release.reports} held-out self-reports it scores {new:.1%}, against {old:.1%} before"
    return None


def _store(connection: Connection, digest: bytes, data: bytes) -> None:
    statement = insert(connection, release_chunks)
    repair = statement.on_conflict_do_update(
        index_elements=["digest", "position"],
        set_={"data": statement.excluded.data},
        where=release_chunks.c.data != statement.excluded.data,
    )
    for position, at in enumerate(range(0, len(data), wire.MAX_CHUNK)):
        connection.execute(
            repair, {"digest": digest, "position": position, "data": data[at : at + wire.MAX_CHUNK]}
        )


def _begin(
    hub: Hub,
    connection: Connection,
    number: int,
    signed: wire.Signed,
    chosen: Audience,
    facts: dict[str, Any],
) -> None:
    row = {"number": number, "signed": msgspec.msgpack.encode(signed), "published_at": hub.now()}
    connection.execute(published.insert().values(row | facts))
    _reach(connection, number, chosen)


def _reach(connection: Connection, number: int, chosen: Audience) -> None:
    if chosen.everyone:
        connection.execute(published.update().filter_by(number=number).values(everyone=True))
    if chosen.study is not None:
        statement = insert(connection, release_studies).values(release=number, study=chosen.study)
        connection.execute(statement.on_conflict_do_nothing())
    rows = [
        {
            "device": row.id,
            "release": number,
            "participant": row.participant,
            "state": "superseded" if offers.status_of(row).highest > number else "waiting",
        }
        for row in chosen.devices
    ]
    if rows:
        connection.execute(insert(connection, release_targets).on_conflict_do_nothing(), rows)
    halting.tell_audience(connection, number)

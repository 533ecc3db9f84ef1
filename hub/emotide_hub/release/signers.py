"""The fleet's release key: where it is, and handing over to the next."""

import msgspec
from nacl.signing import SigningKey
from sqlalchemy import Connection, select

from emotide.errors import InputError
from emotide.io.files import write_private
from emotide.protocol import signing, wire
from emotide_hub import validation
from emotide_hub.enrolment import devices
from emotide_hub.release import halting, offers, progress
from emotide_hub.store import ledger
from emotide_hub.store.hub import SIGNER_KEY, Hub
from emotide_hub.store.schema import fleet, release_rotations
from emotide_hub.store.schema import releases as published

RETIRED = "its signing key was retired"


def trusted(connection: Connection, *, lock: bool = False) -> list[bytes]:
    """With `lock`, other operators wait until the transaction ends."""
    query = select(fleet.c.signers)
    return [
        bytes.fromhex(key) for key in connection.scalars(query.with_for_update() if lock else query).one()
    ]


def on_hub(hub: Hub) -> dict[bytes, SigningKey]:
    """The private keys in the data folder, by their public halves."""
    keys = map(signing.read_key, (hub.data / SIGNER_KEY).parent.glob("signer*.key"))
    return {bytes(key.verify_key): key for key in keys}


def keep(hub: Hub, key: SigningKey) -> None:
    # Under a name of its own, so that neither a crash nor a restore puts another key in its place.
    name = f"signer-{bytes(key.verify_key).hex()[:16]}.key"
    write_private((hub.data / SIGNER_KEY).with_name(name), bytes(key))


def drop_retired(hub: Hub) -> None:
    with hub.read() as connection:
        retired = {handover.signer for handover in offers.rotations(connection)}
    for path in (hub.data / SIGNER_KEY).parent.glob("signer*.key"):
        if bytes(signing.read_key(path).verify_key) in retired:
            path.unlink()


def key_for(hub: Hub, connection: Connection, given: SigningKey | None) -> SigningKey:
    public = trusted(connection)[0]
    if (key := given or on_hub(hub).get(public)) is None:
        raise InputError(
            f"the signing key, {public.hex()[:16]}, is kept off the hub: use 'emotide release' "
            "with --key FILE, or with a --signature made where the key is"
        )
    if bytes(key.verify_key) != public:
        raise InputError(f"that is not this fleet's signing key, which is {public.hex()[:16]}")
    return key


def hand_over(
    hub: Hub, given: SigningKey | None, successor: SigningKey | None
) -> tuple[wire.Signed, SigningKey]:
    """The statement for `rotate`. Without a successor, one is made in the data folder."""
    with hub.read() as connection:
        retiring = key_for(hub, connection, given)
    if successor is None:
        successor = SigningKey.generate()
        keep(hub, successor)
    rotation = signing.Rotation(fleet=hub.fleet, successor=bytes(successor.verify_key))
    return signing.sign(rotation, retiring), successor


def rotate(hub: Hub, handover: wire.Signed, successor: SigningKey | None) -> list[int]:
    """Live releases are signed again by `successor`. Without it they are halted, and their numbers given."""
    halted = []
    with hub.write() as connection:
        retiring = trusted(connection, lock=True)
        with validation.at("the hand-over cannot be used"):
            public = signing.verify(handover, signing.Rotation, retiring, hub.fleet).successor
        if successor is not None and bytes(successor.verify_key) != public:
            raise InputError(f"the hand-over names another key, {public.hex()[:16]}")
        # Its old hand-over could be replayed.
        if public in (*retiring, *(signed.signer for signed in offers.rotations(connection))):
            raise InputError("a key that is or has been in use cannot take over: make a new one")
        for row in connection.execute(select(published)).all():
            signed = offers.unpack(row.signed)
            if successor is not None and signed.signer in retiring:
                signing.verify(signed, signing.Release, retiring, hub.fleet)
                again = msgspec.msgpack.encode(signing.countersign(signed.body, successor))
                connection.execute(published.update().filter_by(number=row.number).values(signed=again))
            elif row.halted is None:
                halting.halt(hub, connection, row.number, RETIRED)
                halted.append(row.number)
        connection.execute(release_rotations.insert().values(signed=msgspec.msgpack.encode(handover)))
        connection.execute(fleet.update().values(signers=[public.hex()]))
        devices.touch(connection, progress.ACTIVE)
        kept = None if hub.config.copy else on_hub(hub).get(public)
        ledger.note_releases(hub, connection, bytes(kept) if kept else None)
    drop_retired(hub)
    return halted


def repeat(hub: Hub, handover: wire.Signed) -> None:
    """Follow a hand-over that devices may have seen, unless this database has done so."""
    with hub.read() as connection:
        keys = trusted(connection)
    if handover.signer in keys:
        successor = signing.verify(handover, signing.Rotation, keys, hub.fleet).successor
        rotate(hub, handover, on_hub(hub).get(successor))

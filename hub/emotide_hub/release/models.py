"""The models that a hub knows: those that it has published, and those that come with an agent."""

import functools
import zipfile
from collections import Counter
from collections.abc import Iterable
from typing import Any

import msgspec
from sqlalchemy import Connection, Row, select

from emotide.bundle.archive import MANIFEST, Bundle
from emotide.bundle.manifest import Manifest
from emotide.model import SHIPPED, load_bundle, locate
from emotide.protocol import signing, wire
from emotide_hub.enrolment import devices
from emotide_hub.release import offers
from emotide_hub.store.schema import release_chunks, releases


def default() -> Bundle:
    """Its manifest alone, as with all here but `whole`."""
    return _shipped()[locate().stem]


def of_release(connection: Connection, number: int) -> Bundle:
    """The default for 0, and for a release that goes back to the agent's own."""
    parts = _parts(connection, number)
    return _described(_read(connection, parts[MANIFEST])) if parts else default()


def whole(connection: Connection, number: int) -> Bundle:
    parts = {name: _read(connection, part) for name, part in _parts(connection, number).items()}
    return Bundle.from_parts(parts) if parts else load_bundle()


def running(connection: Connection, fleet: Iterable[Row[Any]]) -> list[tuple[Bundle | None, int]]:
    """Each model with its number of devices, the commonest first. None for those unknown here."""
    counts = Counter((devices.health(row) or wire.Health()).model or default().id for row in fleet)
    numbers = {row.model: row.number for row in connection.execute(select(*releases.c["model", "number"]))}
    shipped = {each.id: each for each in _shipped().values()}
    return [
        (of_release(connection, numbers[model]) if model in numbers else shipped.get(model), count)
        for model, count in counts.most_common()
    ]


def _parts(connection: Connection, number: int) -> dict[str, signing.Part]:
    query = select(releases.c.signed).filter_by(number=number).where(releases.c.model.is_not(None))
    if (signed := connection.scalar(query)) is None:
        return {}
    return msgspec.json.decode(offers.unpack(signed).body, type=signing.Release).parts


def _read(connection: Connection, part: signing.Part) -> bytes:
    chunks = select(release_chunks.c.data).filter_by(digest=bytes.fromhex(part.sha256))
    return b"".join(connection.scalars(chunks.order_by(release_chunks.c.position)))


def _described(text: bytes) -> Bundle:
    return Bundle(msgspec.json.decode(text, type=Manifest), {MANIFEST: text})


@functools.cache
def _shipped() -> dict[str, Bundle]:
    return {
        path.stem: _described(zipfile.Path(path, MANIFEST).read_bytes()) for path in SHIPPED.glob("*.emotide")
    }

"""A participant's speech by day and classifier, and the bridges between those classifiers."""

from collections.abc import Sequence
from typing import Any

import msgspec
from sqlalchemy import Connection, String, bindparam, cast, select

from emotide.protocol.wire import Bridge
from emotide_hub.days import DAY
from emotide_hub.store import plain, schema

_tally = msgspec.json.Decoder(dict[str, int]).decode
_speech, _bridges = schema.speech_days.c, schema.bridges.c
_SLICES = select(
    *_speech["day", "device", "model", "round", "label", "estimates", "speech_ms", "noise_db"],
    *_speech["weighed", "error_ms", "weight_ms"],
).where(
    _speech.participant == bindparam("participant"),
    _speech.day.between(bindparam("first"), bindparam("last")),
    _speech.certain,
)
_VERIFIED = _SLICES.where(_speech.verified)
_BRIDGES = (
    select(_bridges.device, *_bridges["from_model", "from_round", "model", "round"])
    .add_columns(cast(_bridges.before, String), cast(_bridges.after, String))
    .where(_bridges.participant == bindparam("participant"))
    # They are linked by model and round, so those with an uncertain time serve too.
    .where((_bridges.start >= bindparam("since")) | ~_bridges.certain)
    .order_by(_bridges.round, _bridges.start)
)


def slices(
    connection: Connection, participant: int, first: int, last: int, *, unverified: bool = False
) -> Sequence[Any]:
    """See `history.Slice`."""
    query = _SLICES if unverified else _VERIFIED
    return plain.rows(connection, query, participant=participant, first=first, last=last)


def bridges(connection: Connection, participant: int, first: int) -> list[tuple[int, Bridge]]:
    """From that day on, each with its device, in order of round, then time."""
    rows = plain.rows(connection, _BRIDGES, participant=participant, since=first * DAY)
    return [(row[0], Bridge(row[1], row[2], row[3], row[4], _tally(row[5]), _tally(row[6]))) for row in rows]

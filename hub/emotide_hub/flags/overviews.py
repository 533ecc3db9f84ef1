"""Each participant's flags and last two weeks, cached so that a large caseload opens at once."""

import logging
import random
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, Row, select

from emotide_hub import days
from emotide_hub.datasets import windows
from emotide_hub.datasets.selection import study_classes
from emotide_hub.flags import attribution, detection, history, usage
from emotide_hub.flags.detection import Flag
from emotide_hub.flags.usage import Usage
from emotide_hub.store import database
from emotide_hub.store.hub import Hub
from emotide_hub.store.schema import overviews, participants

FORMAT = 4  # raise it when `Overview` or the flags change
RECENT_DAYS = 14
FLAG_DAYS = 365
FRESH_SECONDS = 600  # the caseload need not follow every upload
_RUN_UP = 130  # days of history that the oldest flag needs
_PAUSE = 5.0  # seconds between looks for work, or more if they take over 1% of a core
_log = logging.getLogger(__name__)


class Overview(msgspec.Struct, array_like=True):
    """Of whole days only, up to the wearer's last midnight."""

    label: str  # the class that the sparkline shows
    shares: list[float | None]
    usage: Usage
    blind: tuple[str, str] | None  # see detection.Findings
    flags: list[Flag]
    source: list[int]  # the day, and sums of the records behind all this
    ending: float  # of the participant's part, as it then stood
    dropped: str = ""  # why the wearer's speech seems to be getting dropped, today's included


@dataclass(frozen=True)
class Cached:
    overview: Overview | None
    current: bool
    computed_at: float

    def is_due(self, now: float) -> bool:
        return not self.current and self.computed_at < now - FRESH_SECONDS


_decoder = msgspec.msgpack.Decoder(Overview)


def cached(
    connection: Connection, people: Sequence[Row[Any]], where: ColumnElement[bool], now: float
) -> dict[int, Cached]:
    """The cache of `people`, who are the participants that meet `where`."""
    query = select(overviews).join(participants).where(where, overviews.c.format == FORMAT)
    rows = {row[0]: row for row in connection.execute(query)}
    found = {}
    for person in people:
        if person.id not in rows:
            found[person.id] = Cached(None, False, -float("inf"))
            continue
        _, _, revision, day, computed_at, packed = rows[person.id]
        today = day == days.local_day(now, person.utc_offset)
        overview = _decoder.decode(packed)
        today &= overview.ending == usage.ending(person)
        # One from before midnight, or from before there was any speech, is due at once.
        age = computed_at if today and overview.usage.minutes else -float("inf")
        found[person.id] = Cached(overview, today and revision == person.revision, age)
    return found


def current(hub: Hub, person: Row[Any]) -> Overview:
    with hub.read() as connection:
        known = cached(connection, [person], participants.c.id == person.id, hub.now())[person.id]
    return known.overview if known.overview and known.current else refresh(hub, person)


def refresh(hub: Hub, person: Row[Any]) -> Overview:
    today = days.local_day(hub.now(), person.utc_offset)
    with hub.read() as connection:
        own = select(overviews.c.overview).filter_by(participant=person.id, format=FORMAT)
        packed, source = connection.scalar(own), [today, *history.sums(connection, person.id, today)]
        overview = _decoder.decode(packed) if packed else None
        # Most uploads add only to today, which is in no overview yet.
        if overview is None or (overview.source, overview.ending) != (source, usage.ending(person)):
            overview = _work_out(connection, person, today, source)
        overview.dropped = attribution.dropped(connection, person.id, today)
    row = {"format": FORMAT, "revision": person.revision, "day": today, "computed_at": hub.now()}
    row["overview"] = msgspec.msgpack.encode(overview)
    with hub.write() as connection:
        if is_kept(connection, person.id):
            add = database.insert(connection, overviews).values(participant=person.id, **row)
            connection.execute(add.on_conflict_do_update(index_elements=["participant"], set_=row))
    return overview


def is_kept(connection: Connection, participant: int) -> bool:
    """Whether the participant is not erased. If so, an erasure waits for this transaction."""
    query = select(participants.c.erased_at).where(participants.c.id == participant)
    return connection.scalar(query.with_for_update(read=True)) is None


def _work_out(connection: Connection, person: Row[Any], today: int, source: list[int]) -> Overview:
    past = history.load(connection, person.id, today - FLAG_DAYS - _RUN_UP, today - 1)
    findings = detection.find(past)
    classes = study_classes(connection, person.study)
    label = detection.WATCHED if detection.WATCHED in classes else classes[0]
    span = range(today - RECENT_DAYS, today)
    recent = {
        one.local // days.DAY: one for one in windows.load(connection, person.id, span[0], span[-1], "day")
    }
    bands = [recent[day].speech.bands([label])[0] if day in recent else None for day in span]
    return Overview(
        label=label,
        shares=[band.share if band else None for band in bands],
        usage=usage.of(connection, person, list(recent.values()), span[0], span[-1]),
        blind=findings.blind,
        flags=[flag for flag in findings.flags if flag.until >= today - FLAG_DAYS],
        source=source,
        ending=usage.ending(person),
    )


def due(hub: Hub) -> list[Row[Any]]:
    """The participants whose overview needs working out, in an order that workers are unlikely to share."""
    kept = participants.c.erased_at.is_(None)
    with hub.read() as connection:
        people = list(connection.execute(select(participants).where(kept)))
        known = cached(connection, people, kept, hub.now())
    random.shuffle(people)
    return [person for person in people if known[person.id].is_due(hub.now())]


@contextmanager
def kept_fresh(hub: Hub) -> Iterator[None]:
    stop = threading.Event()

    def work() -> None:
        pause = _PAUSE
        while not stop.wait(pause):
            began = time.thread_time()
            try:
                people = due(hub)
                pause = max(_PAUSE, 100 * (time.thread_time() - began))
            except Exception:
                _log.exception("cannot list the participants whose flags are due")
                continue
            for person in people:
                began = time.thread_time()
                try:
                    refresh(hub, person)
                except Exception:
                    _log.exception("cannot work out the flags of %s", person.code)
                if stop.wait(4 * (time.thread_time() - began)):  # ingest shares this process
                    return

    thread = threading.Thread(target=work, name="flags", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()

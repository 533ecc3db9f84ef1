"""When a questionnaire is due. Times here are on the wearer's wall clock, as seconds since 1970."""

import itertools
from collections.abc import Iterator
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from emotide.questionnaires.instrument import Instrument

DAY = 86_400
LAST_DAY, MAX_DAYS = 3_660, 400
LONGEST_WINDOW = 14 * 1440  # minutes
MAX_FORMS = 20  # in one study

ShortName = Annotated[str, Meta(pattern=r"\A[a-z][a-z0-9_]{0,31}\Z")]  # can head a column
StudyDay = Annotated[int, Meta(ge=1, le=LAST_DAY)]


class Window(NamedTuple):
    study_day: int
    day: int  # local, since 1970
    opens: float
    closes: float


class Schedule(Struct, frozen=True, kw_only=True):
    """Study day 1 is the day on which the participant enrolled."""

    every: Annotated[int, Meta(ge=1, le=366)] = 1  # days, from day 1
    days: Annotated[tuple[StudyDay, ...], Meta(max_length=MAX_DAYS)] = ()  # if any, only these, in order
    opens: Annotated[int, Meta(ge=0, lt=1440)] = 18 * 60  # minutes after midnight
    minutes: Annotated[int, Meta(ge=1, le=LONGEST_WINDOW)] = 6 * 60  # open this long, or until the next
    remind: Annotated[int, Meta(ge=0, le=LONGEST_WINDOW)] = 90  # minutes after the first call; 0 for never

    def windows(self, first_day: int, start: float, end: float) -> Iterator[Window]:
        """Those that are open at some time from `start` to `end`.

        >>> [window.study_day for window in Schedule(every=7).windows(100, 105 * DAY, 120 * DAY)]
        [8, 15]
        """
        zero = (first_day - 1) * DAY + 60 * self.opens
        passed = max(0, int(start - zero - 60 * self.minutes) // DAY - 1) // self.every
        days = (*self.days, 2**31) if self.days else itertools.count(1 + passed * self.every, self.every)
        for study_day, following in itertools.pairwise(days):
            opens = zero + study_day * DAY
            if opens > end:
                return
            closes = min(opens + 60 * self.minutes, zero + following * DAY)
            if closes > start:
                yield Window(study_day, first_day + study_day - 1, opens, closes)


class Form(Struct, frozen=True):
    """An instrument as a study uses it."""

    name: ShortName
    instrument: Instrument
    schedule: Schedule = Schedule()
    high_from: float | None = None  # the lowest score that counts as high

    @property
    def version(self) -> str:
        return self.instrument.version


class Plan(Struct, frozen=True):
    """What one participant is asked."""

    enrolled_ms: int  # Unix time, of their first device
    forms: Annotated[tuple[Form, ...], Meta(max_length=MAX_FORMS)]

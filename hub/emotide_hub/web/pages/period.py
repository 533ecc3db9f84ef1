"""The stretch of a participant's time that a page shows."""

from dataclasses import dataclass, replace
from typing import Any, Literal
from urllib.parse import urlencode

from sqlalchemy import Connection, Row, func, select

from emotide_hub import days
from emotide_hub.store import schema

CHOICES = {1: "Day", 7: "Week", 28: "4 weeks", 56: "8 weeks", 182: "6 months", 365: "Year"}
MAX_DAYS = 366


@dataclass(frozen=True)
class Period:
    length: int  # days
    last: int
    today: int  # the wearer's
    unverified: bool  # count speech made without a voice profile as the wearer's

    @classmethod
    def of(
        cls,
        connection: Connection,
        person: Row[Any],
        now: float,
        length: int | None,
        until: str,
        unverified: bool,
    ) -> "Period":
        """By default eight weeks, which hold a baseline and a shift; less for a newcomer."""
        today, sums = days.local_day(now, person.utc_offset), schema.speech_days.c
        own = sums.participant == person.id, sums.certain
        first = connection.scalar(select(func.min(sums.day)).where(*own)) or today
        latest = connection.scalar(select(func.max(sums.day)).where(*own)) or today
        last = days.parse_day(until, "last day") if until else today if 0 <= today - latest < 28 else latest
        length = length or next((choice for choice in (1, 7, 28) if last - first < choice), 56)
        return cls(length, last, today, unverified)

    @property
    def first(self) -> int:
        return self.last - self.length + 1

    @property
    def by(self) -> Literal["hour", "day"]:
        return "hour" if self.length == 1 else "day"

    @property
    def title(self) -> str:
        last = days.spoken(self.last, year=True)
        if self.length == 1:
            return f"{days.to_date(self.last):%A} {last}"
        same_year = days.to_date(self.first).year == days.to_date(self.last).year
        return f"{days.spoken(self.first, year=not same_year)} to {last}"

    def query(self, *, length: int | None = None, shift: int = 0, unverified: bool | None = None) -> str:
        """The query string of this period, or of a neighbour."""
        last = max(0, min(self.last + shift * self.length, max(self.today, self.last)))
        values: dict[str, object] = {"days": length or self.length}
        if last != self.today or shift:
            values["until"] = days.to_date(last)
        if self.unverified if unverified is None else unverified:
            values["unverified"] = "true"
        return "?" + urlencode(values)

    @property
    def today_query(self) -> str:
        """With the day spelt out, since without one a silent participant's page shows their last speech."""
        return replace(self, last=self.today - self.length).query(shift=1)

"""How a study is going: who has joined, and how those who have are taking part, week by week."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, Row

from emotide_hub import days
from emotide_hub.analysis.calendar import Periods, Stay
from emotide_hub.analysis.taking_part import COUNTS, Part
from emotide_hub.datasets.selection import study_classes
from emotide_hub.flags.usage import ending
from emotide_hub.questionnaires import results
from emotide_hub.wording import counted

RECENT_DAYS = 7
_LEAST_ASKED = 3  # before answering under half of them is a reason to call


class Reason(NamedTuple):
    text: str
    grave: bool = False


@dataclass
class StudyProgress:
    states: Counter[str] = field(default_factory=Counter)  # of the participants
    joined: Counter[int] = field(default_factory=Counter)  # by the Monday of their first week
    # By study week: those `expected`, `staying`, `retained` and fully `taught`, and the sums of their parts.
    weeks: dict[int, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    calls: dict[int, list[Reason]] = field(default_factory=dict)  # for each who is taking part

    @classmethod
    def of(cls, connection: Connection, people: Sequence[Row[Any]], now: float) -> "StudyProgress":
        """`people` are of one study."""
        found, classes = cls(), study_classes(connection, people[0].study) if people else ()
        for person in people:
            stay = Stay.of(connection, person, now)
            state = _state(person, stay, now)
            found.states[state] += 1
            # An erased participant's weeks are unknown, and must not look like weeks of silence.
            if state != "erased" and stay.first <= stay.last:
                found.joined[stay.first - days.to_date(stay.first).weekday()] += 1
                part = Part.of(connection, person, stay, Periods(stay, 1), classes, now)
                found._add_weeks(person, stay, part, len(classes), now)
                if state == "taking part":
                    found.calls[person.id] = _reasons(connection, person, stay, part, len(classes))
        return found

    def _add_weeks(self, person: Row[Any], stay: Stay, part: Part, classes: int, now: float) -> None:
        """A week counts once its first day is over, unless it was to come after the participant's end."""
        weeks, offset = Periods(stay, 7), person.utc_offset
        sums = {
            name: weeks.sum(stay.days, getattr(part, name)).tolist()
            for name in ("waking_ms", "listened_ms", *COUNTS)
        }
        taught = part.taught[np.minimum(weeks.ends, stay.last) - stay.first]
        last = min(days.local_day(now, offset) - 1, days.local_day((person.ends_at or now) - 1, offset))
        for index in range((last - stay.first) // 7 + 1):
            week = self.weeks[index + 1]
            week["expected"] += 1
            if index < len(weeks):
                week["staying"] += 1
                week["retained"] += sums["listened_ms"][index] > 0
                week["taught"] += int(taught[index] == classes)
                for name, values in sums.items():
                    week[name] += round(values[index])


def _state(person: Row[Any], stay: Stay, now: float) -> str:
    if person.erased_at is not None:
        return "erased"
    if ending(person) > now:
        return "invited" if stay.last < stay.first else "taking part"
    return "withdrawn" if ending(person) == person.withdrawn_at else "ended"


def _reasons(connection: Connection, person: Row[Any], stay: Stay, part: Part, classes: int) -> list[Reason]:
    """Those that the caseload does not give."""
    recent = results.scores(connection, [person.id], stay.last - RECENT_DAYS)
    high = {one.instrument: one for one in recent if one.high}
    found = [
        Reason(f"High score in {name}: {one.score:g} on {days.spoken(one.day)}", grave=True)
        for name, one in high.items()
    ]
    for noun, asked, answered in (
        ("prompt", part.prompts_asked, part.prompts_answered),
        ("questionnaire", part.questionnaires_due, part.questionnaires_answered),
    ):
        whole, done = (int(counts[-RECENT_DAYS - 1 :].sum()) for counts in (asked, answered))
        if whole >= _LEAST_ASKED and 2 * done < whole:
            found.append(Reason(f"Answered {done} of {counted(whole, noun)} lately"))
    if len(part.taught) > RECENT_DAYS and part.taught[-1] < classes:
        found.append(Reason(f"Has taught {part.taught[-1]:.0f} of {counted(classes, 'emotion')}"))
    return found

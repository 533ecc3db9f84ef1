"""How far a participant's page can be believed."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, select

from emotide.share import interval
from emotide_hub.datasets.selection import study_classes
from emotide_hub.datasets.shares import Band
from emotide_hub.datasets.windows import TimeBin, on_days, total
from emotide_hub.flags import teaching, usage
from emotide_hub.flags.usage import Usage
from emotide_hub.store import schema
from emotide_hub.web.pages.period import Period

AGREEMENT_DAYS = 90  # at least; random prompts come once or twice a day
LEAST_COMPARED = 5


@dataclass(frozen=True)
class DataQuality:
    agreed: int
    compared: int  # random prompts with an answer
    commonest: tuple[str, int]  # of those answers, and its count
    agreement_days: int
    taught: dict[str, int]  # self-reports, for each of the study's classes
    usage: Usage
    unsure: float | None  # the part of the wearer's speech
    set_aside: float | None  # the part of all speech heard
    set_aside_seconds: float
    others_seconds: float
    unverified_minutes: float
    uncertain_minutes: float  # ever: they belong to no period

    @property
    def agreement(self) -> Band | None:
        if self.compared < LEAST_COMPARED:
            return None
        return Band(self.agreed / self.compared, *interval(self.agreed / self.compared, self.compared, 0))


def of(
    connection: Connection, person: Row[Any], devices: list[Row[Any]], period: Period, windows: list[TimeBin]
) -> DataQuality:
    prompts, sums, length = schema.prompts.c, schema.speech_days.c, max(period.length, AGREEMENT_DAYS)
    answers = select(prompts.guess, prompts.answer).where(prompts.random, prompts.outcome == "answered")
    answers = answers.where(*on_days(schema.prompts, person.id, period.last - length + 1, period.last))
    pairs = [(guess, answer) for guess, answer in connection.execute(answers) if guess and answer]
    uncertain_ms = connection.scalar(
        select(total(sums.speech_ms)).where(sums.participant == person.id, ~sums.certain)
    )
    taught = teaching.latest(connection, person.id, devices)
    speech_ms = sum(one.speech.speech_ms for one in windows)
    others_ms, set_aside_ms = sum(one.others_ms for one in windows), sum(one.set_aside_ms for one in windows)
    return DataQuality(
        agreed=sum(guess == answer for guess, answer in pairs),
        compared=len(pairs),
        commonest=Counter(answer for _, answer in pairs).most_common(1)[0] if pairs else ("", 0),
        agreement_days=length,
        taught={name: taught[name] for name in study_classes(connection, person.study)},
        usage=usage.of(connection, person, windows, period.first, min(period.last, period.today - 1)),
        unsure=sum(one.speech.unsure_ms for one in windows) / speech_ms if speech_ms else None,
        set_aside=set_aside_ms / (speech_ms + rest) if (rest := others_ms + set_aside_ms) else None,
        set_aside_seconds=set_aside_ms / 1000,
        others_seconds=others_ms / 1000,
        unverified_minutes=sum(one.speech.unverified_ms for one in windows) / 60_000,
        uncertain_minutes=(uncertain_ms or 0) / 60_000,
    )

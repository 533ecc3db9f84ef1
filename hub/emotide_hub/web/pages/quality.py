"""How far a participant's page can be believed."""

from dataclasses import dataclass

from sqlalchemy import Connection, select

from emotide_hub.datasets import shares
from emotide_hub.datasets.raw import ANSWER
from emotide_hub.datasets.windows import Window, on_days, total
from emotide_hub.flags import usage
from emotide_hub.flags.usage import Usage
from emotide_hub.store import schema
from emotide_hub.web.pages.period import Period

AGREEMENT_DAYS = 90  # at least; random prompts come once or twice a day
LEAST_COMPARED = 5


@dataclass(frozen=True)
class DataQuality:
    agreed: int
    compared: int  # random prompts with an answer
    agreement_days: int
    usage: Usage
    unsure: float | None  # the part of the wearer's speech
    unverified_minutes: float
    uncertain_minutes: float  # ever: they belong to no period

    @property
    def agreement(self) -> tuple[float, float, float] | None:
        if self.compared < LEAST_COMPARED:
            return None
        return self.agreed / self.compared, *shares.interval(self.agreed / self.compared, self.compared)


def of(connection: Connection, participant: int, period: Period, windows: list[Window]) -> DataQuality:
    prompts, sums, length = schema.prompts.c, schema.speech_days.c, max(period.length, AGREEMENT_DAYS)
    answers = select(prompts.guess, ANSWER).where(prompts.random, prompts.outcome == "answered")
    answers = answers.where(*on_days(schema.prompts, participant, period.last - length + 1, period.last))
    pairs = [(guess, answer) for guess, answer in connection.execute(answers) if guess and answer]
    uncertain_ms = connection.scalar(
        select(total(sums.speech_ms)).where(sums.participant == participant, ~sums.certain)
    )
    speech_ms = sum(one.speech.speech_ms for one in windows)
    return DataQuality(
        agreed=sum(guess == answer for guess, answer in pairs),
        compared=len(pairs),
        agreement_days=length,
        usage=usage.of(connection, participant, windows, period.first, min(period.last, period.today - 1)),
        unsure=sum(one.speech.unsure_ms for one in windows) / speech_ms if speech_ms else None,
        unverified_minutes=sum(one.speech.unverified_ms for one in windows) / 60_000,
        uncertain_minutes=(uncertain_ms or 0) / 60_000,
    )

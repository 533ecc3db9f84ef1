"""When to ask a wearer how they feel, and about which utterance.

The waking day is cut into one slot for each prompt allowed. A slot is random or active, by a coin toss.
A random slot asks at a moment, and about an utterance, that owe nothing to the model, so its answers
measure the model fairly. An active slot waits for an utterance that is worth more than the rest of the
slot is likely to bring.
"""

from __future__ import annotations

import math
import random
from collections import deque
from collections.abc import Container, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import TYPE_CHECKING, Literal

from emotide.errors import InputError

if TYPE_CHECKING:
    from emotide.estimate import Estimate
    from emotide.state import Report
    from emotide.tracker import Tracker

Kind = Literal["active", "random"]
Ending = Literal["answered", "skipped", "not_me", "expired"]

HOUR = 3600
DAY = 24 * HOUR
DEADLINE = 0.75  # the share of an active slot after which it takes what it can get
REMEMBERED = 300  # utterances against which a new one's worth is ranked


@dataclass(frozen=True, kw_only=True)
class PromptSettings:
    """How often and when a wearer is asked. A value out of range raises InputError."""

    per_day: int = 6
    gap_minutes: float = 45
    quiet_from: int = 21  # hours without prompts, in the wearer's time zone; none if the two are equal
    quiet_until: int = 8
    random_share: float = 0.25
    lull_seconds: float = 15  # nobody has spoken for this long, so the conversation is over
    recent_seconds: float = 90  # the oldest speech that a prompt may be about
    expiry_minutes: float = 5

    def __post_init__(self) -> None:
        limits = {
            "per_day": (0, 10_000),
            "gap_minutes": (0, 1440),
            "quiet_from": (0, 23),
            "quiet_until": (0, 23),
            "random_share": (0, 1),
            "recent_seconds": (1, 600),
            "lull_seconds": (0, self.recent_seconds - 1),
            "expiry_minutes": (0, 1440),
        }
        for name, (low, high) in limits.items():
            if not low <= getattr(self, name) <= high:
                raise InputError(f"{name} must be from {low:g} to {high:g}, not {getattr(self, name)}")

    @property
    def waking_seconds(self) -> int:
        """Of a day, outside its quiet hours."""
        return ((self.quiet_from - self.quiet_until) % 24 or 24) * HOUR

    def is_quiet(self, hour: int) -> bool:
        """Whether this hour of the wearer's day is one without prompts."""
        return (hour - self.quiet_until) % 24 * HOUR >= self.waking_seconds


@dataclass(frozen=True)
class Prompt:
    """A question about `estimate`. Do not show its label or probabilities before the answer."""

    estimate: Estimate
    kind: Kind
    asked: float  # seconds on the tracker's stream


@dataclass(frozen=True)
class Outcome:
    """How a prompt ended, with the self-report if it was answered."""

    prompt: Prompt
    ending: Ending
    report: Report | None = None

    @property
    def guess(self) -> str:
        """The model's most probable class, from before it learned the answer."""
        probabilities = self.prompt.estimate.probabilities
        return max(probabilities, key=probabilities.__getitem__)

    @property
    def agreed(self) -> bool | None:
        """None unless the prompt was random and answered: active ones pick the model's hardest cases."""
        if self.report is None or self.prompt.kind != "random":
            return None
        return self.guess == self.report.label


def worth(estimate: Estimate, reported: Container[str]) -> float:
    """What a label for this utterance would teach: the model's doubt, and classes that lack reports."""
    if estimate.doubt not in (None, "unsure"):
        return 0.0  # noise, clipping or a scrap of speech would teach the wrong thing
    unreported = sum(p for name, p in estimate.probabilities.items() if name not in reported)
    return 1 - max(estimate.probabilities.values()) + 1e-6 + unreported


class PromptPolicy:
    """Chooses the prompts for one tracker. Like the tracker, it uses no disk, network, thread or clock.

    Durations are measured on the tracker's stream, so tell the tracker of every gap. `history` holds the
    times of recent prompts: store it and pass it back, and a restart brings no extra prompt.
    """

    def __init__(
        self,
        tracker: Tracker,
        settings: PromptSettings | None = None,
        *,
        history: Iterable[datetime] = (),
        seed: int | None = None,
    ) -> None:
        self.tracker = tracker
        self.settings = settings or PromptSettings()
        self.prompt: Prompt | None = None
        self._earlier = list(history)
        self._asked: list[tuple[float, tzinfo | None]] = []  # on the stream, which no clock can move
        self._epoch = 0.0  # the POSIX time of the stream's start
        self._random = random.Random(seed)
        self._recent: deque[Estimate] = deque()
        self._heard: deque[tuple[float, float]] = deque(maxlen=REMEMBERED)  # stream time, worth
        self._own_end = self._company = -math.inf  # when the wearer, and someone else, last spoke
        self._slot: tuple[int, int] | None = None
        self._kind: Kind = "active"
        self._moment = 0.0  # the share of a random slot that passes before it asks

    @property
    def history(self) -> list[datetime]:
        """What a new policy needs to keep to the same budget after a restart."""
        return self._earlier + [datetime.fromtimestamp(self._epoch + at, zone) for at, zone in self._asked]

    def observe(self, estimate: Estimate) -> None:
        """Call with each estimate that the tracker gives."""
        self._recent.append(estimate)
        self._heard.append((estimate.end, self._worths([estimate])[0]))
        self._own_end = estimate.end
        self._forget()

    def latest(self) -> Estimate | None:
        """The utterance that an unprompted report is about, if the wearer has just spoken."""
        self._forget()
        return self._recent[-1] if self._recent else None

    def drop(self, estimate: Estimate) -> None:
        """That utterance was somebody else's: never ask about it, and tell the tracker."""
        self.tracker.not_me(estimate)
        self._recent = deque(other for other in self._recent if other is not estimate)

    def poll(self, now: datetime) -> Prompt | Outcome | None:
        """Call about once a second with the wearer's local time. Gives a new prompt, or one that expired."""
        if now.utcoffset() is None:
            raise InputError("the time needs the wearer's time zone: pass datetime.now().astimezone()")
        position = self.tracker.position
        self._epoch = now.timestamp() - position
        if not self.tracker.waiting and (spoke := self.tracker.last_speech or -math.inf) > self._own_end:
            self._company = spoke
        if self.prompt is not None:
            overdue = position - self.prompt.asked >= self.settings.expiry_minutes * 60
            return self.dismiss("expired") if overdue else None
        self._forget()
        if not self._recent or self._conversing() or (spent := self._open_slot(now)) is None:
            return None
        estimate = self._any(spent) if self._kind == "random" else self._best(spent)
        if estimate is None:
            return None
        self._recent.clear()
        self._asked.append((position, now.tzinfo))
        self.prompt = Prompt(estimate, self._kind, position)
        return self.prompt

    def answer(self, label: str) -> Outcome:
        """Report the open prompt's utterance to the tracker. Call `tracker.adapt()` when it suits."""
        prompt = self._open_prompt()
        report = self.tracker.report(prompt.estimate, label)
        self.prompt = None
        return Outcome(prompt, "answered", report)

    def dismiss(self, ending: Literal["skipped", "not_me", "expired"] = "skipped") -> Outcome:
        """Close the open prompt without an answer."""
        prompt = self._open_prompt()
        self.prompt = None
        if ending == "not_me":
            self.drop(prompt.estimate)
        return Outcome(prompt, ending)

    def _open_prompt(self) -> Prompt:
        if self.prompt is None:
            raise InputError("no prompt is open: it was answered, or it expired")
        return self.prompt

    def _worths(self, estimates: Iterable[Estimate]) -> list[float]:
        space = self.tracker.model.space
        reported = {report.label for report in self.tracker.reports if report.space == space}
        # A voice that slips through the speaker check looks uncertain, and the wearer cannot tell whose
        # words a prompt is about. So speech in company is worth less.
        alone = self.tracker.position - self._company > self.settings.recent_seconds
        return [worth(estimate, reported) * (1 if alone else 0.5) for estimate in estimates]

    def _forget(self) -> None:
        while self._recent and self.tracker.position - self._recent[0].end > self.settings.recent_seconds:
            self._recent.popleft()

    def _conversing(self) -> bool:
        spoke = max(self.tracker.last_speech or 0.0, self._recent[-1].end)
        unsettled = self.tracker.speaking or self.tracker.waiting
        return unsettled or self.tracker.position - spoke < self.settings.lull_seconds

    def _open_slot(self, now: datetime) -> float | None:
        """The share of the current slot that has passed, or None where no prompt is allowed now."""
        settings, stamp = self.settings, now.timestamp()
        if settings.is_quiet(now.hour):
            return None
        awake = ((now.hour - settings.quiet_until) * HOUR + now.minute * 60 + now.second) % DAY
        # A prompt from the future means that the clock went back, by who knows how much.
        ahead = timedelta(seconds=max([stamp] + [at.timestamp() for at in self._earlier]) - stamp)
        self._earlier = [at - ahead for at in self._earlier if stamp - at.timestamp() < 2 * DAY]
        self._asked = [(at, zone) for at, zone in self._asked if self.tracker.position - at < 2 * DAY]
        history = self.history
        ages = [stamp - at.timestamp() for at in history]
        # Flying west lengthens a date, and flying east shortens a night. Neither brings extra prompts.
        today = sum(at.date() == now.date() for at in history)
        lately = sum(age < (DAY + settings.waking_seconds) / 2 for age in ages)
        if max(today, lately) >= settings.per_day:
            return None
        index, passed = divmod(awake, self._slot_seconds())
        if ages and min(ages) < max(settings.gap_minutes * 60, passed):
            return None
        if self._slot != (slot := (now.toordinal(), int(index))):
            self._slot, self._moment = slot, self._random.uniform(0, 0.5)
            self._kind = "random" if self._random.random() < settings.random_share else "active"
        return passed / self._slot_seconds()

    def _slot_seconds(self) -> float:
        return self.settings.waking_seconds / self.settings.per_day

    def _any(self, spent: float) -> Estimate | None:
        return self._random.choice(self._recent) if spent >= self._moment else None

    def _best(self, spent: float) -> Estimate | None:
        worths = self._worths(self._recent)
        value = max(worths)
        best = self._recent[worths.index(value)]
        # Ask unless the rest of the slot should, going by the past day, bring something better.
        past = [(heard, other) for heard, other in self._heard if self.tracker.position - heard < DAY]
        span = min(self.tracker.position - past[0][0], self.settings.waking_seconds)
        better_per_second = sum(other > value for _, other in past) / max(span, 1)
        expected = better_per_second * max(DEADLINE - spent, 0) * self._slot_seconds()
        return best if value > 0 and expected < math.log(2) else None

"""The plan of a simulated day: who says what and when, and when the device cannot hear it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from emotide_agent.simulation.cast import NOISY_PLACES, QUIET_PLACES, Clip, Role

HOUR = 3600
TURNS = 5  # of the wearer's in a conversation, on average


@dataclass(frozen=True, kw_only=True)
class Habits:
    utterances: int = 200  # a day
    spells: float = 0.3  # the share of the day that is spent in spells of some emotion
    depth: float = 0.7  # the share of utterances in a spell that carry its emotion
    company: float = 0.5  # the share of conversations in which the partner is heard
    noisy: float = 0.3  # the share of conversations in a noisy place
    skipped: float = 0.2  # the share of prompts that are skipped or missed
    wrong: float = 0.1  # the share of answers
    sad_from: int | None = None  # the day from which a third of the time is a spell of sadness


@dataclass(frozen=True)
class Chat:
    hour: float
    lines: list[tuple[Clip, int]]  # each with its place


@dataclass(frozen=True)
class Break:
    hour: float
    kind: Literal["wake", "pause", "unplug", "sleep"]


def day(role: Role, habits: Habits, number: int, rng: np.random.Generator) -> list[Chat | Break]:
    """In order of time. The device is off, on its charger, from sleep to waking."""
    wake, sleep = rng.uniform(6.5, 8), rng.uniform(21.5, 23)
    events: list[Chat | Break] = [Break(wake, "wake"), Break(sleep, "sleep")]
    if rng.random() < 0.3:
        events.append(Break(rng.uniform(wake, sleep - 1.5), "pause"))
    if rng.random() < 0.1:
        events.append(Break(rng.uniform(wake, sleep - 1.5), "unplug"))
    changes = wake + np.cumsum(rng.uniform(0.3, 2, 60))
    moods = [_mood(role, habits, number, rng) for _ in changes]
    for hour in rng.uniform(wake, sleep - 0.1, rng.poisson(habits.utterances / TURNS)).tolist():
        events.append(Chat(hour, list(_lines(role, habits, moods[changes.searchsorted(hour)], rng))))
    return sorted(events, key=lambda event: event.hour)


def _mood(role: Role, habits: Habits, number: int, rng: np.random.Generator) -> str:
    emotions = [name for name in role.lived if name != "neutral"]
    if habits.sad_from is not None and number >= habits.sad_from and rng.random() < 1 / 3:
        return "sadness"
    return emotions[rng.integers(len(emotions))] if rng.random() < habits.spells else "neutral"


def _lines(role: Role, habits: Habits, mood: str, rng: np.random.Generator) -> Iterator[tuple[Clip, int]]:
    noisy, company = rng.random() < habits.noisy, rng.random() < habits.company
    place = int(QUIET_PLACES + rng.integers(NOISY_PLACES) if noisy else rng.integers(QUIET_PLACES))
    for _ in range(rng.geometric(1 / TURNS)):
        clips = role.lived[mood if rng.random() < habits.depth else "neutral"]
        yield clips[rng.integers(len(clips))], place
        if company and role.partners:
            yield role.partners[rng.integers(len(role.partners))], place

"""Simulated histories for the change flags: a wearer's days, seen through a classifier that may change."""

from dataclasses import dataclass

import numpy as np

from emotide import yardstick
from emotide_hub.flags import detection
from emotide_hub.flags.history import WAKING_MS, History
from emotide_hub.flags.teaching import Teaching
from tests.fleet import CLASSES
from tests.web.lives import VOICE_DAY, daily_shares, daily_voice, wander

BASELINE = 28
SADNESS = CLASSES.index("sadness")
LABELS = (*CLASSES, "")
TAUGHT = {(device, name): Teaching(3, 0) for device in (1, 2) for name in CLASSES}
JUMP = np.log(0.3 / 0.7) - np.log(0.1 / 0.9)  # from 10% to 30%


@dataclass(frozen=True)
class Scenario:
    """Days count from 0. An update, a room and a device each fake as much sadness as the true shift has."""

    days: int = BASELINE + 4
    spread: float = 0.5
    rough: bool = False  # the number and length of utterances vary, and the model abstains on 15%
    shift: int | None = None  # the day on which sadness rises from 10%
    sadness: float = 0.3
    rounds: bool = False  # personalisation changes the classifier every noon
    update: int | None = None  # at noon
    update_bias: float | None = JUMP  # on sadness; None draws one for each class
    bridges: bool = True
    restarts: bool = False  # the agent starts afresh each morning, with an empty yardstick
    gap: range = range(0)  # days with an hour of listening or none
    room: int | None = None  # 12 dB louder, which also hides half of the speech
    device: int | None = None  # which also hears half of the speech
    wild: int | None = None  # one day of 80% sadness
    told: bool = True  # if not, the hub is kept from knowing of the event: a control
    voice: bool = False  # the study has voice measures, which the shift moves by `slowed`
    slowed: float = 0.0  # day-to-day deviations by which the speech rate falls


def counted(day, device, model, round, label, count, speech_ms, noise_db):
    """The slice of estimates that weigh 1 for their label."""
    weighed = (count, 0, speech_ms) if label else (0, 0, 0)
    return day, device, model, round, label, count, speech_ms, count * noise_db, *weighed


def _since(day, event):
    return event is not None and day >= event


def history(scenario, seed):
    random, learning = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1])
    sadness = [scenario.sadness if _since(day, scenario.shift) else 0.1 for day in range(scenario.days)]
    if scenario.wild is not None:
        sadness[scenario.wild] = 0.8
    shares = daily_shares(random, sadness, scenario.spread)
    talk = np.exp(wander(random, scenario.days, 0.3) - 0.045)
    result = History(0, scenario.days - 1, [], [], {}, [], TAUGHT)
    classifier, recent = _Classifier(scenario), np.zeros((0, 16))
    for day in range(scenario.days):
        if day in scenario.gap and day % 2:
            continue
        recent = recent[:0] if scenario.restarts else recent
        loud, replaced = _since(day, scenario.room), _since(day, scenario.device)
        listened = 1 / 14 if day in scenario.gap else 1
        result.waking_ms[day] = round(WAKING_MS * listened)
        result.reports += [
            (day, CLASSES[at]) for at in random.choice(4, random.poisson(4 * listened), p=shares[day])
        ]
        noise = round(random.normal(-55, 2) + 12 * (loud and scenario.told))
        device = 1 + (replaced and scenario.told)
        for afternoon in (False, True):
            if afternoon and (scenario.rounds or day == scenario.update):
                before = classifier.reading(recent)
                classifier.change(day, learning)
                bridge = yardstick.bridge(before, classifier.reading(recent), CLASSES)
                if bridge and scenario.bridges and scenario.told:
                    result.bridges.append((device, bridge))
            usual = 150 * listened * (0.5 if loud or replaced else 1)
            count = random.poisson(usual * talk[day]) if scenario.rough else round(usual)
            heard = _utterances(random, shares[day], count, JUMP * (loud or replaced))
            recent = np.concatenate([recent, heard])[-yardstick.SIZE :]
            labels = classifier.label(heard)
            lengths = random.gamma(3, 1_000, count) if scenario.rough else np.full(count, 3_000)
            for index, (number, speech_ms) in enumerate(
                zip(np.bincount(labels), np.bincount(labels, lengths), strict=True)
            ):
                if number:
                    key = day, device, *classifier.version, LABELS[index]
                    result.slices.append(counted(*key, number, int(speech_ms), noise))
    if scenario.voice:
        result.measures = list(_voice(scenario, result.slices, np.random.default_rng([seed, 2])))
    return result


def _voice(scenario, slices, random):
    """A room, a device and a wild day each move every measure by five of its day-to-day deviations."""
    heard = {}
    for day, device, *_, count, speech_ms, noise in (one[:8] for one in slices):
        heard[day, device] = heard.get((day, device), 0) + np.array([count, speech_ms, noise])
    values = daily_voice(random, scenario.days, scenario.spread / 0.5, rough=scenario.rough)
    for (day, device), (count, speech_ms, noise) in heard.items():
        faked = _since(day, scenario.room) or _since(day, scenario.device) or day == scenario.wild
        moved = 5.0 * faked - scenario.slowed * _since(day, scenario.shift) * (np.arange(6) == 2)
        today = values[day] + VOICE_DAY * (moved + 5 * random.normal(size=6) / count**0.5)
        yield day, device, "1", count, speech_ms, *(speech_ms * np.r_[noise / count, 1000 * today])


def found(scenario, seed):
    """The flags raised after the baseline."""
    return [flag for flag in detection.find(history(scenario, seed)).flags if flag.raised >= BASELINE]


def is_sadness_up(flag):
    return (flag.measure, flag.label, flag.direction) == ("share", "sadness", 1)


def _utterances(random, shares, count, bias):
    """Scores by two models, whose greatest falls on each class with its share; then eight quirks."""
    level = np.log(shares) + bias * (np.arange(4) == SADNESS)
    old, other = level + random.gumbel(size=(2, count, 4))
    new = np.where(random.random((count, 1)) < 0.3, other, old)
    return np.concatenate([old, new, random.normal(size=(count, 8))], axis=1)


class _Classifier:
    def __init__(self, scenario):
        self.scenario, self.updated, self.round = scenario, False, 0
        self.bias, self.learned, self.quirks = np.zeros(4), np.zeros(4), np.zeros((7, 4))

    @property
    def version(self):
        return "new" if self.updated and self.scenario.told else "old", self.round

    def change(self, day, random):
        scenario = self.scenario
        if scenario.rounds:
            self.round += 1
            self.learned = 0.95 * self.learned + random.normal(0, 0.15, 4)
            self.quirks = 0.8 * self.quirks + random.normal(0, 0.07, (7, 4))
        if day == scenario.update:
            self.updated = True
            fixed = scenario.update_bias
            self.bias = random.normal(0, 0.7, 4) if fixed is None else fixed * (np.arange(4) == SADNESS)

    def scores(self, heard):
        own = heard[:, 4:8] if self.updated else heard[:, :4]
        return own + self.bias + self.learned + heard[:, 8:15] @ self.quirks

    def label(self, heard):
        return np.where(self.scenario.rough & (heard[:, 15] > 1.04), 4, self.scores(heard).argmax(axis=1))

    def reading(self, heard):
        odds = np.exp(self.scores(heard))
        weights = np.eye(5, 4)[self.label(heard)]
        return yardstick.Judgement(*self.version, weights, odds / odds.sum(axis=1, keepdims=True))

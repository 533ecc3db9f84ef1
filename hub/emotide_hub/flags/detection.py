"""Flags for shares, minutes of speech, self-reports and voice measures, each with its sentence."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

import numpy as np

from emotide.measures import MEASURES
from emotide.share import NOISE, possible
from emotide_hub.days import spoken
from emotide_hub.flags import voice
from emotide_hub.flags.history import History
from emotide_hub.flags.scales import bounded, expit
from emotide_hub.flags.series import DailySeries
from emotide_hub.flags.shifts import LEAST_BASELINE, WINDOWS, Comparison, Integers, Rule, Shift

Measure = Literal["share", "minutes", "reports", "voice"]
WATCHED = "sadness"
# One false flag in six months is the allowance for all measures together. A rise in sadness gets most of it.
_KEEN, _KEEN_REPORTS, _STRICT = 2.57, 3.2, 3.9  # standard errors
_SHARE_SPREAD, _MINUTES_SPREAD, _REPORT_SPREAD = 0.5, 0.3, 0.1  # logit, log, share
# A mean weight is the true share times a gain, plus a bias, and both differ between wearers. It may be
# negative, so it is tested as it is, against the wearer's own variation. That is skewed, so more is asked.
# These were set on 12 held-out CREMA-D actors, whose sadness had a `NOISE` of 1.8 to 3.2, by teaching.
_WEIGHT_SPREAD, _KEEN_WEIGHTS, _STRICT_WEIGHTS = 0.025, 3.2, 5.0
_LEAST_ESTIMATES = 30  # a day
_LEAST_LISTENED = 0.5  # of the waking hours
_LEAST_CHANGE = 0.05  # in a share; a rare emotion can treble without mattering
_SLACK_MINUTES = 2  # keeps the logarithm of a silent day finite
_RECENT_DAYS = 6
DAYS_NEEDED = LEAST_BASELINE + min(WINDOWS)


@dataclass(frozen=True)
class Flag:
    measure: Measure
    label: str  # a class or a voice measure; empty for minutes
    direction: int
    since: int  # local days
    until: int  # the last that is known to be shifted
    raised: int
    sentence: str
    ongoing: bool  # it had not ended when the wearer was last heard
    untaught: bool = False  # it rests on a class that the wearer had not taught the model

    def touches(self, first: int, last: int) -> bool:
        return self.since <= last and (self.ongoing or self.until >= first)

    @property
    def kind(self) -> str:
        return f"{self.measure}:{self.direction:+}:{self.label}"

    @property
    def worrying(self) -> bool:
        """More sadness or less speech, which the caseload puts first."""
        return (
            self.direction < 0 if self.measure == "minutes" else self.direction > 0 and self.label == WATCHED
        )

    @property
    def title(self) -> str:
        if self.untaught:
            return f"Possible {'rise' if self.direction > 0 else 'fall'} in {self.label}"
        if self.measure == "voice":
            return f"{MEASURES[self.label].title} {'up' if self.direction > 0 else 'down'}"
        what = {"share": self.label, "minutes": "speech", "reports": f"self-reported {self.label}"}[
            self.measure
        ]
        return f"{what[0].upper()}{what[1:]} {'up' if self.direction > 0 else 'down'}"


@dataclass(frozen=True)
class Findings:
    flags: list[Flag]  # latest first
    blind: tuple[str, str] | None  # why no change in a share could be flagged now: a title and a sentence


def find(history: History) -> Findings:
    series = DailySeries.of(history)
    usable = series.weighed >= _LEAST_ESTIMATES
    methods = {
        counted: Comparison(usable & (series.counted == counted), series.chain, series.room)
        for counted in set(series.counted[usable].tolist())
    }
    comparable = sum((one.count for one in methods.values()), np.zeros(len(usable), np.int64))
    flags = [*_shares(series, methods, history), *_minutes(series), *_reports(series)]
    flags += [
        _flag(series, "voice", name, shift, MEASURES[name].title, change)
        for name, shift, change in voice.shifts(history)
    ]
    flags = [flag for flag in flags if not _mirrors(flag, flags)]
    return Findings(sorted(flags, key=lambda flag: -flag.raised), _blind(series, comparable))


def _blind(series: DailySeries, comparable: Integers) -> tuple[str, str] | None:
    heard, had_one = np.flatnonzero(comparable), comparable.max(initial=0) >= DAYS_NEEDED
    if had_one and heard[-1] < len(comparable) - _RECENT_DAYS:
        since = spoken(series.first + int(heard[-1]), year=True)
        return "Too little recent speech", f"No day since {since} has had enough to show a change in emotion."
    if (count := comparable[heard[-1]] if len(heard) else 0) >= DAYS_NEEDED:
        return None
    return "Building a new baseline" if had_one else "No baseline yet", (
        f"A change in an emotion's share can be flagged after {DAYS_NEEDED} days of verified speech "
        f"with the same device, model and level of noise. So far: {count}."
    )


def _flag(series: DailySeries, measure: Measure, label: str, shift: Shift, subject: str, change: str) -> Flag:
    since, until, raised = (series.first + int(day) for day in (*shift.window[[-1, 0]], shift.raised))
    when = f"{spoken(since)} to {spoken(until)}, against {len(shift.baseline)} comparable days before"
    verb = "rose" if shift.direction > 0 else "fell"
    sentence = f"{subject} {verb} {change} ({when})."
    return Flag(measure, label, shift.direction, since, until, raised, sentence, shift.ongoing)


def _shares(series: DailySeries, methods: dict[bool, Comparison], history: History) -> Iterator[Flag]:
    for (index, label), (counted, like_days) in product(enumerate(series.classes), methods.items()):
        for flag in (_counted_share if counted else _weighed_share)(series, like_days, index):
            taught = history.taught.get((int(series.device[flag.raised - series.first]), label))
            if taught and taught.since <= flag.raised:
                yield flag
            else:
                doubt = (
                    f"The wearer had not taught the model {label}, so this may be something else: ask them."
                )
                yield replace(flag, sentence=f"{flag.sentence} {doubt}", untaught=True)


def _counted_share(series: DailySeries, like_days: Comparison, index: int) -> Iterator[Flag]:
    label, values, offsets = series.classes[index], series.levels[:, index], series.offsets[:, index]
    share = bounded(expit(values + offsets))
    sampling = 1 / (np.maximum(series.weighed, 1) * share * (1 - share))

    def means(shift: Shift, day: int) -> list[float]:
        """Before and after, on the scale of that day's model."""
        return [expit(values[days] + offsets[day]).mean() for days in (shift.baseline, shift.window)]

    def matters(shift: Shift) -> bool:
        both = (means(shift, days[0]) for days in (shift.baseline, shift.window))
        return any(shift.direction * (after - before) >= _LEAST_CHANGE for before, after in both)

    rule = Rule(_SHARE_SPREAD, rise=_KEEN if label == WATCHED else _STRICT, fall=_STRICT)
    for shift in like_days.shifts(values, sampling, rule, series.drift[:, index], matters):
        before, after = means(shift, shift.window[0])
        yield _share_flag(series, label, shift, before, after, share[shift.baseline].mean())


def _weighed_share(series: DailySeries, like_days: Comparison, index: int) -> Iterator[Flag]:
    label, values = series.classes[index], series.levels[:, index]
    shown = possible(series.levels + series.offsets)[:, index].astype(float)
    share = bounded(shown)
    sampling = (share * (1 - share) + NOISE * series.error**2) / np.maximum(series.weighed, 1)

    def change(shift: Shift) -> float:
        return shift.direction * (values[shift.window].mean() - values[shift.baseline].mean())

    rule = Rule(
        _WEIGHT_SPREAD, _KEEN_WEIGHTS if label == WATCHED else _STRICT_WEIGHTS, _STRICT_WEIGHTS, False
    )
    drift = series.drift[:, index]
    for shift in like_days.shifts(values, sampling, rule, drift, lambda one: change(one) >= _LEAST_CHANGE):
        shares = possible(series.levels + series.offsets[shift.window[0]])[:, index]
        before, after = (shares[days].mean() for days in (shift.baseline, shift.window))
        if shift.direction * (after - before) >= min(_LEAST_CHANGE, change(shift) / 2):
            yield _share_flag(series, label, shift, before, after, shown[shift.baseline].mean())
        else:
            hidden = f"by {100 * change(shift):.0f} points, though its share, at {after:.0%}, hardly shows it"
            yield _flag(series, "share", label, shift, f"Signs of {label}", hidden)


def _share_flag(
    series: DailySeries, label: str, shift: Shift, before: float, after: float, shown: float
) -> Flag:
    """`before` is on the scale of the latest model, and `shown` is what the chart has for those days."""
    start = "Allowing for changes to the model, the" if abs(before - shown) >= 0.02 else "The"
    change = f"from {before:.0%} to {after:.0%} of speech"
    return _flag(series, "share", label, shift, f"{start} share of {label}", change)


def _minutes(series: DailySeries) -> Iterator[Flag]:
    usable = series.listened >= _LEAST_LISTENED
    minutes = series.minutes / np.where(usable, series.listened, 1)
    values, sampling = np.log(minutes + _SLACK_MINUTES), 1 / (series.estimates + 10)
    # Noise hides speech. So a quieter room cannot explain less speech, nor a louder one more.
    for like_days, rule in (
        (
            Comparison(usable, series.listener, series.room, quieter=np.inf),
            Rule(_MINUTES_SPREAD, fall=_STRICT),
        ),
        (
            Comparison(usable, series.listener, series.room, louder=np.inf),
            Rule(_MINUTES_SPREAD, rise=_STRICT),
        ),
    ):
        for shift in like_days.shifts(values, sampling, rule):
            before, after = (f"{minutes[days].mean():.0f}" for days in (shift.baseline, shift.window))
            yield _flag(series, "minutes", "", shift, "Minutes of speech a day", f"from {before} to {after}")


def _reports(series: DailySeries) -> Iterator[Flag]:
    counts = series.reports.sum(axis=1)
    like_days = Comparison(counts > 0, np.zeros(len(counts), np.int64), np.zeros(len(counts)))
    # A few answers a day are too few for a logit, so their variance is taken near its greatest.
    sampling = 0.2 / np.maximum(counts, 1)
    for index, label in enumerate(series.classes):
        own = series.reports[:, index]
        rule = Rule(_REPORT_SPREAD, rise=_KEEN_REPORTS if label == WATCHED else _STRICT, fall=_STRICT)
        for shift in like_days.shifts(own / np.maximum(counts, 1), sampling, rule):
            before, after = (
                f"{own[days].sum():.0f} of {counts[days].sum():.0f}"
                for days in (shift.baseline, shift.window)
            )
            yield _flag(
                series, "reports", label, shift, f"Self-reports of {label}", f"from {before} to {after}"
            )


def _mirrors(flag: Flag, flags: list[Flag]) -> bool:
    """Shares sum to one, so when an emotion moves, neutral moves the other way."""
    return flag.label == "neutral" and any(
        other.measure == flag.measure
        and other.direction != flag.direction
        and other.label != "neutral"
        and abs(other.raised - flag.raised) <= max(WINDOWS)
        for other in flags
    )

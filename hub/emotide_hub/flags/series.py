"""A history as arrays with one row a day."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from emotide_hub.flags.history import WAKING_MS, History
from emotide_hub.flags.scales import Scales, bounded, logit, rescaled
from emotide_hub.flags.shifts import Floats, Integers

Key = TypeVar("Key")


@dataclass(frozen=True)
class DailySeries:
    first: int  # the local day of row 0
    classes: list[str]
    counted: NDArray[np.bool_]  # the day's estimates only weigh 1 for their label
    # [day, class], on its chain's scale: the logit of a counted share, or else the mean weight
    levels: Floats
    offsets: Floats  # [day, class]: what that day's classifiers added to it
    shares: Floats  # [day, class]: the mean weight, as it was given
    favour: Floats  # [day, class]: the mean of those classifiers' `Scale.offset`
    weight_ms: Floats  # the speech behind the shares
    drift: Floats  # [day, class]: the variance that bridges have added to it since the chain began
    weighed: Floats  # estimates behind the shares
    error: Floats  # their mean
    device: Integers
    chain: Integers
    minutes: Floats  # of speech, labelled or not
    estimates: Floats
    listener: Integers  # a number for each pair of device and model, which decide what counts as speech
    listeners: list[tuple[int, str]]  # those pairs
    room: Floats  # the mean background noise in dB; NaN without speech
    listened: Floats  # the part of the waking hours
    reports: Floats  # [day, class]: counts

    @classmethod
    def of(cls, history: History) -> "DailySeries":
        count = history.last - history.first + 1
        days, devices, models, rounds, labels, *numbers = list(zip(*history.slices, strict=True)) or [()] * 11
        classes = sorted(set(labels) - {""} | {label for _, label in history.reports})
        column = {name: index for index, name in enumerate([*classes, ""])}

        # A stretch is the part of one day that one classifier weighed.
        stretch, stretches = _numbered(zip(days, devices, models, rounds, strict=True))
        cell = stretch * len(column) + np.fromiter(map(column.__getitem__, labels), np.int64)
        shape = len(stretches), len(column)
        estimates, speech_ms, noise, weighed, error_ms, weight_ms = (
            np.bincount(cell, np.fromiter(own, float), shape[0] * shape[1]).reshape(shape) for own in numbers
        )

        scale = Scales(classes, history.bridges).of_each(key[1:] for key in stretches)
        day = np.array([key[0] for key in stretches], np.int64) - history.first
        listener, listeners = _numbered(key[1:3] for key in stretches)
        # Labels that were counted have no error, and no bridge makes them comparable with weights.
        method = np.asarray(error_ms.any(axis=1), np.int64)
        chain = 2 * scale.chain + method

        def daily(values: Floats) -> Floats:
            result = np.zeros((count, *values.shape[1:]))
            np.add.at(result, day, values)
            return result

        main_chain = _most(chain, day, speech_ms.sum(axis=1), count)
        main_listener = _most(listener, day, speech_ms.sum(axis=1), count)
        kept = (chain == main_chain[day])[:, None]
        class_ms = weight_ms[:, :-1] * kept
        weight = class_ms.sum(axis=1, keepdims=True)
        day_weight = np.maximum(daily(weight), 1)
        offset, variance = (
            daily(weight * part[np.arange(len(day)), method]) / day_weight for part in scale[1:]
        )
        counted, shares = main_chain % 2 == 0, daily(class_ms) / day_weight
        logits = logit(np.clip(rescaled(shares, offset), 1e-6, 1 - 1e-6))

        reports = np.zeros((count, len(classes)))
        for when, label in history.reports:
            reports[when - history.first, column[label]] += 1
        heard = daily(estimates.sum(axis=1))
        waking_ms = np.array([history.waking_ms.get(history.first + index, 0) for index in range(count)])
        return cls(
            first=history.first,
            classes=classes,
            counted=counted,
            levels=np.where(counted[:, None], logits, shares - offset),
            offsets=np.where(counted[:, None], logit(bounded(shares)) - logits, offset),
            shares=shares,
            favour=offset,
            weight_ms=daily(weight[:, 0]),
            drift=variance,
            weighed=daily((weighed * kept).sum(axis=1)),
            error=daily((error_ms * kept).sum(axis=1)) / day_weight[:, 0],
            device=np.array([device for device, _ in listeners] or [0])[main_listener],
            chain=main_chain,
            minutes=daily(speech_ms.sum(axis=1)) / 60_000,
            estimates=heard,
            listener=main_listener,
            listeners=listeners,
            room=daily(noise.sum(axis=1)) / np.where(heard > 0, heard, np.nan),
            listened=np.minimum(waking_ms / WAKING_MS, 1),
            reports=reports,
        )


def _numbered(keys: Iterable[Key]) -> tuple[Integers, list[Key]]:
    """Each key's place among the distinct ones, and those."""
    keys = list(keys)
    places = {key: place for place, key in enumerate(dict.fromkeys(keys))}
    return np.fromiter(map(places.__getitem__, keys), np.int64), list(places)


def _most(groups: Integers, day: Integers, weights: Floats, count: int) -> Integers:
    """Each day's heaviest group; on a day with none, the last that there was."""
    totals = np.zeros((count, groups.max(initial=0) + 1))
    np.add.at(totals, (day, groups), weights)
    last_heard = np.maximum.accumulate(np.where(totals.any(axis=1), np.arange(count), 0))
    return totals.argmax(axis=1)[last_heard]

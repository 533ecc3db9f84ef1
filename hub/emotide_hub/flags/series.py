"""A history as arrays with one row a day."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from emotide_hub.flags.history import WAKING_MS, History
from emotide_hub.flags.scales import Scales, bounded, logit, rescaled
from emotide_hub.flags.shifts import Floats, Integers


@dataclass(frozen=True)
class DailySeries:
    first: int  # the local day of row 0
    classes: list[str]
    counted: NDArray[np.bool_]  # the day's estimates only weigh 1 for their label
    # [day, class], on its chain's scale: the logit of a counted share, or else the mean weight
    levels: Floats
    offsets: Floats  # [day, class]: what that day's classifiers added to it
    drift: Floats  # [day, class]: the variance that bridges have added to it since the chain began
    weighed: Floats  # estimates behind the shares
    error: Floats  # their mean
    device: Integers
    chain: Integers
    minutes: Floats  # of speech, labelled or not
    estimates: Floats
    listener: Integers  # a number for each pair of device and model, which decide what counts as speech
    room: Floats  # the mean background noise in dB; NaN without speech
    listened: Floats  # the part of the waking hours
    reports: Floats  # [day, class]: counts

    @classmethod
    def of(cls, history: History) -> "DailySeries":
        count = history.last - history.first + 1
        classes = sorted({row[4] for row in history.slices} - {""} | {label for _, label in history.reports})
        column = {name: index for index, name in enumerate([*classes, ""])}

        # A stretch is the part of one day that one classifier weighed.
        stretches: dict[tuple[int, int, str, int], int] = {}
        cells = np.array(
            [
                (stretches.setdefault((day, device, model, round), len(stretches)), column[label], *sums)
                for day, device, model, round, label, *sums in history.slices
            ],
            np.int64,
        ).reshape(-1, 8)
        sums = np.zeros((len(stretches), len(column), 6))
        np.add.at(sums, (cells[:, 0], cells[:, 1]), cells[:, 2:])
        estimates, speech_ms, noise, weighed, error_ms, weight_ms = np.moveaxis(sums, 2, 0)

        scales = Scales(classes, history.bridges)
        scale = [scales.of(*key[1:]) for key in stretches]
        listeners: dict[tuple[int, str], int] = {}
        day = np.array([key[0] - history.first for key in stretches], np.int64)
        listener = np.array([listeners.setdefault(key[1:3], len(listeners)) for key in stretches], np.int64)
        # Labels that were counted have no error, and no bridge makes them comparable with weights.
        method = error_ms.any(axis=1).astype(np.int64)
        chain = 2 * np.array([one.chain for one in scale], np.int64) + method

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
        both = np.array([one[1:] for one in scale]).reshape(len(scale), 2, 2, len(classes))
        offset, variance = (
            daily(weight * both[np.arange(len(scale)), part, method]) / day_weight for part in (0, 1)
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
            drift=variance,
            weighed=daily((weighed * kept).sum(axis=1)),
            error=daily((error_ms * kept).sum(axis=1)) / day_weight[:, 0],
            device=np.array([device for device, _ in listeners] or [0])[main_listener],
            chain=main_chain,
            minutes=daily(speech_ms.sum(axis=1)) / 60_000,
            estimates=heard,
            listener=main_listener,
            room=daily(noise.sum(axis=1)) / np.where(heard > 0, heard, np.nan),
            listened=np.minimum(waking_ms / WAKING_MS, 1),
            reports=reports,
        )


def _most(groups: Integers, day: Integers, weights: Floats, count: int) -> Integers:
    """Each day's heaviest group; on a day with none, the last that there was."""
    totals = np.zeros((count, groups.max(initial=0) + 1))
    np.add.at(totals, (day, groups), weights)
    last_heard = np.maximum.accumulate(np.where(totals.any(axis=1), np.arange(count), 0))
    return totals.argmax(axis=1)[last_heard]

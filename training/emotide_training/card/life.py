"""The model card's measurements of what a day brings, each as rows of text under a heading row."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from emotide import Estimate, Tracker, adaptation, share
from emotide.audio import RATE, Floats
from emotide.model import Model
from emotide_training import acoustics, data_folder
from emotide_training.card import company
from emotide_training.card.company import Scene
from emotide_training.card.pool import SURROUNDINGS, Pool, sounds
from emotide_training.corpora.clip import CLASSES, read

Table = list[list[str]]
SCENES = {
    "Worn, a partner across the room; calm set-up alone": Scene((8, 18), acted=0),
    "On a table, both equally near": Scene((-2, 2)),
    "The wearer alone": Scene((0, 0), wearer=1),
    "Only a partner, across the room": Scene((8, 18), wearer=0),
    "Only a partner, as near as the wearer would be": Scene((-2, 2), wearer=0),
    "Only a television": Scene((10, 20), wearer=0, gaps=(0.1, 0.4), loudspeaker=True),
}
DAYS = np.array([(0.05, 0.1, 0.05, 0.8), (0.05, 0.05, 0.3, 0.6), (0.2, 0.2, 0.1, 0.5)])  # true shares
TEACHINGS = {"None": (0, 0, 0, 0), "Calm set-up alone": (0, 0, 0, 20), "Full set-up": (2, 2, 2, 20)}
WEARERS, ESTIMATES = 48, 300  # of each corpus, and on a day


class LifeTests:
    def __init__(self, model: Model, data: Path, development: Sequence[Pool]) -> None:
        self.model, self.data, self.development = model, data, development

    def has(self, folder: str) -> bool:
        return (self.data / folder).is_dir()

    def spontaneous(self) -> tuple[Table, str]:
        """CORAA, and how often talk that its raters found emotional then scores as less neutral."""
        recordings: dict[str, list[tuple[bool, Floats]]] = defaultdict(list)
        for path in data_folder.files(self.data / "coraa"):
            recordings[path.stem.partition("_")[0]].append(("non-neutral" in path.stem, read(path)))
        cold, calm, stirred = [], [], []
        for clips in recordings.values():
            tracker, neutral = Tracker(self.model), [samples for emotional, samples in clips if not emotional]
            cold += (untaught := [tracker.classify(samples, RATE) for samples in neutral])
            if len(neutral) > 3:
                for estimate in untaught[:3]:
                    tracker.report(estimate, "neutral")
                tracker.adapt()
                calm += [tracker.classify(samples, RATE) for samples in neutral[3:]]
                stirred += [tracker.classify(samples, RATE) for emotional, samples in clips if emotional]
        found = {
            "Rated neutral, no reports": cold,
            "Rated neutral, 3 neutral reports": calm,
            "Rated emotional, the same reports": stirred,
        }
        ranked = roc_auc_score(
            [1] * len(calm) + [0] * len(stirred), [e.probabilities["neutral"] for e in calm + stirred]
        )
        return _labels(found), f"{100 * ranked:.0f}"

    def phone(self) -> tuple[Table, Table]:
        """One real wearer, set up in each room in turn: her talk that is kept elsewhere, and its labels."""
        rooms = {room.name: data_folder.files(room / "talk") for room in sorted(self.data.glob("phone/*/"))}
        kept, talk, sung = [["Set up in", *rooms]], [], []
        for home, paths in rooms.items():
            tracker, row = Tracker(self.model), [home]
            tracker.add_voice(_in_turn(paths[: len(paths) // 2][:50]), RATE, "neutral")
            tracker.adapt()
            for others in rooms.values():
                before = tracker.tally
                talk += tracker.feed(_in_turn(others[len(others) // 2 :][:50]), RATE) + tracker.gap(600)
                row.append(
                    f"{100 * (tracker.tally.wearer - before.wearer) / (sum(tracker.tally) - sum(before)):.0f}"
                )
            kept.append(row)
            sung += [
                tracker.classify(read(path), RATE)
                for path in data_folder.files(self.data / "phone" / home / "singing")
            ]
        return kept, _labels({"Her talk": talk, "Her singing": sung})

    def conversations(self) -> Table:
        rooms, noises = (sounds(self.data / name) for name in SURROUNDINGS)
        found = company.measure(
            self.model, [pool.clips for pool in self.development], [*SCENES.values()], (rooms, noises)
        )
        rows = [
            [
                "Scene",
                *(f"Kept: {name}" for name in CLASSES),
                "Partner let in",
                "Set aside",
                "Of the kept, at once",
            ]
        ]
        for name, percent in zip(SCENES, found, strict=True):
            columns = *CLASSES, "partner", "set aside", "at once"
            rows.append(
                [name, *(f"{percent[column]:.0f}" if column in percent else "" for column in columns)]
            )
        return rows

    def shares(self) -> Table:
        """Days of 300 estimates, of which half are in noisy rooms."""
        rows = [
            [
                "Reports",
                "Sadness of 5% shows as",
                "Of 30%",
                "Its mean error",
                "Width of an interval",
                "Intervals that hold the truth",
            ]
        ]
        for name, teaching in TEACHINGS.items():
            days = [day for pool in self.development for day in self._days(pool, teaching)]
            shown, limits = (
                np.array(part).reshape(-1, *DAYS.shape, 1 + n)
                for n, part in enumerate(zip(*days, strict=True))
            )
            sad, low, high = shown[:, :, CLASSES.index("sadness"), 0], limits[..., 0], limits[..., 1]
            errors, held = np.abs(sad - DAYS[:, CLASSES.index("sadness")]), (low <= DAYS) & (high >= DAYS)
            rows.append(
                [
                    name,
                    *(
                        f"{100 * part.mean():.0f}"
                        for part in (sad[:, 0], sad[:, 1], errors, high - low, held)
                    ),
                ]
            )
        return rows

    def _days(
        self, pool: Pool, teaching: Sequence[int]
    ) -> list[tuple[list[float], list[tuple[float, float]]]]:
        rng, days = np.random.default_rng(0), []
        for speaker in np.resize(np.unique(pool.speakers), WEARERS):
            own = [
                rng.permutation(np.flatnonzero((pool.speakers == speaker) & (pool.labels == name)))
                for name in CLASSES
            ]
            taught, left = zip(
                *(np.split(rows, [min(n, len(rows) // 2)]) for rows, n in zip(own, teaching, strict=True)),
                strict=True,
            )
            reports = np.concatenate(taught)
            adapted = adaptation.adapt(self.model, pool.features()[reports], pool.labels[reports].tolist())
            heard = [
                adapted.classify(np.concatenate([pool.features(way)[rows] for way in ("clean", "room")]))
                for rows in left
            ]
            for counts in np.round(ESTIMATES * DAYS).astype(int):
                weights = sum(
                    rng.choice(one.weights, count).sum(0) for one, count in zip(heard, counts, strict=True)
                )
                sums = share.Sums(
                    dict(zip(CLASSES, np.asarray(weights, float), strict=True)),
                    ESTIMATES * heard[0].error,
                    ESTIMATES,
                )
                days.append(([*sums.shares().values()], [*sums.intervals().values()]))
        return days

    def music(self) -> str:
        pieces = [read(path) for path in data_folder.files(self.data / "music/test")]
        trackers = [(Tracker(self.model), piece) for piece in pieces]
        count = sum(len(tracker.feed(piece, RATE) + tracker.flush()) for tracker, piece in trackers)
        return f"{count} in {sum(map(len, pieces)) / RATE:.0f} s"


def _in_turn(paths: Sequence[Path]) -> Floats:
    sound = np.concatenate(
        [np.pad(acoustics.at_level(company.spoken(path), company.LEVEL), RATE // 2) for path in paths]
    )
    return sound + acoustics.at_level(acoustics.hiss(len(sound), 1, np.random.default_rng(0)), -78)


def _labels(groups: dict[str, list[Estimate]]) -> Table:
    rows = [["Percent of", "Estimates", *CLASSES, "Unsure", "Another doubt"]]
    for name, estimates in groups.items():
        given = [estimate.label or estimate.doubt == "unsure" for estimate in estimates]
        rows.append(
            [
                name,
                str(len(given)),
                *(f"{100 * given.count(kind) / max(len(given), 1):.0f}" for kind in (*CLASSES, True, False)),
            ]
        )
    return rows

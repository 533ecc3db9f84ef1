"""The measurements of the model card, each as rows of text under a heading row."""

import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np

from emotide.audio import RATE
from emotide.errors import InputError
from emotide.io import sheets
from emotide.model import load_model
from emotide.tracker import Tracker
from emotide_training import data_folder
from emotide_training.card import ablation, trial
from emotide_training.card.life import Table
from emotide_training.card.pool import SURROUNDINGS, Pool
from emotide_training.card.trial import CardTrial, Method, Predictions, interval
from emotide_training.corpora.clip import CLASSES, read
from emotide_training.recipes import material
from emotide_training.recipes.default import recipe
from emotide_training.recipes.default.personal import FEATURES

DEMOGRAPHICS = "crema-d/VideoDemographics.csv"
NEEDED = "ravdess", "nemo", "librispeech/train", "librispeech/test"
TRAITS = "actorid", "age", "sex", "race"
COUNTS = 0, 1, 2, 5, 10, 20, 50, 100, 200
# Reports as they come in life: seven in ten are neutral.
LIFE = [name for other in ("sadness", "happiness", "anger") for name in ("neutral", other, "neutral")] + [
    "neutral"
]
SOUNDS = {
    "clean": "As recorded",
    "quiet": "At -50 dBFS, in 16 bits",
    "room": "In a noisy room",
    "drowned": "Under pink noise 5 dB above the clip",
    "clipped": "Amplified to 0 dBFS RMS and clipped",
    "snatch": "The loudest quarter of a second alone",
    "muffled": "Low-passed at 1.5 kHz",
    "telephone": "In the telephone band",
}


def each(count: int, classes: Sequence[str] = CLASSES) -> dict[str, int]:
    return dict.fromkeys(classes, count)


def lifelike(count: int) -> CardTrial:
    return CardTrial({**each(0), **Counter(np.resize(LIFE, count).tolist())}, reserved=True)


class CardTables:
    def __init__(self, model: str, data: Path) -> None:
        self.model, self.data = load_model(model), data
        if self.model.classes != CLASSES or self.model.manifest.size != FEATURES:
            raise InputError(f"cards describe models of the default recipe, and {self.model.id} is not one")
        data_folder.require(data, DEMOGRAPHICS, *NEEDED, *SURROUNDINGS)
        for name in SURROUNDINGS:
            data_folder.files(data / name)
        self._readers = data_folder.readers(data / "librispeech/train")
        self._new_readers = data_folder.readers(data / "librispeech/test")
        self.pool = functools.partial(Pool, model=model, data=data)
        self.device = trial.on_device(self.model)
        self.development = [
            self.pool(
                title, clips=[c for c in data_folder.labelled(data, corpus) if c.label in (*CLASSES, "fear")]
            )
            for title, corpus in (("RAVDESS", "ravdess"), ("nEMO", "nemo"))
        ]
        acted = data_folder.actors(data)
        unseen = set(material.held_out([clip.speaker for clip in acted], recipe.ACTORS_HELD))
        self.seen = self.pool("CREMA-D", clips=[c for c in acted if c.speaker not in unseen])
        self.unseen = self.pool("CREMA-D", clips=[c for c in acted if c.speaker in unseen])
        self._actors = {row["actorid"]: row for row in sheets.read(data / DEMOGRAPHICS, TRAITS)}
        if unknown := unseen - {actor for actor, row in self._actors.items() if row["age"].isdecimal()}:
            raise InputError(f"{data / DEMOGRAPHICS} does not give the age of actor {min(unknown)}")
        self._outcomes: dict[tuple[str, int, Method], Predictions] = {}

    def accuracy(self) -> Table:
        trials = {
            "None": CardTrial(each(0)),
            "1 a class": CardTrial(each(1)),
            "3 a class": CardTrial(each(3)),
            "3 a class, 2 of the 12 wrong": CardTrial(each(3), wrong=2),
            "3, all neutral": CardTrial(each(0) | {"neutral": 3}),
            "3, all sad": CardTrial(each(0) | {"sadness": 3}),
            "3 a class, all clips in noisy rooms": CardTrial(each(3), taught="room", scored="room"),
            "3 a class in quiet, scored in noisy rooms": CardTrial(each(3), scored="room"),
        }
        rows = [
            [
                "Reports",
                "UAR",
                *(pool.name for pool in self.development),
                "Calibration error",
                "False sadness",
            ]
        ]
        for name, plan in trials.items():
            found = self._both(plan)
            sad = [o.by_speaker(o.labelled & (o.guess == "sadness"), o.truth == "neutral") for o in found]
            uars, error = [o.uar for o in found], trial.calibration_error(found)
            rows.append(
                [name, interval(uars), *(f"{u.mean():.1f}" for u in uars), f"{error:.1f}", interval(sad)]
            )
        return rows

    def own_class(self) -> str:
        return interval([self._run(CardTrial(each(3, (*CLASSES, "fear"))), self.development[0]).uar])

    def ordinary(self) -> Table:
        counts = []
        for clip in self._new_readers:
            tracker = Tracker(self.model)
            labels = [estimate.label for estimate in tracker.feed(read(clip.path), RATE) + tracker.flush()]
            counts += (
                [[100 * labels.count(name) / len(labels) for name in (*CLASSES, None)]] if labels else []
            )
        return [[*CLASSES, "no label"], [interval([column]) for column in np.array(counts).T]]

    def abstention(self) -> Table:
        rows = [["Reports", "Labels that are right", *(f"No label: {name}" for name in ("all", *CLASSES))]]
        for count in (0, 1, 3):
            found = self._both(CardTrial(each(count)))
            right = np.concatenate([outcome.right[outcome.labelled] for outcome in found]).mean()
            parts = [[o.by_speaker(~o.labelled, o.truth == name) for o in found] for name in CLASSES]
            whole = interval([outcome.by_speaker(~outcome.labelled) for outcome in found])
            rows.append([f"{count} a class", f"{100 * right:.1f}", whole, *map(interval, parts)])
        return rows

    def sounds(self) -> Table:
        rows, clean = (
            [["Scored clips", "UAR", "No label", "Same class as recorded"]],
            self._both(CardTrial(each(3))),
        )
        for condition, name in SOUNDS.items():
            found = self._both(CardTrial(each(3), scored=condition))
            same = [o.by_speaker(o.guess == c.guess) for o, c in zip(found, clean, strict=True)]
            columns = [o.uar for o in found], [o.by_speaker(~o.labelled) for o in found], same
            rows.append([name, *map(interval, columns)])
        return rows

    def curve(self) -> Table:
        rows = [["Reports", "UAR", *(pool.name for pool in self.development), "Held-out CREMA-D"]]
        for count in COUNTS:
            uars = [self._run(lifelike(count), pool).uar for pool in (*self.development, self.unseen)]
            rows.append([str(count), interval(uars[:2]), *(f"{uar.mean():.1f}" for uar in uars)])
        return rows

    def rounds(self) -> Table:
        none = msgspec.structs.replace(self.model.manifest.adaptation, iterations=0)
        methods = {
            "ASPF, as shipped": self.device,
            "Random pairs": trial.on_device(self.model, adaptive=False),
            "No gradient steps": trial.on_device(self.model, settings=none),
        }
        trials = {"3 a class": CardTrial(each(3)), "3 a class, 2 wrong": CardTrial(each(3), wrong=2)}
        return self._compare(methods, trials | {f"{n} as in life": lifelike(n) for n in (50, 200)})

    def parts(self) -> Table:
        readers = self.pool("LibriSpeech", clips=self._readers)
        trials = {f"{count} a class": CardTrial(each(count)) for count in (0, 1, 3)}
        return self._compare(ablation.refitted(self.seen, readers), trials)

    def rounding(self, unrounded: str) -> Table:
        """Against the same model with float features."""
        floats = [Pool(pool.name, unrounded, self.data, pool.clips) for pool in self.development]
        trials, rows = [CardTrial(each(count)) for count in (0, 1, 3)], []
        for plan in trials:
            exact = [trial.run(plan, pool, self.device).uar for pool in floats]
            rows.append(
                interval([o.uar - e for o, e in zip(self._both(plan), exact, strict=True)], signed=True)
            )
        return [[f"{count} a class" for count in (0, 1, 3)], rows]

    def people(self) -> Table:
        held = [self._actors[speaker] for speaker in np.unique(self.unseen.speakers)]
        traits = {
            "All": ["held-out actors"] * len(held),
            "Sex": [row["sex"] for row in held],
            "Age": [
                ("20 to 29", "30 to 44", "45 and over")[np.digitize(int(r["age"]), (30, 45))] for r in held
            ],
            "Race": [row["race"] for row in held],
        }
        none, three = (self._run(CardTrial(each(count)), self.unseen) for count in (0, 3))
        columns = none.uar, three.uar, three.by_speaker(~three.labelled)
        rows = [["Group", "Actors", "UAR, no reports", "UAR, 3 a class", "No label, 3 a class"]]
        for trait, values in traits.items():
            for value, count in sorted(Counter(values).items()):
                members = [column[np.array(values) == value] for column in columns]
                cells = [interval([m]) if count > 2 else f"{m.mean():.1f} (too few)" for m in members]
                rows.append([f"{trait}: {value}", str(count), *cells])
        return rows

    def _compare(self, methods: Mapping[str, Method], trials: Mapping[str, CardTrial]) -> Table:
        """The first method's UAR, and each other's difference from it."""
        uars = [[[o.uar for o in self._both(plan, m)] for plan in trials.values()] for m in methods.values()]
        rows = [["", *trials], [next(iter(methods)), *map(interval, uars[0])]]
        for name, own in list(zip(methods, uars, strict=True))[1:]:
            gaps = [list(map(np.subtract, cell, first)) for cell, first in zip(own, uars[0], strict=True)]
            rows.append([name, *(interval(gap, signed=True) for gap in gaps)])
        return rows

    def _both(self, plan: CardTrial, method: Method | None = None) -> list[Predictions]:
        return [self._run(plan, pool, method) for pool in self.development]

    def _run(self, plan: CardTrial, pool: Pool, method: Method | None = None) -> Predictions:
        key = repr(plan), id(pool), method or self.device
        if key not in self._outcomes:
            self._outcomes[key] = trial.run(plan, pool, key[2])
        return self._outcomes[key]

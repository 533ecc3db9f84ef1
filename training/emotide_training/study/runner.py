"""Run a study's trials on all cores. Each is saved as it ends, so a second run does only what is left."""

import importlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import joblib
import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from emotide.model import locate
from emotide_training.cache import Arrays, keep, key_of, recall
from emotide_training.study import checks
from emotide_training.study.material import Material, StudyCorpora
from emotide_training.study.methods import METHODS, Method
from emotide_training.study.plan import StudyPlan
from emotide_training.study.protocol import Trial
from emotide_training.study.result import MethodResult


@dataclass(frozen=True)
class Study:
    plan: StudyPlan
    results: list[MethodResult]
    warnings: list[str]


def run(plan: StudyPlan, out: Path, jobs: int | None = None) -> Study:
    jobs = min(jobs or joblib.cpu_count(), joblib.cpu_count())
    corpora = StudyCorpora(plan, jobs)
    (out / "trials").mkdir(parents=True, exist_ok=True)
    with joblib.parallel_config(n_jobs=jobs), threadpool_limits(jobs):
        materials = {name: corpora.material(METHODS[name]) for name in plan.methods}
        # Again, as clips may have proved unusable.
        allowed = [checks.shots(plan, METHODS[name], material.clips) for name, material in materials.items()]
        shots = min(filter(None, allowed), key=len, default=[])
        for name, material in materials.items():
            corpora.warn(checks.shortage(plan, METHODS[name], material.target.counts, shots))
        rows = [(name, row) for name in materials for row in _trials(plan, name, materials[name], shots, out)]
        outcomes = _outcomes(
            {file: (METHODS[name], trial) for name, row in rows for file, trial in row.items()}
        )
    results = []
    for name, row in rows:
        material, trial, done = materials[name], next(iter(row.values())), [outcomes[file] for file in row]
        results.append(
            MethodResult(
                name, trial.protocol, trial.shots, material.features, material.target, material.clips, done
            )
        )
    return Study(plan, results, corpora.warnings)


def _trials(
    plan: StudyPlan, name: str, material: Material, shots: list[int], out: Path
) -> list[dict[Path, Trial]]:
    """For each row of the results, its repeats. A trial's file is named after all that decides it."""
    method, trained = METHODS[name], {}
    if method.features == "bundle":
        trained = {"bundle": np.frombuffer(locate(plan.model).read_bytes(), np.uint8)}
    elif material.source is not None:
        trained = _function(method, method.trainer)(
            material.source, material.target, plan.settings, plan.seed
        )
    own = getattr(plan.settings, method.module)
    key = key_of(own, plan.seed, material.target.fingerprint, sorted(trained.items()))[:16]
    repeats = {None: plan.repeats, "active": plan.settings.svm.trials}.get(method.protocol, 1)
    seeds = np.random.SeedSequence(plan.seed).generate_state(repeats).tolist()
    return [
        {
            out / "trials" / f"{name}-{scheme}-{count}-{repeat}-{key}.npz": Trial(
                material.target, trained, plan.settings, scheme, count, repeat, seed
            )
            for repeat, seed in enumerate(seeds)
        }
        for scheme in ([method.protocol] if method.protocol else dict.fromkeys(plan.protocols))
        for count in ([0] if method.protocol else shots)
    ]


def _outcomes(trials: dict[Path, tuple[Method, Trial]]) -> dict[Path, Arrays]:
    outcomes = {file: found for file in trials if (found := recall(file))}
    tasks = [joblib.delayed(_perform)(*trials[file], file) for file in trials if file not in outcomes]
    # A worker that loaded torch after its first task would be taken for leaking, and replaced with a warning.
    names = sorted({method.module for method, _ in trials.values()})
    pool = joblib.Parallel(return_as="generator_unordered", initializer=_modules, initargs=names)
    finished = pool(tasks) if tasks else []
    for file, outcome in tqdm(finished, "trials", len(trials), initial=len(outcomes), unit="trial"):
        keep(file, outcome)
        outcomes[file] = outcome
    return outcomes


def _function(method: Method, name: str) -> Callable[..., Arrays]:
    return getattr(_modules(method.module)[0], name)


def _modules(*names: str) -> list[ModuleType]:
    return [importlib.import_module(f"{__package__}.{name}") for name in names]


def _perform(method: Method, trial: Trial, file: Path) -> tuple[Path, Arrays]:
    function = _function(method, method.function)
    with threadpool_limits(1):
        start = time.process_time()
        outcome = function(*method.arguments, trial)
        seconds = time.process_time() - start
    adaptations = len(trial.episodes()) if trial.shots else 1
    return file, {**outcome, "cpu_seconds": np.array(seconds / adaptations)}

"""Enrols simulated wearers with a hub, and lives out their weeks."""

import itertools
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from sqlalchemy import select

from emotide.errors import HubError
from emotide.model import load_bundle
from emotide.prompts import PromptSettings
from emotide.protocol import wire
from emotide.questionnaires.mood import DAILY_MOOD
from emotide_agent import lifecycle
from emotide_agent.simulation.cast import Places, Role
from emotide_agent.simulation.clock import FastClock
from emotide_agent.simulation.curves import Curve, Exam
from emotide_agent.simulation.life import Habits
from emotide_agent.simulation.memory import RememberingModel
from emotide_agent.simulation.wearer import DAY, SimulatedWearer
from emotide_agent.system.clock import SystemClock
from emotide_hub import server
from emotide_hub.days import local_day
from emotide_hub.enrolment import participants, studies
from emotide_hub.outcomes import imports
from emotide_hub.outcomes.values import ReadValues, Value
from emotide_hub.questionnaires import plans
from emotide_hub.store import presence, schema
from emotide_hub.store.hub import Hub

RANDOM_SHARES = {"default": PromptSettings().random_share, "active": 0.0, "random": 1.0}


@dataclass(frozen=True)
class SimulationPlan:
    model: str | None
    days: int
    habits: Habits
    noises: Sequence[Path] = ()
    upload: bool = False  # also live today so far, and leave everything with the hub


@dataclass(frozen=True)
class Life:
    policy: str
    seed: int
    participant: str
    invite: str


@contextmanager
def hub_at(data: Path | None) -> Iterator[Hub]:
    """The hub in `data`, which is started for the while unless it is running; or a throwaway one."""
    with ExitStack() as stack:
        data = data or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if presence.is_serving(data):
            yield stack.enter_context(Hub.open(data))
        else:
            yield stack.enter_context(server.running(data, pages=False)).hub


def invite(hub: Hub, policy: str, seed: int, classes: Sequence[str], days: int) -> Life:
    study = "simulated" if policy == "default" else f"simulated, {policy} prompts"
    with hub.read() as connection:
        taken = set(connection.scalars(select(schema.participants.c.code)))
        known = connection.scalar(select(schema.studies.c.id).filter_by(name=study))
    if known is None:
        prompts = PromptSettings(random_share=RANDOM_SHARES[policy])
        known = studies.create(
            hub, study, wire.Settings(classes=tuple(classes), prompts=prompts, voice_measures=True)
        )
        with hub.write() as connection:
            plans.save(connection, known, DAILY_MOOD, now=0)  # since before any life began
    code = next(code for number in itertools.count(1) if (code := f"SIM{number:03}") not in taken)
    invitation = participants.invite(hub, code, study=study, simulated=True)
    with hub.write() as connection:  # the life lies in the past, and study days count from its start
        own = schema.devices.update().filter_by(participant=invitation.participant)
        connection.execute(own.values(enrolled_at=hub.now() - days * DAY))
    return Life(policy, seed, code, invitation.code)


def rate(hub: Hub, life: Life, plan: SimulationPlan) -> None:
    """An arm, and a clinic's weekly rating that rises with the wearer's sad spell."""
    rng, sad_from = np.random.default_rng(life.seed), plan.habits.sad_from
    first = local_day(hub.now(), SystemClock().utc_offset()) - plan.days
    found = [Value("", life.participant, "arm", None, "", "AB"[life.seed % 2])]
    for day in range(0, plan.days, 7):
        rating = rng.poisson(16 if sad_from is not None and day >= sad_from else 6)
        found.append(Value("", life.participant, "simulated_rating", first + day, "", float(rating)))
    with hub.write() as connection:
        people = [participants.find(connection, life.participant)]
        planned = imports.plan(connection, people, ReadValues(found, []), hub.now(), skip_unknown=False)
        imports.apply(connection, planned)


def live_all(plan: SimulationPlan, cast: Sequence[tuple[Role, list[Life]]], jobs: int) -> Iterator[Curve]:
    if min(jobs, len(cast)) == 1:
        for role, lives in cast:
            yield from live(plan, role, lives)
        return
    pool = ProcessPoolExecutor(min(jobs, len(cast)), get_context("spawn"))
    try:
        for curves in pool.map(live, itertools.repeat(plan), *zip(*cast, strict=True)):
            yield from curves
    finally:
        pool.shutdown(cancel_futures=True)


def live(plan: SimulationPlan, role: Role, lives: Sequence[Life]) -> list[Curve]:
    model, places = RememberingModel(load_bundle(plan.model)), Places(plan.noises)
    exam, curves = Exam(role, places, model), []
    for life in lives:
        offset = SystemClock().utc_offset()
        today = (time.time() + 60 * offset) % DAY
        clock = FastClock(time.time() - today - plan.days * DAY, offset)
        curve = Curve(life.policy, role.speaker, life.participant, len(role.scored))
        with tempfile.TemporaryDirectory() as folder:
            lifecycle.enrol(life.invite, Path(folder), simulated=True)
            with SimulatedWearer(Path(folder), role, places, model, clock, life.seed) as wearer:
                curve.follow(wearer, exam, plan.days, plan.habits)
                if plan.upload:
                    wearer.live_day(plan.days, plan.habits, until=today)
                    if not wearer.upload(timeout=600):
                        raise HubError(f"{life.participant} could not upload: {wearer.agent.link.problem}")
        curves.append(curve)
    return curves

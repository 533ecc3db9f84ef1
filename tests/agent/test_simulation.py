import csv
import functools
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from sqlalchemy import select

from emotide import Tracker
from emotide.model import load_bundle
from emotide_agent.simulation import cast, curves, life
from emotide_agent.simulation.memory import RememberingModel
from emotide_cli.main import main
from emotide_hub.questionnaires import results
from emotide_hub.store import schema
from emotide_hub.store.hub import Hub
from emotide_training.corpora import Clip
from tests.agent.rig import model, sentences
from tests.needs import corpus

CLASSES = ("anger", "happiness", "sadness", "neutral")
CLIPS = [
    Clip(Path(f"{who}-{label}-{n}"), who, label, "made-up")
    for who in "ab"
    for label in CLASSES
    for n in range(5)
]


def month(habits):
    role, rng = cast.roles(CLIPS, CLASSES, seed=0)[0], np.random.default_rng(0)
    events = [event for number in range(30) for event in life.day(role, habits, number, rng)]
    return role, [clip for event in events if isinstance(event, life.Chat) for clip, _ in event.lines]


def test_a_life_is_mostly_neutral_has_company_and_never_plays_a_scored_recording():
    role, played = month(life.Habits())
    own = Counter(clip.label for clip in played if clip.speaker == "a")
    assert own.total() == pytest.approx(30 * 200, rel=0.1)
    assert 0.7 < own["neutral"] / own.total() < 0.85
    assert 0.4 < sum(clip.speaker == "b" for clip in played) / own.total() < 0.6
    assert len(role.scored) == 8
    assert not set(role.scored) & set(played)


def test_a_wearer_can_turn_sad():
    own = Counter(clip.label for clip in month(life.Habits(sad_from=0, company=0))[1])
    assert 0.2 < own["sadness"] / own.total() < 0.35


def test_remembering_changes_no_estimate():
    remembering = RememberingModel(load_bundle())
    plain, first, again = (
        [Tracker(each).classify(clip, 16_000).probabilities for clip in sentences()[:2]]
        for each in (model(), remembering, remembering)
    )
    assert plain == first == again
    assert plain[0] != plain[1]


def test_a_policy_that_learns_twice_as_fast_needs_half_the_prompts():
    def curve(policy, speaker, pace):
        return curves.Curve(policy, speaker, "", 8, [50 + pace * prompts for prompts in range(17)])

    paces = {"random": 1, "active": 2, "default": 0}
    made = [curve(policy, speaker, pace) for policy, pace in paces.items() for speaker in "ab"]
    assert [(s.random, s.needed) for s in curves.savings(made, "active")] == [(4, 2), (8, 4), (16, 8)]
    assert {s.needed for s in curves.savings(made, "default")} == {np.inf}


def test_simulated_wearers_fill_a_hub_and_learn(tmp_path, capsys, monkeypatch):
    # Over two short lives, one wrong answer can outweigh all the rest.
    monkeypatch.setattr(life, "Habits", functools.partial(life.Habits, wrong=0, company=0.1))
    options = f"--days 3 --wearers 2 --utterances 60 --jobs 1 --data {tmp_path}/hub --out {tmp_path}/out"
    assert main(["simulate", "--corpus", f"nemo={corpus('nemo')}", *options.split()]) == 0
    with (tmp_path / "out/curves.csv").open() as stream:
        points = list(csv.DictReader(stream))
    first, last = ({p["participant"]: float(p["uar"]) for p in ordered} for ordered in (points[::-1], points))
    assert np.mean(list(last.values())) > np.mean(list(first.values()))
    recordings = sum({p["speaker"]: int(p["recordings"]) for p in points}.values())
    assert f"on {recordings} distinct recordings" in capsys.readouterr().out

    with Hub.open(tmp_path / "hub") as hub, hub.read() as connection:
        measures = connection.execute(select(schema.measures)).all()
        people, estimates, prompts, answers = (
            connection.execute(select(table)).all()
            for table in (schema.participants, schema.estimates, schema.prompts, schema.answers)
        )
        outcomes = connection.scalars(select(schema.outcomes.c.name)).all()
        due = results.compliance(connection, people, time.time())
    assert [(person.code, person.simulated) for person in people] == [("SIM001", True), ("SIM002", True)]
    assert Counter(outcomes) == {"arm": 2, "simulated_rating": 2}
    assert len(estimates) > 200
    assert len(estimates) / 2 < sum(hour.turns for hour in measures) <= len(estimates)
    assert all(row.certain and row.verified and 0 < time.time() - row.start < 4 * 86_400 for row in estimates)
    days = Counter((row.participant, (row.start + 60 * row.utc_offset) // 86_400) for row in prompts)
    assert len(days) >= 6
    assert max(days.values()) <= 6
    assert 4 <= len(answers) == sum(each.answered for each in due) <= len(due) <= 8
    assert all(row.certain and row.score is not None and 1 <= row.study_day <= 4 for row in answers)

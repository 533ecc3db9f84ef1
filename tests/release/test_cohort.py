"""A wearer's contribution, on their device: who can cause it, what it shows, and how it goes."""

import itertools
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from emotide.errors import InputError
from emotide.protocol import wire
from emotide_agent.core.storage import COHORT
from emotide_hub.store import schema
from emotide_hub.store.hub import DATABASE, new_epoch
from tests.agent.rig import Device, sentences
from tests.agent.screen import phone, tap  # noqa: F401
from tests.agent.screen import serving as serving_page
from tests.browser import browser, expect  # noqa: F401
from tests.needs import eventually

_numbers = itertools.count()


def report(device, label, count=3):
    tracker, ids = device.agent.tracker, []
    heard = tracker.classify(sentences()[0], 16_000)
    for _ in range(count):
        noise = np.random.default_rng(next(_numbers)).normal(0, 0.3, len(heard.features))
        ids.append(tracker.report(replace(heard, features=heard.features + noise), label).id)
    with device.agent.turn() as core:
        core.learn()
    return ids


def held(device):
    """By class, how many reports are in what the hub holds."""
    device.sync()
    found = [msgspec.msgpack.decode(row.body, type=wire.Contribution) for row in device.rows("contributions")]
    return {name: count for each in found for name, (count, _) in each.means.items()}


def change(device, **settings):
    device.change(**settings)
    device.sync()
    device.wait(0.1)


@pytest.fixture
def wearer(serving, tmp_path):
    with Device(serving, tmp_path / "state", cohort=True).running() as device:
        report(device, "anger"), report(device, "neutral")
        yield device


def test_it_takes_the_study_and_the_wearer_and_no_setting_revives_a_lapsed_agreement(wearer):
    assert held(wearer) == {}
    for lapse, back in (({"cohort": False}, {"cohort": True}), ({"consent_text": "Other."}, {})):
        wearer.controls.contribute()
        assert held(wearer) == {"anger": 3, "neutral": 3}
        change(wearer, **lapse)
        assert held(wearer) == {}
        with pytest.raises(InputError):
            wearer.controls.contribute()
        change(wearer, **back)
        wearer.controls.consent(wearer.agent.view.consent_version)
        assert held(wearer) == {}


def test_no_two_contributions_differ_by_a_single_utterance(wearer):
    wearer.controls.contribute()
    report(wearer, "sadness", 2)
    first, *_ = report(wearer, "anger", 2)
    assert held(wearer) == {"anger": 3, "neutral": 3}
    before = wearer.agent.core.cohort.contribution
    report(wearer, "anger", 1)
    assert held(wearer) == {"anger": 6, "neutral": 3}
    wearer.agent.tracker.undo(first)
    report(wearer, "anger", 1)  # which must not take the place of the undone one
    wearer.controls.stop_contributing()
    wearer.controls.contribute()
    assert wearer.agent.core.cohort.contribution == before
    report(wearer, "neutral", 20)
    assert held(wearer) == {"anger": 3, "neutral": 12}
    assert len(wearer.rows("contributions")[0].body) < 260


def test_a_change_of_mind_on_a_full_disk_outlasts_a_restart_and_leaves_no_copy(
    serving, tmp_path, monkeypatch
):
    device = Device(serving, tmp_path / "state", cohort=True)
    with device.running():
        report(device, "anger"), report(device, "neutral")
        device.controls.contribute()
        mean = device.agent.core.cohort.contribution.means["anger"][1]
    with device.running():
        assert held(device) and mean in device.rows("contributions")[0].body
        with serving.write() as connection:  # as after a restore
            connection.execute(schema.contributions.delete())
            connection.execute(schema.fleet.update().values(epoch=new_epoch()))
        assert held(device)

        def full(path, data):
            raise OSError("No space left on device")

        device.agent.folder._write = full
        device.controls.stop_contributing()
    with device.running():
        assert held(device) == {}
    files = [*device.state.iterdir(), *serving.data.glob(f"{DATABASE}*")]
    eventually(lambda: not any(mean in path.read_bytes() for path in files if path.exists()))


def test_a_wearer_who_withdraws_leaves_nothing_on_either_side(wearer):
    wearer.controls.contribute()
    assert held(wearer)
    wearer.controls.withdraw()
    assert held(wearer) == {} and not (wearer.state / COHORT).exists()


def test_the_wearers_page_asks_and_takes_back(serving, tmp_path, phone):  # noqa: F811
    device = Device(serving, tmp_path / "state", cohort=True)
    with serving_page(device) as link:
        report(device, "anger"), report(device, "neutral")
        phone.goto(link)
        phone.get_by_text("What this means").click()
        tap(phone, "Share my averages")
        expect(phone.locator("#cohort-state")).to_have_text("You share your averages. Thank you.")
        assert held(device)
        tap(phone, "Stop sharing, and delete them")
        expect(phone.locator("#cohort-state")).to_have_text("This is optional, and off.")
        assert not held(device)
        change(device, cohort=False)
        expect(phone.locator("#cohort")).to_be_hidden()

"""Nothing is captured unless the wearer and the study both allow it."""

import time

import pytest

from emotide.errors import InputError
from emotide.protocol import wire
from emotide_agent import lifecycle
from emotide_hub.enrolment import devices, participants
from tests.agent.rig import Device, command
from tests.needs import eventually

DAY = 86_400


def hears(device):
    """Whether the source is read at all, and whether speech then becomes an estimate, must agree."""
    reads, read = [], device.source.read
    device.source.read = lambda: reads.append(1) or read()
    before = len(device.kept(wire.Estimate))
    device.say()
    del device.source.read
    assert bool(reads) == (len(device.kept(wire.Estimate)) > before)
    return bool(reads)


def test_nothing_is_captured_or_recorded_before_consent_and_a_changed_text_asks_again(enrolled):
    with enrolled(consent=False).running() as device:
        assert not hears(device)
        with pytest.raises(InputError, match="consent"):
            device.controls.start_voice()
        device.wait(600)
        assert not device.kept(object)
        first = device.settings.consent_version
        device.controls.consent(first)
        assert hears(device)

        device.change(consent_text="A new text.")
        device.sync()
        assert not hears(device)
        with pytest.raises(InputError, match="has just changed"):
            device.controls.consent(first)
        device.controls.consent(device.settings.consent_version)
        assert hears(device)
        device.sync()
        consents = device.rows("consents")
        assert [row.version for row in consents] == [first, device.settings.consent_version]
        assert all(abs(row.start - time.time()) < 720 for row in consents)


def test_a_live_agent_stores_nothing_before_voice_set_up_and_verifies_afterwards(enrolled):
    device = enrolled(allow_unverified=False)
    with device.running():
        assert not hears(device)
        device.controls.start_voice()
        device.say()
        device.controls.finish_voice()
        assert not hears(device), "one sentence is too little"
        device.controls.start_voice()
        while device.agent.view.task:
            device.say()
        device.controls.start_voice("happiness")
        device.say()
        device.controls.finish_voice()
        assert not device.kept(wire.Estimate)
        assert device.kept(wire.SelfReport) == [
            wire.SelfReport(label, "setup") for label in ("neutral", "neutral", "happiness")
        ]
    with device.running():
        assert hears(device)
        device.sync()
        assert [row.verified for row in device.rows("estimates")] == [True]
        assert device.health().has_voice
        device.controls.clear_voice()
        assert not (hears(device) or device.agent.tracker.reports or device.kept(wire.SelfReport))


def test_a_pause_of_an_hour_outlasts_a_restart_a_reboot_and_a_step_of_the_clock(enrolled):
    device = enrolled()
    with device.running(online=False):
        device.controls.pause()
        device.wait(1200)
    device.reboot(device.clock.wall() + 600)
    with device.running(online=False):
        assert not hears(device)
        device.clock.start += DAY
        device.wait(1700)
        assert not hears(device)
        device.wait(100)
        assert hears(device)


def test_an_open_pause_lasts_until_resumed_and_drops_the_sentence_that_it_cut(enrolled):
    device = enrolled()
    with device.running(online=False):
        read = device.source.read
        device.source.read = lambda: device.controls.pause(None) or read()
        device.say()
        assert not device.kept(wire.Estimate)
    device.reboot(time.time() + 30 * DAY)
    with device.running(online=False):
        assert not hears(device)
        device.controls.resume()
        assert hears(device)


def test_the_end_date_holds_offline_even_when_the_clock_goes_back(enrolled):
    device = enrolled(ends_at=time.time() + 2 * DAY)
    with device.running() as device:
        device.sync()
    for _ in range(2):  # a Pi without a clock, which forgets the date at each start
        device.reboot(0)
        with device.running(online=False):
            assert hears(device)
            device.wait(1.01 * DAY)
            device.wait(1)
    device.reboot(0)
    with device.running(online=False):
        assert not hears(device)
        assert device.agent.view.hold == "ended"


def test_a_clock_that_leapt_past_the_end_date_is_forgiven_once_the_hub_is_heard(enrolled):
    device = enrolled(ends_at=time.time() + DAY)
    device.reboot(time.time() + 400 * DAY)
    with device.running(online=False):
        assert not hears(device)
    device.reboot(time.time())
    with device.running():
        device.sync()
        assert hears(device)


def test_a_withdrawal_offline_stops_capture_for_good_and_reaches_the_hub_later(enrolled):
    device = enrolled()
    with device.running(online=False):
        device.say()
        device.controls.answer("anger")
        device.controls.withdraw()
        assert not hears(device)
        assert not (device.state / "tracker.bin").exists()
    with device.running():
        with pytest.raises(InputError, match="withdrawn"):
            device.controls.resume()
        assert not hears(device)
        device.sync()
    assert len(device.rows("withdrawals")) == len(device.rows("estimates")) == 1


def test_the_hub_can_stop_a_device(enrolled):
    with enrolled().running() as device:
        participants.withdraw(device.hub, device.name)
        device.sync()
        assert not hears(device)


@pytest.mark.parametrize("how", ["withdrawn", "replaced", "settings lost"])
def test_a_stop_by_the_hub_deletes_the_voice_profile_and_features(enrolled, tmp_path, how):
    device, kept = enrolled(), how == "settings lost"
    with device.running(online=False):
        device.controls.start_voice("anger")
        device.say()
        device.controls.finish_voice()
        assert device.agent.tracker.has_voice and device.agent.tracker.reports
    if how == "withdrawn":
        participants.withdraw(device.hub, device.name)
    elif how == "replaced":
        code = participants.invite(device.hub, device.name, replaces=device.invitation.device).code
        lifecycle.enrol(code, tmp_path / "new")
    else:
        (device.state / "desired.json").unlink()
    with device.running():
        device.sync()
        device.wait(1)
        assert device.agent.tracker.has_voice == bool(device.agent.tracker.reports) == kept
        assert (device.state / "tracker.bin").exists() == kept


def test_an_erasure_reaches_a_device_that_was_offline_and_leaves_nothing(enrolled):
    device = enrolled()
    (device.state / "notes.txt").write_text("not the agent's")
    with device.running(online=False):
        device.say()
        device.controls.answer("anger")
    (device.state / "tracker.bin.damaged-1").write_bytes(b"old")
    participants.erase(device.hub, device.name)
    with device.running(online=False), device.agent.link:
        device.sync()
        eventually(lambda: not device.wait(1))
    assert {path.name for path in device.state.iterdir()} <= {"agent.lock", "notes.txt"}
    assert (device.state / "notes.txt").exists()
    assert devices.status(device.rows("devices")[0], time.time()) == "wiped"
    assert not device.rows("estimates")


def test_a_reset_uploads_what_is_left_and_the_next_wearer_starts_clean(enrolled):
    device = enrolled()
    with device.running(online=False):
        device.say()
        device.controls.answer("anger")
        refused = command("agent", "reset", "--state", device.state)
        assert (refused.returncode, "another agent" in refused.stderr) == (1, True)
    assert command("agent", "reset", "--state", device.state).returncode == 0
    assert len(device.rows("estimates")) == len(device.rows("reports")) == 1
    assert {path.name for path in device.state.iterdir()} <= {"agent.lock"}
    with Device(device.hub, device.state, consent=False).running() as successor:
        assert not (hears(successor) or successor.agent.tracker.reports or successor.kept(object))

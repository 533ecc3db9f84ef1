"""Records that the hub refuses are kept, counted, and sent once the cause is corrected."""

import time

import pytest

from emotide.errors import InputError
from emotide_hub.enrolment import devices, participants
from emotide_hub.store import schema
from tests.agent.rig import SAMPLE, command


def speak_offline(device):
    device.reboot(time.time())
    device.clock.catch_up()
    with device.running(online=False):
        for label in ("anger", "sadness"):
            device.controls.answer(label)


def sync(device):
    with device.running():
        device.sync()
        device.wait(0.1)


@pytest.mark.parametrize(
    ("mistake", "correction", "reason", "words"),
    [
        (
            lambda hub, name: participants.set_end(hub, name, time.time() - 60),
            lambda hub, name: participants.set_end(hub, name, None),
            "ended",
            "made after the participant's last day",
        ),
        (participants.withdraw, lambda *who: participants.reinstate(*who), "stopped", "after a withdrawal"),
    ],
)
def test_refused_records_are_stated_and_arrive_after_the_correction(
    enrolled, mistake, correction, reason, words
):
    device = enrolled()
    mistake(device.hub, device.name)
    time.sleep(0.1)
    speak_offline(device)
    sync(device)
    assert not device.rows("reports")
    refused = device.status()["refused"]
    assert refused == device.health().refused and refused.keys() == {reason} and refused[reason] >= 2
    assert words in command("agent", "status", "--state", device.state).stdout
    result = command("agent", "reset", "--state", device.state)
    assert result.returncode == 1 and words in result.stderr
    assert f"{device.status()['refused'][reason]} made" in result.stderr

    with device.running():
        device.sync()
        correction(device.hub, device.name)
        device.sync()
        assert device.agent.core.hold() is None
    assert [row.label for row in device.rows("reports")] == ["anger", "sadness"]
    assert device.status()["refused"] == device.health().refused == {}
    assert "every record" in command("agent", "reset", "--state", device.state).stdout


@pytest.mark.parametrize("cause", ["revoked", "last day"])
def test_a_reset_says_what_was_lost_and_so_does_the_hub(enrolled, cause):
    device = enrolled()
    sync(device)
    if cause == "revoked":
        devices.revoke(device.hub, device.invitation.device)
    else:
        participants.set_end(device.hub, device.name, time.time() - 60)
    speak_offline(device)
    unsent = device.status()["unsent"]
    said = command("agent", "reset", "--state", device.state, *["--force"] * (cause != "revoked")).stdout
    lost = device.rows("devices")[0].unsent
    assert 2 <= lost <= unsent and f" {lost} " in said and cause in said and "every record" not in said


def test_a_reset_does_not_vouch_for_an_outbox_that_was_damaged(enrolled):
    device = enrolled()
    (device.state / "outbox.db").write_bytes(b"rot" * 999)
    assert "may have lost" in command("agent", "reset", "--state", device.state).stdout


def test_staff_cannot_undo_the_wearers_own_withdrawal(enrolled):
    device = enrolled()
    participants.withdraw(device.hub, device.name)
    with device.running():
        device.controls.withdraw()
        device.sync()
    with pytest.raises(InputError, match="not withdrawn by staff"):
        participants.reinstate(device.hub, device.name)


def test_a_recording_that_the_hub_refuses_is_no_success(enrolled):
    device = enrolled()
    with device.hub.write() as connection:  # as if it had changed while the file was read
        row = schema.participants.update().filter_by(code=device.name)
        connection.execute(row.values(ends_at=time.time() - 3600))
    line = ("agent", "run", "--state", device.state, "--input", SAMPLE)
    result = command(*line)
    assert (result.returncode, "last day" in result.stderr) == (1, True)
    participants.set_end(device.hub, device.name, None)
    assert command(*line).returncode == 0 and len(device.rows("estimates")) == 6

"""`emotide agent run --input`."""

import json
import os
import shutil
import subprocess
import sys
import time

import msgspec
import numpy as np
import pytest
import soundfile

from emotide import Tracker, decode, load_model, smile
from emotide.bundle.archive import Bundle
from emotide.listening.segmenter import utterances
from emotide.model import load_bundle
from emotide.protocol import wire
from emotide_hub import days, server
from emotide_hub.enrolment import devices, participants
from tests.agent.rig import EMOTIDE, SAMPLE, Device, command, model, sentences
from tests.needs import eventually


def test_a_recording_reaches_the_hub_whole_with_no_terminal_and_no_voice_set_up(enrolled):
    device = enrolled(enrol=False, allow_unverified=False, prompts=wire.Settings().prompts)
    state = ("--state", device.state)
    assert command("agent", "enrol", device.invitation.code, *state).returncode == 0
    refused = command("agent", "run", *state, "--input", SAMPLE)
    assert (refused.returncode, "--accept-consent" in refused.stderr) == (1, True)
    assert command("agent", "enrol", device.invitation.code, *state, "--accept-consent").returncode == 0
    assert command("agent", "run", *state, "--input", SAMPLE).returncode == 0

    tracker, samples = Tracker(model()), decode.read(SAMPLE)
    expected, rows = tracker.feed(samples, 16_000) + tracker.flush(), device.rows("estimates")
    (heard,) = device.rows("coverage")
    assert heard.end - heard.start == pytest.approx(len(samples) / 16_000, abs=0.01)
    assert time.time() - 60 < heard.end < time.time()
    assert [row.start - heard.start for row in rows] == pytest.approx([e.start for e in expected], abs=0.01)
    assert [(row.label, row.verified) for row in rows] == [(e.label, False) for e in expected]
    assert not device.rows("prompts")
    facts = json.loads(command("agent", "status", *state, "--json").stdout)
    assert (facts["unsent"], facts["release"], facts["running"]) == (0, 0, False)


def test_a_run_on_a_recording_waits_for_a_hub_that_is_down(tmp_path):
    with server.running(tmp_path / "hub", pages=False) as served:
        device = Device(served.hub, tmp_path / "state")
    with subprocess.Popen([*EMOTIDE, "agent", "run", "--state", device.state, "--input", SAMPLE]) as process:
        try:
            eventually(lambda: device.status()["unsent"] > len(sentences()))
            assert process.poll() is None
            with server.running(tmp_path / "hub", pages=False) as served:
                assert process.wait(100) == 0
                device.hub = served.hub
                assert len(device.rows("estimates")) >= len(sentences())
        finally:
            process.kill()


def test_a_broken_recording_or_a_stopped_device_is_named_and_stores_nothing(enrolled, tmp_path):
    device = enrolled()
    (tmp_path / "notes.wav").write_text("not audio")
    result = command("agent", "run", "--state", device.state, "--input", tmp_path / "notes.wav")
    assert (result.returncode, "notes.wav" in result.stderr) == (1, True)
    participants.withdraw(device.hub, device.name)
    result = command("agent", "run", "--state", device.state, "--input", SAMPLE)
    assert (result.returncode, "stopped this device" in result.stderr) == (1, True)
    assert not device.rows("estimates")


def test_a_bundle_with_opensmiles_features_runs(enrolled, tmp_path):
    device, path = enrolled(), tmp_path / "smile.emotide"
    paper = load_bundle("is09")
    manifest = msgspec.structs.replace(paper.manifest, space="smile", extractor="opensmile", test=None)
    parts = {name: data for name, data in paper.parts.items() if name != "features.onnx"}
    path.write_bytes(Bundle.build(manifest, parts).to_bytes())
    result = command("agent", "run", "--state", device.state, "--input", SAMPLE, "--model", path)
    assert result.returncode == 0, result.stderr
    assert [row.model for row in device.rows("estimates")] == [load_model(path).id] * 6

    with device.running(model=load_model(path)):
        device.say(sentences()[0])
        (heard,) = utterances(model(), sentences()[0])
        assert device.agent.core.reports.policy.latest().features == pytest.approx(smile.is09(heard.clean))


def take(device, path=SAMPLE, *options, **more):
    return command("agent", "run", "--state", device.state, "--input", path, *options, **more)


def written(path, samples):
    soundfile.write(path, samples, 16_000)
    return path


def test_each_file_is_taken_once_however_often_it_is_run_or_interrupted(enrolled, tmp_path):
    device, long = enrolled(), written(tmp_path / "long.wav", np.tile(decode.read(SAMPLE), 2))
    dying = (
        "import os, sys; from emotide_agent.core.reports import SelfReports\n"
        "from emotide_cli.main import main\n"
        "note, notes = SelfReports.note, []\n"
        "SelfReports.note = lambda *given: os._exit(9) if len(notes) == 4 else notes.append(note(*given))\n"
        "main()"
    )
    line = [sys.executable, "-c", dying, "agent", "run", "--state", device.state, "--input", SAMPLE]
    assert subprocess.run(line).returncode == 9
    assert [take(device).returncode, take(device, long).returncode] == [0, 0]
    again = take(device, shutil.copy(SAMPLE, tmp_path / "renamed.opus"))
    assert (again.returncode, "taken before" in again.stderr) == (0, True)
    assert (len(device.rows("estimates")), len(device.rows("coverage"))) == (18, 2)


def test_a_past_recording_is_dated_by_its_start_in_the_zone_of_that_day(enrolled, tmp_path):
    device, london = enrolled(), {"env": os.environ | {"TZ": "Europe/London"}}
    for start, cause in {
        "2025-10-26T01:30": "clock change",
        "2199-01-01T00:00": "future",
        "2025-07-01": "date and time",
    }.items():
        result = take(device, SAMPLE, "--start", start, **london)
        assert result.returncode and cause in result.stderr
    winter = written(tmp_path / "winter.wav", sentences()[0])
    assert take(device, SAMPLE, "--start", "2025-07-01T14:00", **london).returncode == 0
    assert take(device, winter, "--start", "2025-01-01T14:00+02:00", **london).returncode == 0
    assert [(days.iso(row.start), row.utc_offset, row.certain) for row in device.rows("coverage")] == [
        ("2025-07-01T13:00:00.000Z", 60, True),
        ("2025-01-01T12:00:00.000Z", 0, True),
    ]
    assert "taken it already" in take(device, SAMPLE, "--start", "2025-07-02T14:00").stderr
    assert len(device.rows("estimates")) == 7


def test_a_recording_is_not_dated_into_a_pause_or_before_a_consent_on_the_device(enrolled):
    device, now = enrolled(consent=False), time.time()
    device.reboot(now - 7200)
    with device.running(online=False):
        device.controls.consent(device.settings.consent_version)
        device.wait(3600)
        device.controls.pause(None)
        device.wait(3595)
        device.controls.resume()
    for ago, cause in ((7210, "before the wearer consented"), (3610, "pause"), (2000, "pause")):
        result = take(device, SAMPLE, "--start", days.iso(now - ago))
        assert (result.returncode, cause in result.stderr) == (1, True)
    assert not device.rows("estimates")
    assert take(device, SAMPLE, "--start", days.iso(now - 7000)).returncode == 0


def test_a_recording_that_ends_now_does_not_reach_back_into_a_pause(enrolled, tmp_path):
    device = enrolled()
    device.reboot(time.time() - 600)
    with device.running(online=False):
        device.controls.pause(300)
    result = take(device, written(tmp_path / "long.wav", np.zeros(16_000 * 900)))
    assert result.returncode == 1 and "pause" in result.stderr and "--start" in result.stderr
    quiet = take(device, written(tmp_path / "short.wav", np.zeros(16_000)))
    assert (quiet.returncode, "no speech" in quiet.stderr) == (0, True)


def test_a_recording_on_a_revoked_device_leaves_nothing(enrolled):
    device = enrolled()
    devices.revoke(device.hub, device.invitation.device)
    assert "erased" in take(device).stderr
    assert {path.name for path in device.state.iterdir()} <= {"agent.lock"}

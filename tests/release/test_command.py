"""emotide release, as an operator types it."""

import io
import json
import zipfile

import pytest

from emotide.protocol import signing
from emotide_cli.main import main
from emotide_hub.release import signers
from emotide_hub.store.hub import Hub
from tests.agent.rig import SAMPLE, command
from tests.release import bundles
from tests.release.rig import Device, key_of, slip_in, statement


@pytest.fixture
def typed(capsys):
    def run(*arguments, status=0):
        assert main(["release", *map(str, arguments)]) == status, capsys.readouterr()
        said = capsys.readouterr()
        return said.err if status else said.out.strip()

    return run


def saved(folder, bundle):
    (path := folder / f"{bundle.id}.emotide").write_bytes(bundle.to_bytes())
    return path


def test_an_agent_that_takes_a_recording_ends_up_on_the_release(serving, tmp_path, typed):
    device = Device(serving, tmp_path / "state")
    assert typed("publish", "is09", "--data", serving.data, "--to", "all").endswith("offered to 1 device.")
    finished = command("agent", "run", "--state", device.state, "--input", SAMPLE)
    assert finished.returncode == 0, finished.stderr
    assert (device.status()["release"], device.status()["unsent"]) == (1, 0)
    assert {row.model for row in device.rows("estimates")} == {bundles.shipped().id}
    assert typed("status", "--data", serving.data).splitlines()[-1].split()[:5] == [
        device.name,
        device.rows("devices")[0].name,
        bundles.shipped().id,
        "1",
        "probation",
    ]


def test_a_fresh_folder_needs_no_set_up(tmp_path, typed):
    data = "--data", tmp_path / "hub"
    assert "there is no hub" in typed("status", *data, status=1)
    assert "Would offer" in typed("publish", "is09", *data, "--to", "all", "--dry-run")
    assert "nothing has been published" in typed("halt", *data, status=1)
    assert typed("publish", "default", *data, "--to", "all").startswith("Release 1,")
    typed("halt", *data)
    assert "halted: by the operator" in typed("status", *data)
    assert "only by force" in typed("widen", *data, "--to", "all", status=1)
    typed("widen", 1, *data, "--to", "all", "--force")
    assert "no device needs" in typed("rollback", *data)
    assert "no release 99999999999" in typed("status", 99999999999, *data, status=1)


def test_the_operator_is_told_of_a_new_feature_space_before_it_is_published(device, tmp_path, capsys):
    device.sync()
    for bundle, warned in ((bundles.new_space(), True), (bundles.head(), False)):
        line = [
            "release",
            "publish",
            saved(tmp_path, bundle),
            "--data",
            device.hub.data,
            "--to",
            "all",
            "--dry-run",
        ]
        assert main(list(map(str, line))) == 0
        assert ("a new feature space for 1 of 1 devices" in capsys.readouterr().err) == warned
    assert device.standing().release is None


@pytest.mark.parametrize(
    ("member", "size", "reason"),
    [("../../keys/hub.key", 32, "unexpected member"), ("speaker.onnx", 70 << 20, "unpacks to more than")],
)
def test_an_archive_with_a_path_or_a_huge_member_is_not_published(tmp_path, typed, member, size, reason):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("manifest.json", bundles.shipped().parts["manifest.json"])
        archive.writestr(member, bytes(size))
    (path := tmp_path / "bad.emotide").write_bytes(buffer.getvalue())
    assert reason in typed("publish", path, "--data", tmp_path / "hub", "--to", "all", status=1)
    assert list(tmp_path.iterdir()) == [path]


def test_the_key_can_leave_the_hub_and_be_rotated_again_from_afar(device, tmp_path, typed):
    hub, first = device.hub, key_of(device.hub)
    data, second, third = ("--data", hub.data), tmp_path / "second.key", tmp_path / "third.key"
    public = typed("key", second)
    assert typed("key", second) == public and second.stat().st_mode & 0o077 == 0
    typed("publish", saved(tmp_path, bundles.head(1)), *data, "--to", "all")
    typed("rotate", *data, "--new", second)
    assert not signers.on_hub(hub)
    device.reach(1, "probation")  # signed again by the new key
    assert "kept off the hub" in typed("publish", "is09", *data, "--to", "all", status=1)
    assert "kept off the hub" in typed("rollback", *data, status=1)

    facts, signature = json.loads(typed("status", *data, "--json")), tmp_path / "signature"
    assert (facts["key"], facts["key_on_hub"], facts["next"]) == (public, False, 2)
    afar, bundle = ("--fleet", facts["fleet"], "--out", signature), saved(tmp_path, bundles.head(2))
    typed("sign", "--successor", typed("key", third), "--key", second, *afar)
    assert "Release 1 is halted" in typed("rotate", *data, "--signature", signature)
    assert "has been in use" in typed("rotate", *data, "--key", third, "--new", second, status=1)
    typed("sign", bundle, "--number", 2, "--key", third, *afar)
    typed("publish", bundle, *data, "--to", "all", "--signature", signature)
    device.reach(2, "probation")
    assert "by release 3" in typed("rollback", *data, "--key", third)
    device.reach(3, "probation")
    assert device.hear() == bundles.head(1).id

    for number, retired in enumerate((first, signing.read_key(second)), 4):
        slip_in(hub, number, signing.sign(statement(hub, bundles.head(3), number), retired))
        assert "does not trust" in device.reach(number, "refused", "probation").reason
    with Device(hub, tmp_path / "later").running() as later:
        typed("rotate", *data, "--key", third)
        later.take(bundles.head(2))


def test_a_slip_in_the_number_cannot_use_up_the_fleets_numbers(tmp_path, typed):
    data, key, signature = (
        ("--data", tmp_path / "hub"),
        tmp_path / "hub/keys/signer.key",
        tmp_path / "signature",
    )
    with Hub.open(data[1]) as hub:
        typed("sign", "is09", "--number", 2**31 - 1, "--key", key, "--fleet", hub.fleet, "--out", signature)
    assert "again as 1" in typed("publish", "is09", *data, "--to", "all", "--signature", signature, status=1)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("publish is09 --data hub --to all --probation 100001", "1 to 100,000"),
        ("publish is09 --data hub --to all --patience 8761", "at most a year"),
        ("sign is09 --number 0 --key key --fleet 0123456789abcdef --out signature", "--number is the next"),
    ],
)
def test_a_number_past_its_limit_is_named_before_anything_is_made(tmp_path, monkeypatch, typed, line, cause):
    monkeypatch.chdir(tmp_path)
    assert cause in typed(*line.split(), status=1) and not any(tmp_path.iterdir())

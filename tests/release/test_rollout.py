"""The hub's side of a roll-out, on both databases, with devices that only speak the protocol."""

import time

import pytest
from nacl.signing import SigningKey

from emotide.errors import InputError
from emotide.protocol import signing, wire
from emotide_hub.backup.archive import back_up
from emotide_hub.backup.restore import restore
from emotide_hub.enrolment import devices, studies
from emotide_hub.release import progress, rollout, signers
from emotide_hub.store.hub import Hub
from tests.fleet import Device
from tests.release import bundles
from tests.release.rig import key_of, publish, release, statement


def enrol(hub, count):
    return [Device(hub, f"P{index:03}").enrol() for index in range(1, count + 1)]


def offered(device):
    device.hello()
    return device.desired.offer.number if device.desired.offer else None


def tell(device, number, state, *scores):
    outcome = wire.Outcome(number, state, "because" if state in progress.FAILED else None, *scores)
    swapped = state in ("probation", "running")
    status = wire.ReleaseStatus(number * swapped, number, *((outcome, None) if swapped else (None, outcome)))
    device.send(health=wire.Health(release=status))


def test_a_release_reaches_the_named_a_share_or_everyone_who_ever_enrols(hub):
    fleet = enrol(hub, 10)
    devices.revoke(hub, fleet.pop().row().id)
    first = publish(hub, bundles.head(1), f" P002; {fleet[4].name},")
    assert [index for index, device in enumerate(fleet) if offered(device)] == [1, 4]
    assert rollout.widen(hub, first, "50%", force=True) == 5
    reached = {index for index, device in enumerate(fleet) if offered(device)}
    assert len(reached) == 5 and reached > {1, 4}
    assert offered(Device(hub, "P020").enrol()) is None

    rollout.widen(hub, first, "all", force=True)
    second = publish(hub, bundles.head(2), "P001")
    assert [offered(device) for device in (*fleet[:2], Device(hub, "P021").enrol())] == [second, first, first]
    assert release(hub, first).counts == {"waiting": 11}
    for wrong in ("", "0%", "101%", "nan%", "P001,P010", "release:9", "\0"):
        with pytest.raises(InputError, match=r"share is above|no active device"):
            publish(hub, bundles.head(1), wrong)


def test_a_studys_release_reaches_its_devices_and_those_that_join_it_later(hub):
    studies.create(hub, "Sleep, 100%")
    inside, outside = Device(hub, "P001", study="Sleep, 100%").enrol(), Device(hub, "P002").enrol()
    number = publish(hub, bundles.head(), "study:Sleep, 100%")
    later = Device(hub, "P003", study="Sleep, 100%").enrol(), Device(hub, "P004").enrol()
    assert [offered(device) for device in (inside, outside, *later)] == [number, None, number, None]
    assert (release(hub, number).audience, release(hub, number).devices) == ("study Sleep, 100%", 2)
    with pytest.raises(InputError, match="no study 'sleep'"):
        publish(hub, bundles.head(), "study:sleep")


def test_a_roll_out_halts_itself_when_too_many_fail_and_not_for_one(hub):
    fleet = enrol(hub, 20)
    number = publish(hub, bundles.head(), "all")
    for device, state in zip(fleet, ("running", "probation", "refused", "restored"), strict=False):
        tell(device, number, state)
    rollout.review(hub)
    assert release(hub, number).halted is None
    tell(fleet[4], number, "refused")
    rollout.review(hub)
    assert release(hub, number).halted == "3 of the 5 devices that answered have failed"
    assert offered(fleet[5]) is None

    with pytest.raises(InputError, match="it is halted"):
        rollout.widen(hub, number, "all")
    rollout.widen(hub, number, "all", force=True)
    rollout.review(hub)
    assert offered(fleet[5]) == number


def test_silence_is_not_success(hub):
    fleet = enrol(hub, 4)
    number = publish(hub, bundles.head(), "P001,P002,P003")
    with pytest.raises(InputError, match="only 0 of its 3 devices have passed"):
        rollout.widen(hub, number, "all")
    tell(fleet[0], number, "running")
    tell(fleet[1], number, "probation")
    rollout.review(hub)
    assert release(hub, number).halted is None

    hub.now = lambda: time.time() + rollout.PATIENCE + 1
    rollout.review(hub)
    assert release(hub, number).counts == {"running": 1, "waiting": 1, "silent": 1}
    assert release(hub, number).halted == "1 of the 2 devices that answered have failed"


def test_a_release_that_scores_worse_on_wearers_reports_is_not_widened_unasked(hub):
    fleet = enrol(hub, 3)
    number = publish(hub, bundles.head(), "P001,P002")
    tell(fleet[0], number, "running", 30, 24, 21)
    tell(fleet[1], number, "running", 10, 6, 7)
    with pytest.raises(InputError, match=r"40 held-out self-reports it scores 70\.0%, against 75\.0%"):
        rollout.widen(hub, number, "all")
    tell(fleet[1], number, "running", 10, 6, 9)
    assert rollout.widen(hub, number, "all") == 3


def test_a_rollback_gives_each_device_the_bundle_that_it_had(hub):
    fleet = enrol(hub, 5)
    publish(hub, bundles.head(1), "P001,P002,P003")
    tell(fleet[2], publish(hub, bundles.head(2), "P002,P003"), "refused")
    bad = publish(hub, bundles.head(3), "all")
    later = publish(hub, bundles.head(4), "P005")
    assert len(rollout.roll_back(hub, bad)) == 3
    models = [release(hub, offered(device)).model for device in fleet]
    assert models == [bundles.head(1).id, bundles.head(2).id, bundles.head(1).id, None, bundles.head(4).id]
    assert min(map(offered, fleet[:4])) > later
    tell(fleet[0], offered(fleet[0]), "refused")
    rollout.review(hub)
    assert release(hub, offered(fleet[2])).rolls_back == bad
    (again,) = rollout.roll_back(hub, bad)
    assert (offered(fleet[0]), release(hub, again).devices) == (again, 1)
    with pytest.raises(InputError, match="has been rolled back"):
        rollout.widen(hub, bad, "all", force=True)


def test_the_hub_publishes_nothing_that_devices_would_refuse(hub):
    key, bundle = key_of(hub), bundles.head()
    publish(hub, bundle, "all")
    for signed, reason in [
        (signing.sign(statement(hub, bundle, 2), SigningKey.generate()), "does not trust"),
        (signing.sign(statement(hub, bundle, 2, fleet="0" * 16), key), "signed for fleet"),
        (signing.sign(statement(hub, bundles.head(2), 2), key), "for another bundle"),
        (signing.sign(statement(hub, bundle, 1), key), "sign it again as 2"),
    ]:
        with pytest.raises(InputError, match=reason):
            rollout.publish(hub, bundle, signed, "all")
    assert bytes(key.verify_key) in signers.on_hub(hub)


def test_after_a_restore_numbers_jump_past_what_devices_have_seen_but_not_past_a_lie(tmp_path):
    with Hub.open(tmp_path / "hub") as first:
        honest, liar = enrol(first, 2)
        publish(first, bundles.head(1), "all")
        back_up(first, tmp_path / "backups/hub.zip")
    restore(tmp_path / "backups/hub.zip", tmp_path / "restored", take_over=True)
    with Hub.open(tmp_path / "restored") as restored:
        for device, highest in ((honest, 7), (liar, 2**31 - 1)):
            device.hub = restored
            device.hello()
            tell(device, highest, "running")
        assert publish(restored, bundles.head(2), "all") == 8
        part = signing.parts_of(bundles.head(1))["weights.f32"]
        assert (
            honest.ask(wire.ChunkRequest(bytes.fromhex(part.sha256), 4)).data
            == bundles.head(1).parts["weights.f32"][4:]
        )
        assert isinstance(honest.ask(wire.ChunkRequest(bytes.fromhex(part.sha256), part.size)), wire.Refusal)

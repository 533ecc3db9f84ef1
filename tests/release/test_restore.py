"""A backup from before a key rotation or a halt does not undo it."""

import shutil

import pytest
from nacl.signing import SigningKey

from emotide.errors import InputError
from emotide_hub.backup.archive import back_up
from emotide_hub.backup.restore import restore
from emotide_hub.release import offers, rollout, signers
from emotide_hub.store import recovery, schema
from emotide_hub.store.hub import Hub
from tests.fleet import Device, rows
from tests.release import bundles
from tests.release.rig import publish


@pytest.fixture
def first(tmp_path):
    with Hub.open(tmp_path / "hub") as hub:
        Device(hub).enrol()
        publish(hub, bundles.head(1), "all")
        back_up(hub, tmp_path / "backups/hub.zip")
        yield hub


@pytest.fixture(params=["the hub", "the ledger and the recovery key"])
def restored(first, tmp_path, request):
    """Restores from what survives."""

    def run():
        first.close()
        key = shutil.copy(first.data / recovery.KEYS, tmp_path / "saved")
        if request.param == "the hub":
            for ledger in tmp_path.rglob("*.ledger"):
                ledger.unlink()
        else:
            shutil.rmtree(first.data)
        restore(tmp_path / "backups/hub.zip", first.data, replace=True, take_over=True, recovery_key=key)
        return Hub.open(first.data)

    run.with_ledger = request.param != "the hub"
    return run


@pytest.mark.parametrize("rotations", [1, 2])
def test_keys_made_on_the_hub_go_on_signing_and_the_retired_ones_are_gone(first, restored, rotations):
    for _ in range(rotations):
        handover, newest = signers.hand_over(first, None, None)
        signers.rotate(first, handover, newest)
    with restored() as hub:
        assert list(signers.on_hub(hub).values()) == [newest]
        publish(hub, bundles.head(2), "all")
        assert len(rows(hub, schema.release_rotations)) == rotations
        live = [offers.unpack(row.signed).signer for row in rows(hub, schema.releases) if not row.halted]
    # The old release is signed again by each key in turn, and only the ledger has one that is retired too.
    lost_a_key = rotations == 2 and not restored.with_ledger
    assert live == [bytes(newest.verify_key)] * (1 if lost_a_key else 2)


def test_a_key_kept_off_the_hub_stays_the_only_one(first, restored):
    elsewhere = SigningKey.generate()
    signers.rotate(first, *signers.hand_over(first, None, elsewhere))
    with restored() as hub:
        assert signers.on_hub(hub) == {}
        with pytest.raises(InputError, match="kept off the hub"):
            rollout.sign(hub, bundles.head(2))
        assert (
            rollout.publish(hub, bundles.head(2), rollout.sign(hub, bundles.head(2), elsewhere), "all") == 2
        )


@pytest.mark.parametrize("resumed", [False, True])
def test_a_halt_holds_unless_the_operator_ended_it(first, restored, resumed):
    rollout.halt(first, 1)
    if resumed:
        rollout.widen(first, 1, "all", force=True)
    with restored() as hub:
        assert (Device(hub, "P002").enrol().desired.offer is not None) == resumed

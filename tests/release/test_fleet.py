"""Twenty real agents on Mosquitto."""

import time
from contextlib import ExitStack

import pytest

from emotide.errors import InputError
from emotide_hub.release import rollout
from tests.release import bundles
from tests.release.rig import Device, own, publish, release


def test_a_staged_release_reaches_twenty_devices(serving, tmp_path):
    fleet, new = [Device(serving, tmp_path / f"state{index}") for index in range(20)], bundles.head()

    def until(counts):
        deadline = time.monotonic() + 240
        while (seen := release(serving, number).counts) != counts:
            assert time.monotonic() < deadline, seen
            for device in fleet:
                device.wait(0.1)
            time.sleep(0.2)

    with ExitStack() as stack:
        for device in fleet:
            stack.enter_context(device.running())
        number = publish(serving, new, "10%", probation=1)
        until({"probation": 2})
        with pytest.raises(InputError, match="only 0 of its 2 devices have passed"):
            rollout.widen(serving, number, "all")
        assert sorted(device.hear() for device in fleet) == [new.id] * 2 + [own().id] * 18
        until({"running": 2})

        assert rollout.widen(serving, number, "all") == 20
        until({"running": 2, "probation": 18})
        assert {device.hear() for device in fleet} == {new.id}
        until({"running": 20})
        assert {device.status()["release"] for device in fleet} == {number}

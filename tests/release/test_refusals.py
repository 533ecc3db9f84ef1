"""Whatever is wrong with a release, a real agent says why, and goes on tracking with its own model."""

import msgspec
import numpy as np
import psutil
import pytest
from nacl.signing import SigningKey

from emotide.bundle import selftest
from emotide.protocol import signing, wire
from emotide_agent.updates import probe, trial
from emotide_hub.enrolment import devices
from emotide_hub.release import offers
from emotide_hub.store import schema
from emotide_hub.store.schema import release_chunks
from tests.needs import eventually
from tests.release import bundles
from tests.release.rig import key_of, own, publish, slip_in, statement


def refusal(device, number, model=None):
    reason = device.reach(number, "refused", "probation").reason
    assert device.hear() == (model or own().id)
    assert reason in device.status()["update"]
    return reason


def test_a_statement_that_is_not_this_fleets_own_is_refused_before_a_byte_is_fetched(device):
    hub, key, bundle = device.hub, key_of(device.hub), bundles.head()
    parts, digest = signing.parts_of(bundle), "0" * 64

    def signed(number, signer=key, **changes):
        return signing.sign(statement(hub, bundle, number, **changes), signer)

    flipped = signed(2)
    flipped = msgspec.structs.replace(flipped, body=flipped.body.replace(b'"number":2', b'"number":3'))
    cases = [
        (signed(1, SigningKey.generate()), "which this fleet does not trust"),
        (flipped, "signature does not match"),
        (signed(3, fleet="f" * 16), "signed for fleet ffffffffffffffff"),
        (signing.countersign(b" " * 5000, key), "statement is over 4096 bytes"),
        (signing.sign(signing.Rotation(fleet=hub.fleet, successor=bytes(32)), key), "statement is invalid"),
        (
            signed(6, parts=parts | {"../../identity.json": signing.Part(9, digest)}),
            "part, '../../identity.json'",
        ),
        (signed(7, parts=parts | {"step.onnx": signing.Part(10**12, digest)}), "over 64 MB"),
    ]
    for number, (offered, reason) in enumerate(cases, 1):
        slip_in(hub, number, offered)
        assert reason in refusal(device, number)
        assert not list(device.state.glob("release.part-*"))
        assert device.health().release.highest == (number if number > 5 else 0)


def test_a_flipped_byte_is_refused_and_publishing_again_repairs_it(device):
    hub, weights = device.hub, bundles.head().parts["weights.f32"]
    number = publish(hub, bundles.head(), "all")  # the agent does not look until its next step
    damaged = weights[:100] + bytes([weights[100] ^ 1]) + weights[101:]
    with hub.write() as connection:
        connection.execute(release_chunks.update().filter_by(data=weights).values(data=damaged))
    assert "weights.f32 does not match the signed hash" in refusal(device, number)
    device.take(bundles.head())
    assert device.hear() == bundles.head().id


def test_a_replayed_old_release_is_refused_even_after_a_restart(device, monkeypatch):
    first = device.take(bundles.head(1))
    old = device.agent.link.desired.offer
    device.take(bundles.head(2))
    device.agent.__exit__(None, None, None)

    monkeypatch.setattr(offers, "offer_for", lambda *_: old)
    with device.hub.write() as connection:
        devices.touch(connection, schema.devices.c.id > 0)
    with device.running():
        device.reach(first, "refused")
        assert "not above 2, the highest seen" in refusal(device, first, bundles.head(2).id)


def test_the_release_in_use_is_no_replay_when_the_next_is_halted_unheard(device, monkeypatch):
    first = device.take(bundles.head(1), probation=1)
    device.hear()
    monkeypatch.setattr(offers, "status_of", lambda _: wire.ReleaseStatus())  # the hub has not heard
    second = publish(device.hub, bundles.nan(), "all")
    device.reach(second, "refused")
    eventually(lambda: device.agent.link.desired.offer.number == first)
    assert device.hear() == bundles.head(1).id
    assert [device.standing(number).state for number in (first, second)] == ["running", "refused"]


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (bundles.nan, "fails its test vector"),
        (bundles.wrong, "fails its test vector: its probabilities differ"),
        (bundles.too_new, "this ONNX Runtime cannot load the classify graph"),
        (bundles.greedy, "over 256 MB of memory"),
    ],
)
def test_a_model_that_fails_its_trial_is_refused_and_its_parts_are_deleted(device, make, reason):
    assert reason in refusal(device, publish(device.hub, make(), "all"))
    assert not list(device.state.glob("release.part-*"))


def trials():
    return [
        child
        for child in psutil.Process().children()
        if child.status() != "zombie" and trial.__name__ in child.cmdline()
    ]


def test_tracking_goes_on_while_a_model_hangs_in_its_trial(device, monkeypatch):
    number = publish(device.hub, bundles.hanging(), "all")
    device.reach(number, "checking")
    assert [device.hear() for _ in range(3)] == [own().id] * 3
    assert len(trials()) == 1
    monkeypatch.setattr(probe, "CPU_SECONDS", 1.5)
    assert "did not finish in 1.5 s of processor time" in refusal(device, number)
    assert not trials()


def test_a_refused_release_is_not_tried_again_after_a_restart(device):
    number = publish(device.hub, bundles.nan(), "all")
    reason = refusal(device, number)
    device.agent.__exit__(None, None, None)
    with device.running():
        assert device.agent.core.updates.status.offered == wire.Outcome(number, "refused", reason)
        assert not device.agent.settle()


def test_the_test_vector_allows_for_int8_rounding_and_for_no_real_change():
    expected = np.ones(2000)
    flipped, shifted, broken = expected.copy(), expected + 0.03, expected.copy()
    flipped[:5] += 0.05
    broken[0] += 0.3
    verdicts = [selftest.agrees("features", each, expected, 0.01) for each in (flipped, shifted, broken)]
    assert verdicts == [True, False, False]
    assert not selftest.agrees("features", expected * np.nan, expected, 0.01)
    assert not selftest.agrees("probabilities", flipped, expected, 0.01)

"""docs/releases.md, typed from top to bottom, as one device meets it."""

from emotide.protocol import signing, wire
from emotide_hub.store.hub import Hub
from tests.docs.manual import examples, shell
from tests.fleet import Device
from tests.study.hums import manifest


def test_a_device_is_offered_what_each_example_says(tmp_path):
    refit, widen, go_back, key_off_hub, from_afar = examples("docs/releases.md", "sh")
    manifest(tmp_path, "abcd", 4)
    with Hub.open(tmp_path / "hub") as hub:
        fleet = [Device(hub, f"P{number}").enrol() for number in range(10)]

        def reached():
            return [each for each in fleet if each.hello() and each.desired.offer]

        shell(refit, tmp_path)
        assert (tmp_path / "evaluation/report.html").exists()
        (device,) = reached()
        outcome = wire.Outcome(1, "running", None, 20, 12, 16)
        device.send(health=wire.Health(release=wire.ReleaseStatus(1, 1, outcome)))
        assert "60% -> 80% of 20" in shell(widen, tmp_path) and reached() == fleet

        def offered(script):
            """The key that the device then trusts, and the release that it is offered."""
            shell(script, tmp_path)
            offer = device.hello().desired.offer
            (trusted,) = signing.trust(device.invite.signers, hub.fleet).follow(offer.rotations).signers
            release = signing.verify(offer.release, signing.Release, [trusted], hub.fleet)
            return trusted, release.number, release.rollback

        def public(name):
            return bytes(signing.read_key(tmp_path / name).verify_key)

        assert offered(go_back) == (public("hub/keys/signer.key"), 2, True)
        assert offered(key_off_hub) == (public("first.key"), 4, True)
        assert offered(f"FLEET={hub.fleet}\n{from_afar}") == (public("second.key"), 5, False)

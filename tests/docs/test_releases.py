"""docs/releases.md, typed from top to bottom, as one device meets it."""

from emotide.protocol import signing
from emotide_hub.store.hub import Hub
from tests.docs.manual import examples, shell
from tests.fleet import Device
from tests.release.bundles import head


def test_a_device_is_offered_what_each_example_says(tmp_path):
    roll_out, key_off_hub, from_afar = examples("docs/releases.md", "sh")
    (tmp_path / "new.emotide").write_bytes(head().to_bytes())
    with Hub.open(tmp_path / "hub") as hub:
        device = Device(hub).enrol()

        def offered(script):
            """The key that the device then trusts, and the release that it is offered."""
            shell(script, tmp_path)
            offer = device.hello().desired.offer
            (trusted,) = signing.follow(offer.rotations, device.invite.signers, hub.fleet)
            release = signing.verify(offer.release, signing.Release, [trusted], hub.fleet)
            return trusted, release.number, release.rollback

        def public(name):
            return bytes(signing.read_key(tmp_path / name).verify_key)

        assert offered(roll_out) == (public("hub/keys/signer.key"), 2, True)
        assert offered(key_off_hub) == (public("first.key"), 4, True)
        assert offered(f"FLEET={hub.fleet}\n{from_afar}") == (public("second.key"), 5, False)

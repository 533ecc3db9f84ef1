"""The page's "sh" and "caddyfile" examples run in a browser's journey, in tests/phone/test_serving.py."""

from tests.docs.manual import examples, fill_in, shell


def test_the_invite_example_prints_one_link(tmp_path):
    invite, _ = examples("docs/phone.md", "sh")
    (link,) = shell(fill_in(invite, {"DIR": tmp_path / "hub"}), tmp_path).splitlines()
    assert link.startswith("http://127.0.0.1:8470/app/#emotide1-")

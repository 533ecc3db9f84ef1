"""`emotide hub`, as an operator runs it."""

import io
import signal
import socket

import httpx
import pytest

from emotide.protocol.invite import Invite
from emotide_agent.sync.identity import enrol
from emotide_cli.main import main
from emotide_hub.server import running
from emotide_hub.staff import accounts
from emotide_hub.store import schema
from emotide_hub.store.hub import Hub
from tests.fleet import estimate
from tests.needs import eventually, free_port
from tests.servers import Process
from tests.sync.wearable import linked, stored
from tests.web.site import open_link

PASSWORD = "a long enough password"


@pytest.fixture
def command(tmp_path, capsys, monkeypatch):
    def run(*arguments, data=tmp_path / "hub", status=0):
        monkeypatch.setattr("sys.stdin", io.StringIO(f"{PASSWORD}\r\n"))
        assert main(["hub", *map(str, arguments), "--data", str(data)]) == status
        return capsys.readouterr()

    return run


def test_serve_invite_token_backup_and_restore(command, tmp_path):
    port, broker_port, log = free_port(), free_port(), tmp_path / "log"
    options = ("--data", tmp_path / "hub", "--port", port, "--broker-port", broker_port)
    with Process("emotide_cli", "hub", "serve", *options, log=log) as hub:
        eventually(lambda: "Serving" in log.read_text())
        code, warning = command("invite", "P001")
        assert code.split() == [Invite.parse(code).code] and "this machine only" in warning
        enrol(code, tmp_path / "state")
        with linked(tmp_path / "state") as (outbox, link):
            made = outbox.add(estimate())
            assert link.drain(60)
            (token,) = command("token").out.split()
            api = f"http://127.0.0.1:{port}/api/v1/participants"
            assert httpx.get(api, trust_env=False).status_code == 401
            assert (
                "P001" in httpx.get(api, headers={"Authorization": f"Bearer {token}"}, trust_env=False).text
            )
            command("backup", tmp_path / "hub.zip")
            assert "is serving" in command("restore", tmp_path / "hub.zip", "--replace", status=1).err
            hub.process.send_signal(signal.SIGTERM)
            assert hub.process.wait(60) == 0

    assert command("restore", tmp_path / "hub.zip", "--take-over", data=tmp_path / "again").err == ""
    with Hub.open(tmp_path / "again") as again:
        assert (stored(again), again.config.broker_port) == ([made], broker_port)
    private = [tmp_path / "again", *(tmp_path / "again").glob("keys/*"), tmp_path / "again" / "hub.db"]
    assert not any(path.stat().st_mode & 0o077 for path in private)


def test_init_sets_the_addresses_and_makes_one_administrator(command, tmp_path):
    command("init", "--url", "https://Hub.Example.org/", "--broker", "mqtt://hub:hidden@127.0.0.1:1")
    said = command(
        "init", "--device-broker", "mqtts://shared:login@mqtt.example.org", "--administrator", "second"
    )
    assert (
        said.out
        == "People sign in at https://hub.example.org; devices connect to mqtts://mqtt.example.org:8883\n"
    )
    code, warning = command("invite", "P001")
    assert (Invite.parse(code).broker.username, warning) == ("shared", "")
    assert command("recover", "admin").out.startswith("https://hub.example.org/")
    command("recover", "second", status=1)


def test_the_first_administrator_can_sign_in_with_a_piped_password(command, tmp_path):
    command("init")
    with Hub.open(tmp_path / "hub") as hub:
        assert accounts.authenticate(hub, "admin", PASSWORD, "127.0.0.1")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("init --url http://hub.example.org", "https://HOST"),
        ("init --url https://hub.example.org/path", "https://HOST"),
        ("init --broker localhost", "mqtt://HOST:PORT"),
        ("init --database mysql://x", "postgresql://"),
        (f"init --broker-ca {__file__}", "no certificate authority"),
        ("serve --host 0.0.0.0", "hub init"),
        ("serve --broker-port 70000", "--broker-port"),
        ("invite P001 --study none", "no study"),
        ("backup anywhere.zip", "no hub in"),
        ("recover admin", "no hub in"),
        (f"restore {__file__}", "not a whole backup"),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistake_is_named_and_not_remembered(command, tmp_path, arguments, cause):
    assert cause in command(*arguments.split(maxsplit=2 if "/" in arguments else -1), status=1).err
    assert not (tmp_path / "hub" / "hub.json").exists()


def test_a_port_in_use_is_named(command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        said = command("serve", "--broker-port", free_port(), "--port", taken.getsockname()[1], status=1)
    assert "choose another with --port" in said.err


def test_a_code_in_the_wrong_case_does_not_make_a_second_participant(command):
    command("invite", "P001"), command("invite", "P001")
    assert "P001 exists already" in command("invite", "p001", status=1).err


def test_links_follow_the_pages_to_another_port(command, tmp_path):
    command("init")
    with running(tmp_path / "hub", port=free_port(), broker_port=free_port()) as server:
        link = command("recover", "admin").out.strip()
        assert link.startswith(f"{server.url}/enter#")
        with httpx.Client(trust_env=False) as browser:
            assert open_link(browser, link).headers["location"] == "/account"


def test_a_database_that_fails_midway_is_named(command, tmp_path):
    with Hub.open(tmp_path / "hub") as hub, hub.write() as connection:
        schema.tokens.drop(connection)
    assert "the database failed: no such table" in command("token", status=1).err

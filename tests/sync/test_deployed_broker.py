"""Mosquitto as deploy/ configures it: TLS, a login for each device, and workers that share the load."""

import io
import json
import ssl
import subprocess
from pathlib import Path
from unittest import mock

import httpx
import msgspec
import pytest

from emotide.protocol.broker import Broker, down_topic, up_topic
from emotide.protocol.channel import Channel
from emotide.protocol.invite import Invite
from emotide.protocol.mqtt import Connection
from emotide_agent.sync import identity
from emotide_cli.main import main
from emotide_hub.enrolment import participants
from emotide_hub.server import running
from emotide_hub.staff import sessions
from emotide_hub.sync import ingest
from tests.fleet import estimate, refusals
from tests.needs import eventually, free_port, program
from tests.servers import Mosquitto
from tests.sync.wearable import enrolled, linked, stored
from tests.web.site import open_link, text_of

DEPLOY = Path(__file__).parents[2] / "deploy"


@pytest.fixture(scope="module")
def server(tmp_path_factory, postgres_server):
    folder, secure_port = tmp_path_factory.mktemp("deployed"), free_port()
    program("openssl"), program("mosquitto_ctrl")
    command = ["sh", DEPLOY / "make-broker-secrets.sh", "127.0.0.1", folder / "secrets"]
    password = subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()
    text = (
        (DEPLOY / "mosquitto.conf").read_text().replace("/var/lib/mosquitto/emotide", str(folder / "secrets"))
    )
    text = text.replace("listener 1883 127.0.0.1", "").replace(
        "listener 8883", f"listener {secure_port} 127.0.0.1"
    )
    with Mosquitto(folder, text) as broker:
        addresses = {
            "--database": postgres_server.new_database(),
            "--broker": broker.url.replace("//", f"//hub:{password}@"),
            "--device-broker": f"mqtts://127.0.0.1:{secure_port}",
            "--broker-ca": folder / "secrets" / "authority.crt",
        }
        options = [str(word) for pair in addresses.items() for word in pair]
        with mock.patch("sys.stdin", io.StringIO("a long enough password\n")):
            assert main(["hub", "init", "--data", str(folder / "hub"), *options]) == 0
        with running(folder / "hub", pages=False) as started:
            yield started


def outcome(broker, topic):
    """'ready', or what stood in the way."""
    connection = Connection(broker, [topic], lambda *_: None)
    connection.start()
    try:
        return eventually(
            lambda: (
                "ready"
                if connection.ready.is_set()
                else "not answer" not in connection.problem and connection.problem
            )
        )
    finally:
        connection.close()


def test_a_device_gets_its_own_login_and_the_invites_login_ends(tmp_path, server):
    code = participants.invite(server.hub, "P001").code
    invite, own = Invite.parse(code), identity.enrol(code, tmp_path, timeout=60)
    assert (invite.broker.username, own.broker.username) == (f"invite-{own.device}", own.device)
    assert server.hub.config.for_hub().password not in (invite.broker.password, own.broker.password)
    with linked(tmp_path) as (outbox, link):
        made = outbox.add(estimate())
        assert link.drain(60) and made in stored(server.hub)
    eventually(lambda: "refused the login" in outcome(invite.broker, down_topic(own.device)))
    assert outcome(own.broker, down_topic(own.device)) == "ready"


def test_a_device_can_use_no_topic_but_its_own(tmp_path, server):
    one, two = (
        identity.Identity.load(enrolled(server.hub, tmp_path / name, name)) for name in ("P002", "P003")
    )
    for topic in (down_topic(two.device), up_topic(two.device), "#"):
        assert "does not let this login read" in outcome(one.broker, topic)
    anonymous = msgspec.structs.replace(one.broker, username=None, password=None)
    assert "refused the login" in outcome(anonymous, down_topic(one.device))

    connection = Connection(one.broker, [down_topic(one.device)], lambda *_: None)
    connection.start()
    assert connection.ready.wait(60)
    connection.publish(up_topic(two.device), b"for another")
    connection.publish(up_topic(one.device), bytes([1, 0]) + bytes(99))
    eventually(lambda: refusals(server.hub).get("forged"))
    connection.close()
    assert "malformed" not in refusals(server.hub)


def test_a_broker_whose_certificate_is_not_trusted_gets_no_login(server):
    untrusting = msgspec.structs.replace(server.broker, authority=None)
    assert "CERTIFICATE_VERIFY_FAILED" in outcome(untrusting, "any")


def test_workers_share_the_messages(tmp_path, server, monkeypatch):
    handle, takers = ingest.handle, {}

    def watched(hub, messages):
        for _, payload in messages:
            takers.setdefault(payload, []).append(hub)
        return handle(hub, messages)

    monkeypatch.setattr(ingest, "handle", watched)
    with (
        running(server.hub.data, pages=False) as second,
        linked(enrolled(server.hub, tmp_path, "P004")) as (outbox, link),
    ):
        assert second.worker.connection.ready.wait(60)
        for _ in range(6):
            made = outbox.add(estimate())
            assert link.drain(60) and made in stored(server.hub)
    assert {len(hubs) for hubs in takers.values()} == {1}
    assert {hubs[0] for hubs in takers.values()} == {server.hub, second.hub}


def test_the_hub_gives_itself_its_shared_subscription_where_the_right_to_all_topics_does_not(
    tmp_path, postgres
):
    """As on Mosquitto 2.1, whichever version is installed."""
    logins = tmp_path / "logins.json"
    subprocess.run([program("mosquitto_ctrl"), "dynsec", "init", logins, "hub", "secret"], check=True)
    rules = json.loads(logins.read_text())
    rules["roles"][0]["acls"].remove({"acltype": "subscribePattern", "topic": "#", "allow": True})
    logins.write_text(json.dumps(rules))
    with Mosquitto(
        tmp_path, f"plugin mosquitto_dynamic_security.so\nplugin_opt_config_file {logins}"
    ) as broker:
        address = broker.url.replace("//", "//hub:secret@")
        with (
            running(tmp_path / "hub", broker=address, database=postgres, pages=False) as started,
            linked(enrolled(started.hub, tmp_path / "device")) as (outbox, link),
        ):
            made = outbox.add(estimate())
            assert link.drain(60) and made in stored(started.hub)


def test_a_refused_subscription_is_said_in_the_log_once_and_on_the_pages(tmp_path, server, caplog):
    device = identity.Identity.load(enrolled(server.hub, tmp_path / "device", "P005")).broker
    address = f"mqtt://{device.username}:{device.password}@127.0.0.1:{server.hub.config.for_hub().port}"
    with (
        running(tmp_path / "hub", broker=address) as deaf,
        httpx.Client(base_url=deaf.url, follow_redirects=True, trust_env=False) as browser,
    ):
        eventually(lambda: "no records come in" in caplog.text)
        page = text_of(open_link(browser, sessions.link(deaf.hub)))
    assert "cannot hear its devices" in page and "does not let this login read emotide/up/+" in page
    assert caplog.text.count("does not let this login read") == 1


def test_a_device_is_not_kept_out_by_what_its_clock_makes_of_a_certificate(tmp_path):
    for arguments in (
        "req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out request -subj /CN=localhost",
        "x509 -req -in request -signkey key -days 0 -out expired",
    ):
        subprocess.run(
            [program("openssl"), *arguments.split()], cwd=tmp_path, check=True, capture_output=True
        )
    port, authority = free_port(), ssl.PEM_cert_to_DER_cert((tmp_path / "expired").read_text())
    tls = f"listener {port} 127.0.0.1\ncertfile {tmp_path}/expired\nkeyfile {tmp_path}/key"
    with Mosquitto(tmp_path, f"allow_anonymous true\n{tls}"):
        broker = Broker("localhost", port, tls=True, authority=authority)
        eventually(lambda: "expired" in outcome(broker, "any"))
        with Channel(broker, "device", seal=None) as channel:
            assert channel.connection.ready.wait(60)

"""How a hub hands out the phone app: the link, the runtimes, the relay, and the deployed way to them."""

import io
import os
import re
import subprocess
from pathlib import Path
from unittest import mock

import httpx
import pytest
import zxingcpp
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from emotide.errors import HubError
from emotide.protocol import wire
from emotide.protocol.invite import Invite
from emotide_cli.main import main
from emotide_hub.enrolment import devices, studies
from emotide_hub.phone import runtimes
from emotide_hub.server import running
from emotide_hub.staff import sessions
from emotide_hub.store import schema
from tests import fleet
from tests.docs.manual import examples, fill_in, shell
from tests.needs import eventually, free_port, program
from tests.phone.handset import START, Handset, write_wav
from tests.servers import Mosquitto, listening
from tests.voices import SAMPLE, read
from tests.web.tabs import DESKTOP, ready, save

DEPLOY = Path(__file__).parents[2] / "deploy"
CONNECT = b"\x10\x0d\x00\x04MQTT\x04\x02\x00\x3c\x00\x01a"


def test_invite_prints_a_link_alone_that_a_device_takes_too(tmp_path, capsys):
    assert main(["hub", "invite", "P001", "--data", str(tmp_path), "--phone"]) == 0
    printed = capsys.readouterr()
    assert re.fullmatch(r"http://127\.0\.0\.1:8470/app/#emotide1-\w+\n", printed.out)
    assert "trusted HTTPS" in printed.err
    assert Invite.parse(printed.out).code == printed.out.strip().partition("#")[2]


def test_a_hub_without_the_runtimes_serves_the_rest_and_names_them(tmp_path, monkeypatch, caplog):
    absent = runtimes.Runtime(f"http://127.0.0.1:{free_port()}/absent.tgz", "0" * 64, {})
    monkeypatch.setattr(runtimes, "RUNTIMES", (absent,))
    monkeypatch.delenv("EMOTIDE_CACHE")
    with running(tmp_path) as hub:
        refused = httpx.get(f"{hub.url}/app/")
        assert refused.status_code == 503 and "invite has not been used" in refused.text
        assert httpx.get(f"{hub.url}/sign-in").status_code == 200
    assert absent.url in caplog.text and str(tmp_path / "runtimes") in caplog.text


def test_a_runtime_with_another_hash_is_not_kept(tmp_path, monkeypatch):
    with running(tmp_path / "hub") as hub:
        monkeypatch.setattr(runtimes, "RUNTIMES", (runtimes.Runtime(f"{hub.url}/sign-in", "0" * 64, {}),))
        with pytest.raises(HubError, match="does not match its pinned hash"):
            runtimes.fetch(tmp_path / "runtimes")
    assert not (tmp_path / "runtimes").exists()


def test_the_relay_opens_the_embedded_broker_to_the_app_on_this_machine_alone(tmp_path):
    with running(tmp_path) as hub:
        address = f"ws{hub.url.removeprefix('http')}/app/mqtt"
        with connect(address, origin=hub.url, subprotocols=["mqtt"]) as socket:
            socket.send(CONNECT)
            assert socket.recv(30) == b"\x20\x02\x00\x00"
        for origin, headers in (("https://other.example", {}), (hub.url, {"X-Forwarded-For": "192.0.2.1"})):
            with pytest.raises(InvalidStatus, match="403"):
                connect(address, origin=origin, additional_headers=headers)


def scanned(phone, hub, participant):
    """What a camera reads off the page that invites another device, on a desktop's screen."""
    page = phone.open(hub.config.origin + sessions.link(hub, next=f"/participants/{participant}/manage"))
    page.set_viewport_size(DESKTOP)
    save(ready(page), "Invite another device")
    picture = Image.open(io.BytesIO(page.get_by_alt_text("QR code").screenshot()))
    (code,) = zxingcpp.read_barcodes(picture)
    assert code.text == page.get_by_role("link", name="this link").get_attribute("href")
    page.close()
    return code.text


@pytest.mark.timeout(900)  # three starts of the app
def test_a_phone_syncs_through_caddy_and_mosquitto_with_the_app_on_a_separate_origin(tmp_path):
    pages, hub_port, app_port, secure = (free_port() for _ in range(4))
    secrets, data = tmp_path / "secrets", tmp_path / "hub"
    program("openssl"), program("mosquitto_ctrl")
    password = shell(f"sh {DEPLOY}/make-broker-secrets.sh 127.0.0.1 {secrets}", tmp_path).strip()
    own = {
        "/var/lib/mosquitto/emotide": secrets,
        "listener 1883 127.0.0.1": "",
        "listener 8883": f"listener {secure} 127.0.0.1",
    }
    with Mosquitto(tmp_path, fill_in((DEPLOY / "mosquitto.conf").read_text(), own)) as broker:
        addresses = {
            "--url": f"https://127.0.0.1:{hub_port}",
            "--broker": broker.url.replace("//", f"//hub:{password}@"),
            "--device-broker": f"mqtts://127.0.0.1:{secure}",
            "--broker-ca": secrets / "authority.crt",
        }
        with mock.patch("sys.stdin", io.StringIO("a long enough password\n")):
            options = [str(word) for pair in addresses.items() for word in pair]
            assert main(["hub", "init", "--data", str(data), *options]) == 0
        invite, separate = examples("docs/phone.md", "sh")
        own = {"https://app.example.org": f"https://localhost:{app_port}", "DIR": data}
        shell(fill_in(separate, own | {"/srv/emotide": tmp_path / "site"}), tmp_path)

        # Caddy's own authority stands in for a public one, and is installed nowhere.
        local = (
            "{\n\tadmin off\n\tskip_install_trust\n\tauto_https disable_redirects\n\tdefault_bind 127.0.0.1\n"
        )
        (site,) = examples("docs/phone.md", "caddyfile")
        text = fill_in((DEPLOY / "Caddyfile").read_text(), {"\n{\n": f"\n{local}", ":8470": f":{pages}"})
        text += fill_in(site, {"app.example.org": f"localhost:{app_port}", "/srv/emotide": tmp_path / "site"})
        (tmp_path / "Caddyfile").write_text(text)
        environment = {"EMOTIDE_HOST": f"127.0.0.1:{hub_port}", "HOME": str(tmp_path), "PATH": os.defpath}
        caddy = subprocess.Popen([program("caddy"), "run"], cwd=tmp_path, env=environment)
        try:
            with running(data, port=pages) as hub, sync_playwright() as playwright:
                eventually(lambda: listening(app_port) and list(tmp_path.rglob("localhost.crt")))
                studies.update(hub.hub, 1, wire.Settings(allow_unverified=True, sync_seconds=1))
                link = shell(fill_in(invite, {"DIR": data}), tmp_path).strip()
                assert link.startswith(f"https://localhost:{app_port}/app/#")
                talk, lenient = (
                    write_wav(tmp_path / "talk.wav", read(SAMPLE)),
                    ["--ignore-certificate-errors"],
                )
                with Handset(playwright, tmp_path / "profile", talk, arguments=lenient) as phone:
                    phone.join(link)
                    phone.shows("Listening")
                    eventually(lambda: fleet.rows(hub.hub, schema.estimates))
                    (device,) = fleet.rows(hub.hub, schema.devices)
                    assert f"u'{device.name}'" in broker.log.read_text()  # its own login

                    evict = {"origin": f"https://localhost:{app_port}", "storageTypes": "indexeddb"}
                    phone.page.goto("about:blank")
                    phone.context.new_cdp_session(phone.page).send("Storage.clearDataForOrigin", evict)
                    phone.page.goto(link.partition("#")[0])
                    expect(phone.page.locator("#starting")).to_contain_text(
                        "has deleted this app", timeout=1000 * START
                    )
                    phone.page.close()
                    phone.join(scanned(phone, hub.hub, "P001"))
                    successor = eventually(
                        lambda: devices.health(fleet.rows(hub.hub, schema.devices, schema.devices.c.id)[-1])
                    )
                    assert "deleted an earlier enrolment" in successor.problem
        finally:
            caddy.kill()
            caddy.wait()

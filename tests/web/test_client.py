import http.server
import os
import subprocess
import sys
import threading
from datetime import UTC, date, datetime

import pytest

from emotide.client import Client
from emotide.errors import HubError, InputError
from emotide_cli.main import main
from emotide_hub import server
from emotide_hub.staff import tokens
from tests.fleet import CLASSES, Device
from tests.needs import free_port
from tests.web.lives import enrol
from tests.web.site import Clock


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with server.running(tmp_path_factory.mktemp("hub"), now=Clock()) as running:
        enrol(running.hub, "P001", [0.1] * 3, per_day=900)
        enrol(running.hub, "Pü 2", [0.1], per_day=10)
        Device(running.hub, "P003")
        yield running.url, tokens.create(running.hub, "test")


def test_the_client_streams_rows_and_frames(served):
    with Client(served[0] + "/", served[1] + "\n") as client:
        assert [row["participant"] for row in client.participants()] == ["P001", "Pü 2", "P003"]
        rows = list(client.rows(participant="P001"))
        assert len({row["id"] for row in rows}) == len(rows) > 2_000
        last_day = [row for row in rows if row["start"] >= "2026-02-15"]
        for since in (date(2026, 2, 15), datetime(2026, 2, 15, tzinfo=UTC)):
            assert list(client.rows(participant="P001", since=since)) == last_day
        frame = client.frame(participant="P001")
        assert list(frame["id"]) == [row["id"] for row in rows] and str(frame["start"].dt.tz) == "UTC"
        assert frame[list(CLASSES)].sum(axis=1).round(6).eq(1).all()
        assert list(client.frame("reports", participant="P003").columns[:2]) == ["start", "label"]


def test_the_command_writes_utf8_on_any_console(served):
    command = [sys.executable, "-m", "emotide_cli", "timeline", "Pü 2", "--hub", served[0]]
    environment = os.environ | {"EMOTIDE_TOKEN": served[1], "PYTHONIOENCODING": "ascii"}
    written = subprocess.run(command, env=environment, capture_output=True, check=True).stdout.decode()
    with Client(*served) as client:
        assert written == "".join(client.export(participant="Pü 2")) and ",Pü 2," in written


def test_failures_name_their_cause(served, monkeypatch, capsys):
    url, token = served
    for hub, secret, cause in (
        (url, "", "set EMOTIDE_TOKEN"),
        (url, "wrong", "missing, wrong or revoked"),
        (url, "é", "characters that no token has"),
        (url.removeprefix("http://"), token, "must start with https://"),
        (f"http://127.0.0.1:{free_port()}", token, "out of reach"),
        (f"{url}/participants", token, "does not answer as a hub does"),
    ):
        monkeypatch.setenv("EMOTIDE_TOKEN", secret)
        assert main(["timeline", "P001", "--hub", hub]) == 1
        printed = capsys.readouterr()
        assert cause in printed.err and not printed.out
    with pytest.raises(InputError, match="cannot be used"):
        Client("http://127.0.0.1:port", token)


def test_an_answer_that_breaks_off_is_an_error_and_not_a_short_table():
    class Breaking(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            head = (
                b"HTTP/1.1 200 OK\r\nContent-Type: application/x-ndjson\r\nTransfer-Encoding: chunked\r\n\r\n"
            )
            self.wfile.write(head + b"3\r\n{}\n\r\n")

    with http.server.HTTPServer(("127.0.0.1", 0), Breaking) as broken:
        threading.Thread(target=broken.handle_request, daemon=True).start()
        with (
            Client(f"http://127.0.0.1:{broken.server_port}", "token") as client,
            pytest.raises(HubError, match="incomplete"),
        ):
            list(client.rows(participant="P001"))

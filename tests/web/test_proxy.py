"""Caddy as deploy/ configures it, though without TLS."""

import subprocess
from pathlib import Path

import httpx

from emotide_hub.staff import sessions
from tests.needs import eventually, free_port, program
from tests.servers import listening


def test_a_link_has_no_secret_in_its_path_or_query(site):
    assert httpx.URL(sessions.link(site.hub)).raw_path == b"/enter"


def test_caddy_logs_that_the_hub_is_down_and_nothing_of_the_request(tmp_path):
    port, log = free_port(), tmp_path / "log"
    text = (Path(__file__).parents[2] / "deploy/Caddyfile").read_text().replace("8470", str(free_port()))
    text = text.replace("\tlog {", "admin off\nlog {").replace(
        "reverse_proxy", "bind 127.0.0.1\nreverse_proxy"
    )
    (tmp_path / "Caddyfile").write_text(text)
    variables = {"HOME": tmp_path, "EMOTIDE_HOST": (url := f"http://127.0.0.1:{port}")}
    with (
        log.open("w") as stream,
        subprocess.Popen([program("caddy"), "run"], cwd=tmp_path, env=variables, stderr=stream) as caddy,
    ):
        try:
            eventually(lambda: listening(port))
            answer = httpx.get(f"{url}/participants/Pxyz", headers={"Referer": "/Pxyz"}, trust_env=False)
            assert answer.status_code == 502
            eventually(lambda: "connection refused" in log.read_text())
        finally:
            caddy.terminate()
    assert "Pxyz" not in log.read_text()

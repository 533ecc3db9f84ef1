import csv
import io
import os
import re
import signal
import subprocess
import sys

import httpx
import psutil
import pytest

from tests.needs import eventually
from tests.virtual_microphone import VirtualMicrophone
from tests.voices import OTHER_VOICE, read
from tests.web.site import open_link

DEMO = [sys.executable, "-m", "emotide_cli", "demo"]


def test_once_prints_the_hubs_timeline_alone():
    done = subprocess.run([*DEMO, "--once"], capture_output=True, text=True, check=True)
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert [(row["participant"], row["simulated"]) for row in rows] == [("demo", "true")] * 6
    assert "synthetic" in done.stderr


def test_a_broken_input_is_named(tmp_path):
    done = subprocess.run([*DEMO, "--input", tmp_path / "missing.wav"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert "missing.wav" in done.stderr


@pytest.mark.parametrize("listening", [False, True], ids=["sample", "microphone"])
def test_the_link_shows_a_live_timeline_and_ctrl_c_leaves_nothing(listening, tmp_path):
    keyboard, terminal = os.openpty()
    with VirtualMicrophone() as microphone:
        environment = os.environ | microphone.environment | {"TMPDIR": str(tmp_path)}
        options = {"stdin": terminal, "stdout": subprocess.PIPE, "text": True, "start_new_session": True}
        with subprocess.Popen(DEMO, env=environment, **options) as demo:
            try:
                os.write(keyboard, b"y\n" if listening else b"n\n")
                link = re.search(r"http://\S+", demo.stdout.readline())[0]
                with httpx.Client(follow_redirects=True, trust_env=False) as browser:
                    page = open_link(browser, link)
                    assert (page.status_code, page.url.path) == (200, "/participants/demo")

                    def timeline():
                        if listening:
                            microphone.play(read(OTHER_VOICE)[:70_000])
                        return browser.get(
                            page.url.join("/api/v1/estimates?participant=demo&format=json")
                        ).json()["rows"]

                    assert eventually(timeline)[0].get("simulated", False) != listening
                children = psutil.Process(demo.pid).children(recursive=True)
                os.killpg(demo.pid, signal.SIGINT)
                assert demo.wait(30) == 0
            finally:
                demo.kill()
    os.close(keyboard)
    os.close(terminal)
    assert psutil.wait_procs(children, 10)[1] == []
    assert list(tmp_path.glob("emotide-*")) == []

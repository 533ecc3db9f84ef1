"""Chromium as a wearer's phone, with a recording for its microphone. For the tests and the benchmark."""

import sqlite3
import wave
from contextlib import ExitStack, closing, suppress

import numpy as np
import psutil
from playwright.sync_api import expect

from emotide.audio import RATE
from emotide.protocol import wire
from emotide_hub import server
from emotide_hub.enrolment import devices
from emotide_hub.store import schema
from tests import fleet
from tests.browser import QUIET
from tests.needs import eventually, free_port, program

START = 240  # seconds that a start may take on a busy machine
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
# Lets a test reach the microphone's track and context, and the page's visibility.
PROBES = """
const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (wanted) => {
  const stream = await open(wanted);
  [window.track] = stream.getTracks();
  return stream;
};
const source = AudioContext.prototype.createMediaStreamSource;
AudioContext.prototype.createMediaStreamSource = function (stream) {
  window.audio = this;
  return (window.source = source.call(this, stream));
};
window.hide = (hidden, ago = 0) => {
  const { now } = Date;
  Date.now = () => now() - 1000 * ago;
  Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
  Date.now = now;
};
"""
# In one step: the page takes no tap just after it has changed, and it may change at any time.
TAP = "(button) => !(button.disabled || document.body.matches('.settling')) && (button.click(), true)"
READ = """async (pattern) => (await (await import("./storage.js")).read())
  .filter(([name]) => name.match(pattern)).map(([name, , data]) => [name, data.toHex()])"""


def write_wav(path, samples, noise=3e-4):
    """With a little noise, as no real microphone gives exact zeros."""
    noisy = samples + np.random.default_rng(0).normal(0, noise, len(samples))
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((np.clip(noisy, -1, 1) * 32767).astype("<i2").tobytes())
    return path


class Study(ExitStack):
    """A hub that can go away and come back."""

    def __init__(self, data):
        super().__init__()
        self.data, self.port = data, free_port()

    def start(self):
        running = self.enter_context(server.running(self.data, port=self.port))
        self.hub, self.url = running.hub, running.url

    def rows(self, table):
        return fleet.rows(self.hub, getattr(schema, table), getattr(schema, table).c.start)

    def health(self):
        return devices.health(fleet.rows(self.hub, schema.devices, schema.devices.c.id)[0]) or wire.Health()

    def hears_of(self, state, reason):
        return eventually(
            lambda: [r for r in self.rows("coverage") if (r.state, r.reason) == (state, reason)]
        )


class Handset:
    """Its profile lasts from one `open` to the next. Each opening of the microphone starts the recording."""

    def __init__(self, playwright, profile, recording, *, loop=True, arguments=(), **options):
        self._playwright, self._profile, self._options = playwright, profile, PHONE | options
        sound = f"--use-file-for-fake-audio-capture={recording}{'' if loop else '%noloop'}"
        self._arguments = [*QUIET, "--use-fake-device-for-media-stream", sound, *arguments]
        self.context, self.errors, self.requests, self.scripts = None, [], [], [PROBES]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.context:
            self.context.close()

    def open(self, url):
        if self.context is None:
            self.context = self._playwright.chromium.launch_persistent_context(
                self._profile,
                executable_path=program("chromium"),
                args=self._arguments,
                permissions=["microphone"],
                **self._options,
            )
            self.context.set_default_timeout(1000 * START)
            self.context.add_init_script("".join(self.scripts))
            self.context.on("request", lambda request: self.requests.append(request))
        page = self.page = self.context.new_page()
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(url)
        return page

    def join(self, link):
        page = self.open(link)
        self.tap("Continue")
        self.tap("I agree")
        return page

    def tap(self, name):
        button = self.page.get_by_role("button", name=name).first
        button.wait_for()
        eventually(lambda: button.evaluate(TAP))

    def shows(self, status, seconds=60):
        expect(self.page.locator("#status")).to_have_text(status, timeout=1000 * seconds)

    def state(self):
        return self.page.evaluate("hosted('state')")

    def processes(self):
        """Of this browser alone."""
        own = f"--user-data-dir={self._profile}"
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if own in (line := " ".join(child.cmdline())) and "--type=" not in line:
                    return [child, *child.children(recursive=True)]
        return []

    def kill_tab(self):
        """As a phone does: with no warning."""
        for process in self.processes():
            with suppress(psutil.Error):
                if "--type=renderer" in " ".join(process.cmdline()):
                    process.kill()
        self.page.close()

    def stored(self, pattern=""):
        """The agent's files whose names match, as the browser's database has them."""
        files = {}
        for name, data in self.page.evaluate(READ, pattern):
            files[name] = files.get(name, b"") + bytes.fromhex(data)
        return files

    def outbox(self):
        """The stored records' bytes, by id."""
        copy = self._profile.with_name("outbox.db")
        copy.write_bytes(self.stored("outbox.db$")["outbox.db"])
        with closing(sqlite3.connect(copy)) as database:
            rows = database.execute("SELECT run, number, body FROM records").fetchall()
        return {wire.record_id(run, number): body for run, number, body in rows}

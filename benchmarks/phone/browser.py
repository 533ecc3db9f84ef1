"""A browser as a wearer's phone, by WebDriver.

The tests' Playwright would add to the figures: it has the tab keep every download and message for it.
"""

import base64
import os
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import numpy as np
import psutil
from selenium import webdriver

from emotide.audio import RATE
from emotide.protocol import wire
from tests.browser import QUIET
from tests.needs import eventually, program
from tests.phone.handset import READ, START, TAP, write_wav
from tests.virtual_microphone import VirtualMicrophone

# Finds the agent's worker, and lets the microphone's blocks be copied to `heard` or, with `deaf`, dropped.
PROBE = """() => {
  const post = Worker.prototype.postMessage;
  Worker.prototype.postMessage = function (message, ...rest) {
    const { onmessage } = this;
    const own = ({ kind, id }) => kind === "reply" && !id; // the page did not ask for it
    if (!window.send) this.onmessage = (event) => own(event.data) || onmessage(event);
    window.send = (...values) => post.call(this, ...values);
    if (message.method !== "listen" || !(window.deaf || window.heard)) return send(message, ...rest);
    const { port1, port2 } = new MessageChannel();
    message.values[0].onmessage = ({ data }) => {
      window.heard?.push(data.samples);
      window.deaf || port1.postMessage(data);
    };
    send({ ...message, values: [port2] }, [port2]);
  };
}"""
LOAD = """(encoded, at, length) => {
  if (!at) window.sound = new Int16Array(length);
  sound.set(new Int16Array(Uint8Array.fromBase64(encoded).buffer), at);
}"""
# The loaded sound, round and round. A queue of more than ten blocks would count as the app's memory.
PLAY = """async (from, length) => {
  for (let at = 0; at < length; at += 16000) {
    const samples = new Float32Array(Math.min(16000, length - at));
    for (let n = 0; n < samples.length; n++) samples[n] = sound[(from + at + n) % sound.length] / 32768;
    send({ method: "sound", values: [{ samples, stamp: Infinity }] }, [samples.buffer]);
    if (at % 160000 === 0) await hosted("state");
  }
  await hosted("state");
}"""
BUTTON = """(name) => [...document.querySelectorAll("button")]
  .filter((button) => button.checkVisibility() && button.textContent.includes(name))
  .slice(0, 1).some(TAP)""".replace("TAP", TAP)


@contextmanager
def chromium(folder, sound):
    """Each opening of the microphone starts the sound."""
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for argument in (
        *QUIET,
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        *("--headless", "--window-size=390,844", f"--user-data-dir={folder / 'profile'}"),
        *("--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"),
        f"--use-file-for-fake-audio-capture={write_wav(folder / 'day.wav', sound, noise=0)}",
    ):
        options.add_argument(argument)
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as driver:
        yield driver


@contextmanager
def _playing(sound):
    """Gives the environment in which a program's microphone hears the sound's talk, over and over."""
    done = threading.Event()

    def play():
        while not done.is_set():
            microphone.play(sound[: 24 * RATE])

    with VirtualMicrophone() as microphone, ThreadPoolExecutor(1) as player:
        player.submit(play)
        try:
            yield os.environ | microphone.environment
        finally:
            done.set()


@contextmanager
def firefox(folder, sound):
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr")
    options.add_argument("-headless")
    options.set_preference("media.navigator.permission.disabled", True)
    with _playing(sound) as environment:
        service = webdriver.FirefoxService(program("geckodriver"), env=environment)
        with webdriver.Firefox(options, service) as driver:
            yield driver


@contextmanager
def webkit(folder, sound):
    """Needs a display, as xvfb-run gives."""
    with _playing(sound) as environment:
        environment["JSC_useSharedArrayBuffer"] = "1"  # Safari has it; the GTK build leaves it off
        service = webdriver.WebKitGTKService(program("WebKitWebDriver"), env=environment)
        with webdriver.WebKitGTK(webdriver.WebKitGTKOptions(), service) as driver:
            yield driver


BROWSERS = {each.__name__: each for each in (chromium, firefox, webkit)}


class Phone:
    def __init__(self, driver, folder):
        self.driver, self._folder, self._blank = driver, folder, driver.current_window_handle
        driver.set_script_timeout(START)

    def run(self, function, *values):
        return self.driver.execute_script(f"return ({function})(...arguments)", *values)

    def open(self, url):
        self.driver.switch_to.window(self._blank)
        self.driver.switch_to.new_window("tab")
        self.driver.get(url)
        self.run(PROBE)

    def tap(self, name):
        eventually(lambda: self.run(BUTTON, name), START)

    def act(self, action, **details):
        self.run("(request) => hosted('act', request)", {"action": action, **details})

    def state(self):
        return self.run("() => hosted('state')")

    def started(self):
        eventually(lambda: self.run("() => document.getElementById('starting').hidden"), START)

    def listening(self):
        self.started()
        eventually(lambda: (state := self.state())["fault"] is state["hold"] is None)

    def reopen_microphone(self, **probes):
        """The recording starts again. `probes` are PROBE's."""
        self.act("pause")
        self.run("(probes) => { Object.assign(window, probes) }", probes)
        self.act("resume")

    def load(self, samples):
        whole = (samples * 32768).clip(-32768, 32767).astype("<i2")
        for at in range(0, len(whole), 20 * RATE):
            self.run(LOAD, base64.b64encode(whole[at : at + 20 * RATE]).decode(), at, len(whole))

    def play(self, start, length):
        """So many of the loaded samples, as fast as the agent takes them."""
        self.run(PLAY, start, length)

    def feed(self, samples):
        self.load(samples)
        self.play(0, len(samples))

    def heard(self):
        blocks = self.run("() => heard.splice(0).map((block) => new Uint8Array(block.buffer).toBase64())")
        return np.frombuffer(b"".join(map(base64.b64decode, blocks)), "<f4")

    def stored(self, name):
        return b"".join(bytes.fromhex(data) for _, data in self.run(READ, f"^{name}$"))

    def outbox(self):
        (copy := self._folder / "outbox.db").write_bytes(self.stored("outbox.db"))
        with closing(sqlite3.connect(copy)) as database:
            rows = database.execute("SELECT run, number, body FROM records").fetchall()
        return {wire.record_id(run, number): body for run, number, body in rows}

    def processes(self):
        return psutil.Process(self.driver.service.process.pid).children(recursive=True)

    def tab(self):
        """The process that holds all the app's threads, which is the largest."""
        sizes = {}
        for process in self.processes():
            with suppress(psutil.Error):
                if any(word in " ".join(process.cmdline()) for word in ("=renderer", " tab", "WebProcess")):
                    sizes[process] = process.memory_info().rss
        return max(sizes, key=sizes.get)

    def kill_tab(self):
        self.tab().kill()
        with suppress(Exception):  # the driver finds it crashed
            self.driver.close()

"""The phone app in Chromium: its download, starts, agreement with Linux, CPU, memory, and kills of the tab.

python -m benchmarks.phone [--hours 8] [--kills 100] [--seconds 200]     (0 leaves that part out)
"""

import argparse
import base64
import json
import random
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from unittest import mock

import numpy as np
from playwright.sync_api import sync_playwright

import emotide
from benchmarks import day
from emotide import decode
from emotide.audio import RATE
from emotide.protocol import wire
from emotide.protocol.envelope import decode_body
from emotide_hub.enrolment import participants, studies
from emotide_hub.web import phone as served
from tests.needs import eventually
from tests.phone.handset import Handset, Study, write_wav

# Keeps the microphone's sound from the agent, so that FEED's can take its place.
DEAFEN = """const post = Worker.prototype.postMessage;
Worker.prototype.postMessage = function (message, ...rest) {
  if (!(localStorage.fed && message.method === "listen")) post.call(this, message, ...rest);
};"""
FEED = """async (encoded) => {
  const whole = new Int16Array(Uint8Array.fromBase64(encoded).buffer);
  for (let at = 0; at < whole.length; at += 16000) {
    const samples = Float32Array.from(whole.subarray(at, at + 16000), (value) => value / 32768);
    agent.postMessage({ id: 0, method: "sound", values: [{ samples, stamp: Infinity }] }, [samples.buffer]);
  }
  await hosted("state");
}"""
COMPILED = "caches.match('own.zip').then(Boolean)"
missed = []


def report(name, figure, goal=None, met=True):
    print(f"{name}: {figure}" + (f" (goal: {goal}{'' if met else ', MISSED'})" if goal else ""), flush=True)
    missed.extend([] if met else [name])


def cpu(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def tab(phone):
    """The process that holds all the app's threads."""
    renderers = [process for process in phone.processes() if "--type=renderer" in " ".join(process.cmdline())]
    return max(renderers, key=lambda process: process.memory_info().rss)


def listening(phone):
    phone.shows("Listening")
    eventually(lambda: phone.state()["fault"] is None)


def records(phone, folder):
    """By id, from the browser's own storage."""
    (folder / "outbox.db").write_bytes(phone.stored("outbox.db$")["outbox.db"])
    with closing(sqlite3.connect(folder / "outbox.db")) as database:
        rows = database.execute("SELECT run, number, body FROM records").fetchall()
    return {wire.record_id(run, number): decode_body(body) for run, number, body in rows}


def feed(phone, samples):
    phone.page.evaluate(FEED, base64.b64encode((samples * 32768).clip(-32768, 32767).astype("<i2")).decode())


def compare(name, rows, samples):
    tracker = emotide.Tracker(emotide.load_model())
    linux = [*tracker.feed(samples, RATE), *tracker.flush()]
    pairs = list(zip(rows, linux, strict=False))
    shift = max(abs(row.end - row.start - (own.end - own.start)) for row, own in pairs)
    apart = max(
        abs(json.loads(row.probabilities)[c] - p) for row, own in pairs for c, p in own.probabilities.items()
    )
    figure = (
        f"{len(rows)} turns to {len(linux)}, lengths within {shift:.2f} s, probabilities within {apart:.4f}"
    )
    report(name, figure, "the same turns, and 0.02", len(rows) == len(linux) and apart <= 0.02)


def first_load(phone, study):
    with mock.patch.object(served, "Response", wraps=served.Response) as responses:
        phone.join(participants.invite(study.hub, "P001").link)
        listening(phone)
    size = sum(len(call.args[0]) for call in responses.call_args_list) / 1e6
    report("First load", f"{size:.1f} MB", "40", size < 40)


def live(phone, study, samples, seconds):
    app, browser = [tab(phone)], phone.processes()
    phone.page.evaluate("hide(true)")
    time.sleep(day.SPELL / RATE - 10)  # the first spell, in which the browser also compiles
    compare("Through the microphone", study.drained(phone), samples[: day.SPELL])
    start, before = time.monotonic(), (cpu(app), cpu(browser))
    time.sleep(seconds)
    own, whole = (
        100 * (cpu(p) - b) / (time.monotonic() - start) for p, b in zip((app, browser), before, strict=True)
    )
    report("CPU of the tab", f"{own:.2f}% of a core", "2", own < 2)
    report("  times four (worked out: Chromium slows no worker)", f"{4 * own:.1f}%", "10", 4 * own < 10)
    report("  of the whole browser, with its simulated microphone", f"{whole:.2f}%")


def starts(phone, study):
    walls, spent = [], []
    for _ in range(3):
        phone.page.close()
        start = time.monotonic()
        phone.open(f"{study.url}/app/").wait_for_function("() => window.track")
        walls.append(time.monotonic() - start)
        spent.append(cpu([tab(phone)]))
    wall = statistics.median(walls)
    report("A later start", f"{wall:.1f} s, with {statistics.median(spent):.1f} s of CPU", "5", wall < 5)


def fed(phone, study, samples, hours):
    phone.page.evaluate("localStorage.fed = 1")
    phone.page.close()
    phone.open(f"{study.url}/app/").wait_for_function("() => window.track")
    earlier = {row.id for row in study.drained(phone)}
    feed(phone, samples[: day.SPELL])
    compare(
        "The same samples", [r for r in study.drained(phone) if r.id not in earlier], samples[: day.SPELL]
    )
    process, sizes = tab(phone), []
    for spell in day.spells(round(hours * 3600 * RATE / day.SPELL)):
        feed(phone, spell)
        sizes.append(process.memory_full_info().pss / 1e6)
    quarters = [statistics.median(part) for part in np.array_split(sizes, 4)]
    figure = f"{', '.join(f'{size:.0f}' for size in quarters)} MB by quarter, {max(sizes):.0f} at most"
    report(
        f"Memory over {hours:g} h",
        figure,
        "350, and flat",
        max(sizes) < 350 and quarters[3] < 1.05 * quarters[1],
    )
    phone.page.evaluate("localStorage.fed = ''")


def kills(phone, study, folder, count):
    draw, stored, online = random.Random(0), {}, True
    for _ in range(count):
        if draw.random() < 0.3:
            (study.close if online else study.start)()
            online = not online
        stored |= records(phone, folder)
        time.sleep(draw.random())
        phone.kill_tab()
        phone.open(f"{study.url}/app/").wait_for_function("() => window.track")
        time.sleep(draw.uniform(0, 8))
    if not online:
        study.start()
    estimates, spans = study.drained(phone), study.rows("coverage")
    wanted = {name for name, body in stored.items() if isinstance(body, wire.Estimate | wire.Coverage)}
    lost = len(wanted - {row.id for row in (*estimates, *spans)})
    # A record that came again under another id would lie on its twin.
    doubled = sum(
        b.start - a.start < 0.002 and b.end - a.end < 0.002
        for rows in (estimates, spans)
        for a, b in pairwise(rows)
    )
    report(
        f"{count} kills",
        f"{lost} of {len(wanted)} records lost, {doubled} doubled",
        "none",
        not lost + doubled,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=8, help="of audio, fed as fast as the app takes it")
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seconds", type=int, default=200, help="of live sound, over which CPU is measured")
    arguments = parser.parse_args()
    print(f"On {day.MATERIAL}")
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder = Path(name)
        (spell,) = day.spells(1)
        talk = write_wav(folder / "day.wav", np.roll(spell, 2 * RATE))
        samples = decode.read(talk)
        with Study(folder / "hub") as study, Handset(playwright, folder / "profile", talk) as phone:
            study.start()
            studies.update(study.hub, 1, wire.Settings(allow_unverified=True))
            first_load(phone, study)
            phone.context.add_init_script(DEAFEN)  # not after a kill, which takes the blank tab too
            if arguments.seconds:
                live(phone, study, samples, arguments.seconds)
            eventually(lambda: phone.page.evaluate(COMPILED), 300)
            starts(phone, study)
            if arguments.kills:
                studies.update(study.hub, 1, wire.Settings(allow_unverified=True, sync_seconds=1))
                kills(phone, study, folder, arguments.kills)
            if arguments.hours:
                studies.update(study.hub, 1, wire.Settings(allow_unverified=True))
                fed(phone, study, samples, arguments.hours)
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())

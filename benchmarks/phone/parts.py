"""The measurements. Each finds the app listening after voice set-up, and leaves it so."""

import itertools
import json
import random
import statistics
import time

import numpy as np

import emotide
from benchmarks import day
from emotide.audio import RATE
from emotide.protocol import wire
from emotide.protocol.envelope import decode_body
from emotide_hub.enrolment import studies
from tests.needs import eventually
from tests.phone.handset import START
from tests.release import bundles
from tests.release.rig import publish

missed = []


def report(name, figure, goal=None, met=True):
    print(f"{name}: {figure}" + (f" (goal: {goal}{'' if met else ', MISSED'})" if goal else ""), flush=True)
    missed.extend([] if met else [name])


def talk():
    """The wearer's."""
    return np.concatenate(day.speech()[:3])


def spells(count):
    """A waking day in which all speech is the wearer's, which costs the most. As 16 bits hold it."""
    rng, own = np.random.default_rng(0), talk()
    for spell in day.spells(count):
        length = day.SPELL // 5
        spell[:length] = np.resize(np.roll(own, rng.integers(len(own))), length) + spell[-length:]
        yield (np.roll(spell, 2 * RATE).clip(-1, 0.999) * 32768).round() / np.float32(32768)


def seconds(*processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def estimates(phone, study):
    """Once the phone has sent all that it holds."""
    phone.act("resume")  # any command starts a sync
    eventually(lambda: not phone.state()["unsent"], START)
    return study.rows("estimates")


def restart(phone, study, **probes):
    phone.driver.close()
    phone.open(f"{study.url}/app/")
    phone.started()
    if probes:
        phone.reopen_microphone(**probes)


def _turns(state, sound):
    """Their seconds and probabilities, by the SDK on this computer."""
    tracker = emotide.Tracker.restore(emotide.load_model(), state)
    blocks = np.array_split(sound, 2 * len(sound) // RATE)  # as the agent's microphone gives them
    found = [each for block in blocks for each in tracker.feed(block, RATE)] + tracker.flush()
    return [(each.end - each.start, each.probabilities) for each in found]


def _compare(name, turns, others, *, judged=True):
    pairs = list(zip(turns, others, strict=False))
    shift = max(abs(one - other) for (one, _), (other, _) in pairs)
    apart = [max(abs(one[c] - other[c]) for c in one) for (_, one), (_, other) in pairs]
    figure = f"{len(turns)} turns to {len(others)}, lengths within {shift:.2f} s, "
    figure += f"probabilities within {max(apart):.4f} (median {statistics.median(apart):.4f})"
    met = len(turns) == len(others) and max(apart) <= 0.02
    report(name, figure, *(("the same turns, and 0.02", met) if judged else ()))


def _since(phone, study, earlier):
    """The phone's turns after those estimates, as `_turns` gives them."""
    phone.act("pause")  # which settles the turns that wait
    known = {row.id for row in earlier}
    new = [row for row in estimates(phone, study) if row.id not in known]
    new.sort(key=lambda row: int(row.id.rpartition("-")[2]))
    return [(row.end - row.start, json.loads(row.probabilities)) for row in new]


def _afresh(phone, study):
    """Gives the estimates so far, with a tab that has heard nothing: earlier talk sways whose a turn is."""
    phone.act("pause")
    restart(phone, study, deaf=True)
    return estimates(phone, study)


def samples(phone, study, arguments):
    sound, earlier = np.concatenate(list(spells(6))), _afresh(phone, study)
    phone.feed(sound)
    _compare("The same samples", _since(phone, study, earlier), _turns(phone.stored("tracker.bin"), sound))
    phone.reopen_microphone(deaf=False)


def microphone(phone, study, arguments):
    state, played, earlier = phone.stored("tracker.bin"), next(spells(1))[: 30 * RATE], _afresh(phone, study)
    phone.reopen_microphone(deaf=False, heard=[])
    eventually(lambda: phone.run("() => heard.length") >= 30, START)
    live, own = _since(phone, study, earlier), _turns(state, played)
    _compare("Through the microphone", live, own)
    _compare("  against Linux on the samples that it gave", live, _turns(state, phone.heard()[: 30 * RATE]))
    _compare("  Linux against itself, begun 10 ms later", _turns(state, played[160:]), own, judged=False)
    phone.reopen_microphone(heard=None)


def journey(phone, study, arguments):
    """For the browsers that the tests do not run."""
    studies.update(study.hub, 1, wire.Settings(sync_seconds=1))
    eventually(lambda: study.rows("estimates"), START)
    phone.act("answer", label="sadness")
    eventually(lambda: study.health().taught["sadness"])
    report("Speech through the microphone, and a round", f"passed; the hub is told: {study.health().problem}")
    release = bundles.reweighted(
        lambda weights: weights + 0.001, base=bundles.shipped("default"), name="next"
    )
    publish(study.hub, release, "P001")
    eventually(lambda: study.health().model == release.id, START)
    report("A release", "passed")
    study.close()
    restart(phone, study)
    phone.listening()
    study.start()
    study.hears_of("off", "the tab was closed")
    report("A start with no hub, and the sync after it", "passed")


def cpu(phone, study, arguments):
    phone.run("() => Object.defineProperty(document, 'hidden', { value: true }) && 0")  # in a pocket
    phone.reopen_microphone(deaf=True)
    phone.feed(np.concatenate(list(spells(3))))  # until the browser has compiled what runs often
    phone.reopen_microphone(deaf=False)
    time.sleep(10)
    tab, browser = phone.tab(), phone.processes()
    start, before = time.monotonic(), (seconds(tab), seconds(*browser))
    time.sleep(arguments.seconds)
    spent = seconds(tab) - before[0], seconds(*browser) - before[1]
    own, whole = (100 * each / (time.monotonic() - start) for each in spent)
    report("CPU of the tab", f"{own:.2f}% of a core", "2", own < 2)
    report("  times four (worked out: Chromium slows no worker)", f"{4 * own:.1f}%", "10", 4 * own < 10)
    report("  of the whole browser, with its simulated microphone", f"{whole:.2f}%")
    restart(phone, study)


def starts(phone, study, arguments):
    walls, spent = [], []
    for _ in range(5):
        restart(phone, study)
        opened = "() => performance.getEntriesByName('listening')[0]?.startTime"
        walls.append(eventually(lambda: phone.run(opened)) / 1000)  # noqa: B023
        spent.append(seconds(phone.tab()))
    wall = statistics.median(walls)
    report("A later start", f"{wall:.1f} s, with {statistics.median(spent):.1f} s of CPU", "5", wall < 5)


def memory(phone, study, arguments):
    restart(phone, study, deaf=True)
    tab, sizes = phone.tab(), []
    before = seconds(tab)
    phone.load(np.concatenate(list(spells(3))))  # its 10 MB count too
    for spell in range(round(arguments.hours * 3600 * RATE / day.SPELL)):
        phone.play(spell * (day.SPELL + 1_001), day.SPELL)  # so that the turns are never cut alike
        sizes.append(tab.memory_full_info().pss / 1e6)
    quarters = [statistics.median(part) for part in np.array_split(sizes, 4)]
    figure = f"{', '.join(f'{size:.0f}' for size in quarters)} MB by quarter, {max(sizes):.0f} at most"
    flat = quarters[3] < 1.05 * quarters[1]
    report(f"Memory over {arguments.hours:g} h", figure, "350, and flat", max(sizes) < 350 and flat)
    report("  CPU, with no microphone", f"{(seconds(tab) - before) / arguments.hours / 36:.2f}% of that time")
    restart(phone, study)


def kills(phone, study, arguments):
    studies.update(study.hub, 1, wire.Settings(sync_seconds=1))
    draw, stored, online, own = random.Random(0), {}, True, talk()
    for _ in range(arguments.kills):
        if draw.random() < 0.3:
            (study.close if online else study.start)()
            online = not online
        # Speech is still being worked on, stored and sent when the kill comes.
        at = draw.randrange(len(own) - 12 * RATE)
        phone.feed(np.pad(own[at : at + 6 * RATE], (0, RATE)))
        phone.run("() => { hosted('act', { action: 'answer', label: 'neutral' }) }")
        stored |= phone.outbox()
        time.sleep(draw.random() ** 2)
        phone.kill_tab()
        phone.open(f"{study.url}/app/")
        phone.started()
    if not online:
        study.start()
    phone.act("pause")
    stored |= phone.outbox()
    tables = [estimates(phone, study), study.rows("coverage"), study.rows("reports")]
    bodies = {name: decode_body(body) for name, body in stored.items()}
    undone = {body.target for body in bodies.values() if isinstance(body, wire.Tombstone)}
    kinds = wire.Estimate | wire.Coverage | wire.SelfReport
    wanted = {name for name, body in bodies.items() if isinstance(body, kinds)} - undone
    lost = len(wanted - {row.id for rows in tables for row in rows})
    # A record that came again under another id would lie on its twin.
    doubled = sum(
        a.start == b.start and a.end == b.end for rows in tables[:2] for a, b in itertools.pairwise(rows)
    )
    figure = f"{lost} of {len(wanted)} records lost, {doubled} doubled"
    report(f"{arguments.kills} kills", figure, "none", not lost + doubled)
    studies.update(study.hub, 1, wire.Settings())


PARTS = {each.__name__: each for each in (starts, samples, microphone, cpu, memory, kills, journey)}

"""A broker, a hub and an agent in one process, on a folder that is deleted afterwards."""

import signal
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from emotide.client import Client
from emotide.errors import HubError
from emotide.model import Model
from emotide.prompts import PromptSettings
from emotide.protocol import wire
from emotide_agent import lifecycle
from emotide_agent.agent import Agent
from emotide_agent.audio.microphone import Microphone
from emotide_agent.audio.recording import Recording
from emotide_agent.controls import Controls
from emotide_agent.source import Source
from emotide_agent.system.clock import SystemClock
from emotide_agent.ui.page import Page
from emotide_agent.ui.terminal import Terminal
from emotide_hub import server
from emotide_hub.enrolment import participants, studies
from emotide_hub.staff import sessions, tokens

SAMPLE = Path(__file__).with_name("sample.opus")
STUDY = PARTICIPANT = "demo"
PHONE = "demo-phone"  # a participant
# Quick enough to watch. A study's own defaults ask far less, and wait for voice set-up.
SETTINGS = wire.Settings(
    allow_unverified=True,
    sync_seconds=2,
    prompts=PromptSettings(per_day=720, gap_minutes=1, quiet_from=0, quiet_until=0, lull_seconds=3),
)


def run(recording: Path | None, model: Model | None, *, once: bool) -> None:
    clock = SystemClock()
    source = _source(recording, clock.monotonic, once=once)
    simulated = recording is None and not isinstance(source, Microphone)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with (
            tempfile.TemporaryDirectory(prefix="emotide-") as folder,
            server.running(Path(folder, "hub")) as hub,
        ):
            state = Path(folder, "agent")
            studies.create(hub.hub, STUDY, SETTINGS)
            lifecycle.enrol(
                participants.invite(hub.hub, PARTICIPANT, study=STUDY, simulated=simulated).code, state
            )
            lifecycle.accept_consent(state)
            with Agent(state, source, clock=clock, model=model) as agent:
                (_print_timeline if once else _serve)(agent, hub)
    except KeyboardInterrupt:
        if once:
            raise
        _say("Stopped. The demo's data is deleted.")


def _print_timeline(agent: Agent, running: server.Running) -> None:
    agent.run()
    if not agent.link.drain(120):
        raise HubError(f"the hub did not acknowledge the estimates: {agent.link.problem}")
    with Client(running.url, tokens.create(running.hub, "demo")) as client:
        sys.stdout.buffer.writelines(text.encode() for text in client.export(participant=PARTICIPANT))


def _serve(agent: Agent, running: server.Running) -> None:
    controls = Controls(agent)
    with Page(controls) as page:
        timeline = running.url + sessions.link(
            running.hub, next=f"/participants/{PARTICIPANT}?days=1&unverified=true"
        )
        print(f"The live timeline:  {timeline}")
        print(f"The wearer's page:  {page.link}")
        link = participants.invite(running.hub, PHONE, study=STUDY).link
        print(f"The phone app:      {link}")
        print("                    (for a browser on this machine; a real phone needs trusted HTTPS)")
        print(f"To push a model:    emotide release publish BUNDLE --data {running.hub.data} --to all")
        print("Ctrl-C stops the demo and deletes its data.", flush=True)
        if _interactive():
            Terminal(controls, sys.stdin, sys.stdout)
        agent.run()
        agent.link.drain(0)
        _say("The recording has ended. The timeline stays up.")
        while True:
            agent.settle()
            time.sleep(1)


def _source(recording: Path | None, now: Callable[[], float], *, once: bool) -> Source:
    if recording:
        return Recording(recording, now, live=not once)
    if not once and _interactive() and _has_microphone():
        answer = input("Listen to the microphone? No sound is stored or leaves this machine. [y/N] ")
        if answer.strip().lower() in ("y", "yes"):
            return Microphone(now)
    _say("Playing the built-in sample. Its voice is synthetic (Piper), so it has no real emotion.")
    return Recording(SAMPLE, now, live=not once, repeat=not once)


def _has_microphone() -> bool:
    try:
        import sounddevice
    except OSError:
        _say("PortAudio is not installed, so there is no microphone.")
        return False
    return any(device["max_input_channels"] for device in sounddevice.query_devices())


def _interactive() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)

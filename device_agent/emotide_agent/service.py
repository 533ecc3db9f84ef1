"""The agent as a process: on a live microphone with all its faces, or on one recording."""

import logging
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

from emotide.errors import InputError
from emotide.model import Model
from emotide_agent import memory, watchdog
from emotide_agent.agent import Agent
from emotide_agent.buttons import Buttons
from emotide_agent.clock import SystemClock
from emotide_agent.controls import Controls
from emotide_agent.microphone import Microphone
from emotide_agent.page import Page
from emotide_agent.permission import EXPLANATIONS
from emotide_agent.terminal import Terminal

log = logging.getLogger(__name__)


def listen(state: Path, model: Model | None, device: str | None, pins: dict[str, int]) -> None:
    _forbid_core_dumps()
    clock = SystemClock()
    with ExitStack() as stack:
        agent = stack.enter_context(
            Agent(state, Microphone(clock.monotonic, device), clock=clock, model=model)
        )
        controls = Controls(agent)
        page = stack.enter_context(Page(controls))
        if pins:
            stack.enter_context(Buttons(controls, pins))
        if sys.stdin and sys.stdin.isatty():
            print(f"The wearer's page: {page.link}")
            if sys.platform != "win32":  # or, started with &, it would be stopped as it reads
                signal.signal(signal.SIGTTIN, signal.SIG_IGN)
            Terminal(controls, sys.stdin, sys.stdout)
        else:  # a log is no place for the link's secret
            print(f"Running. For the wearer's page: emotide agent status --state {state}", flush=True)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: agent.stop())
        agent.chores += [memory.give_back, lambda: watchdog.notify("WATCHDOG=1")]
        watchdog.notify("READY=1")
        agent.run()
        watchdog.notify("STOPPING=1")
        if agent.view.hold == "erased":
            print(f"Stopped: {EXPLANATIONS['erased']}.")
        else:
            agent.link.drain(2)


def upload(state: Path, recording: Path, model: Model | None) -> None:
    """Returns once the hub has acknowledged every record."""
    from emotide_agent.recording import Recording  # loads the decoder, which a live agent must not

    _forbid_core_dumps()
    clock = SystemClock()
    with Agent(state, Recording(recording, clock.monotonic), clock=clock, model=model) as agent:
        agent.link.drain(2)  # the study may have stopped the device, or changed its settings
        agent.updates.settle()
        agent.run()
        hold = agent.view.hold
        while not agent.link.drain(10) and hold is None:
            log.warning(
                "%d records wait for the hub: %s", agent.outbox.unsent, agent.link.problem or "uploading"
            )
        while agent.updates.settle():
            agent.link.drain(10)
        if hold != "erased" and agent.link.desired.order == "erase":
            agent.run()
            hold = "erased"
        agent.publish()
    if hold is not None:
        hint = " (enrol again with --accept-consent, or use the wearer's page)" if hold == "consent" else ""
        raise InputError(f"{recording} was not taken: {EXPLANATIONS[hold]}{hint}")


def _forbid_core_dumps() -> None:
    """One would put the last seconds of audio on the disk."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

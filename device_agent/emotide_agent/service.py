"""The agent as a process: on a live microphone, with all its faces."""

import signal
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from emotide.io import memory
from emotide.language import _
from emotide.model import Model
from emotide_agent.agent import Agent
from emotide_agent.audio.microphone import Microphone
from emotide_agent.controls import Controls
from emotide_agent.core.permission import EXPLANATIONS
from emotide_agent.system import watchdog
from emotide_agent.system.clock import SystemClock
from emotide_agent.ui.buttons import Buttons
from emotide_agent.ui.page import Page
from emotide_agent.ui.terminal import Terminal


def listen(state: Path, model: Model | None, device: str | None, pins: dict[str, int]) -> None:
    forbid_core_dumps()
    clock = SystemClock()
    with ExitStack() as stack:
        microphone = Microphone(clock.monotonic, device)
        agent = stack.enter_context(Agent(state, microphone, clock=clock, model=model))
        microphone.daytime = partial(daytime, agent)
        controls = Controls(agent)
        page = stack.enter_context(Page(controls))
        if pins:
            stack.enter_context(Buttons(controls, pins))
        if sys.stdin and sys.stdin.isatty():
            print(agent.view.catalogue.say(_("The wearer's page: {link}", link=page.link)))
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
            print(agent.view.catalogue.say(_("Stopped: {reason}.", reason=EXPLANATIONS["erased"])))
        else:
            agent.link.drain(2)


def daytime(agent: Agent) -> bool:
    """Whether it is outside the study's quiet hours, where the wearer is."""
    with agent.turn() as core:
        prompts, hour = core.settings.prompts, core.time.local(core.time.now()).hour
    return (hour - prompts.quiet_until) % 24 * 3600 < prompts.waking_seconds


def forbid_core_dumps() -> None:
    """One would put the last seconds of audio on the disk."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

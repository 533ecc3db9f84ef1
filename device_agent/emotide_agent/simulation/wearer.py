"""A simulated wearer, who lives out the plan in front of a real agent and answers its prompts."""

from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np

from emotide.audio import RATE
from emotide.errors import InputError
from emotide.model import Model
from emotide_agent import lifecycle
from emotide_agent.agent import Agent
from emotide_agent.controls import Controls
from emotide_agent.core import voice
from emotide_agent.core.permission import EXPLANATIONS
from emotide_agent.core.questionnaires import Open
from emotide_agent.simulation import life
from emotide_agent.simulation.cast import QUIET_PLACES, Clip, Places, Role
from emotide_agent.simulation.clock import FastClock
from emotide_agent.source import Gap, Sound

DAY = 86_400


class ManualSource:
    """A source that gives whatever it was last handed."""

    live = True
    next: Sound | Gap

    def read(self) -> Sound | Gap:
        return self.next

    def rest(self) -> Gap:
        return Gap(self.next.start, self.next.end, None)

    def close(self) -> None:
        pass


class SimulatedWearer:
    """`clock` starts at a local midnight. The agent stays offline until `upload`."""

    def __init__(
        self, state: Path, role: Role, places: Places, model: Model, clock: FastClock, seed: int
    ) -> None:
        self.role, self.clock = role, clock
        self._places, self._source = places, ManualSource()
        # Apart, so that the same seed gives the same life whichever prompts are put.
        self._fate, self._temper, self._candour = np.random.default_rng(seed).spawn(3)
        self._said: deque[tuple[float, Clip]] = deque(maxlen=100)  # each ends at this time of the stream
        self._seen: str | None = None
        self._called: str | None = None
        self._felt: deque[bool] = deque([False], maxlen=150)  # whether each of the latest utterances was sad
        lifecycle.accept_consent(state, clock)
        self.agent = Agent(
            state, self._source, clock=clock, model=model, seed=seed, durable=False, online=False
        )
        self._controls = Controls(self.agent)

    def __enter__(self) -> Self:
        self.agent.__enter__()
        return self

    def __exit__(self, *details: Any) -> None:
        self.agent.__exit__(*details)

    def live_day(
        self,
        number: int,
        habits: life.Habits,
        *,
        until: float = DAY,
        after_prompt: Callable[[], None] = lambda: None,
    ) -> None:
        """Day `number`, counted from 0, up to `until` seconds after its midnight."""
        self._habits, self._after_prompt = habits, after_prompt
        for event in life.day(self.role, habits, number, self._fate):
            if event.hour * life.HOUR > until - life.HOUR / 2:
                break
            moment = number * DAY + event.hour * life.HOUR
            if isinstance(event, life.Break) and event.kind == "wake":
                self.clock.seconds = max(self.clock.seconds, moment)
                if self.agent.view.measures_notice:
                    self._controls.acknowledge_measures()
                self._set_up_voice()
                if self.agent.view.settings.cohort and not self.agent.view.hold:
                    self._controls.contribute()
            elif moment < self.clock.seconds - life.HOUR / 10:
                continue  # it happened while the microphone was unplugged
            self._wait(moment - self.clock.seconds)
            if isinstance(event, life.Chat):
                for clip, place in event.lines:
                    self._say(clip, place)
                for seconds in (self.agent.view.settings.prompts.lull_seconds + 1, 30, 30):
                    self._wait(seconds)
            elif event.kind == "pause":
                self._controls.pause()
            elif event.kind == "unplug":
                self._wait(life.HOUR / 3, "unplugged")

    def upload(self, timeout: float) -> bool:
        self.agent.core.coverage.close()
        self.clock.catch_up()
        with self.agent.link as link:
            return link.drain(timeout)

    def _set_up_voice(self) -> None:
        if self.agent.view.hold != "voice":
            return
        self._controls.start_voice()
        ordinary = self.role.lived["neutral"]
        for turn in range(voice.ORDINARY):
            if self.agent.view.task is not None:
                self._say(ordinary[turn % len(ordinary)], turn // len(ordinary) % QUIET_PLACES)
        if (hold := self.agent.view.hold) is not None:
            raise InputError(f"speaker {self.role.speaker} cannot be simulated: {EXPLANATIONS[hold]}")

    def _say(self, clip: Clip, place: int) -> None:
        samples = self._places.render(clip, place)
        self.clock.seconds += len(samples) / RATE
        self._step(Sound(samples, RATE, self.clock.seconds))
        self._said.append((self.agent.tracker.position, clip))
        if clip not in self.role.partners:
            self._felt.append(clip.label == "sadness")
        self._wait(0.5)

    def _wait(self, seconds: float, fault: str | None = None) -> None:
        while seconds > 0:
            start, length = self.clock.seconds, min(seconds, 900)
            self.clock.seconds, seconds = start + length, seconds - length
            self._step(Gap(start, self.clock.seconds, fault))
            if self.agent.view.question not in (None, self._seen):
                self._seen = self.agent.view.question
                self._respond()
                self._after_prompt()
            if (view := self.agent.view).call not in (None, self._called, self._seen):
                self._called = view.call
                for form in view.agenda.open:
                    self._fill_in(form)

    def _fill_in(self, form: Open) -> None:
        """The sadder the latest speech was, the higher the scores."""
        if self._candour.random() < self._habits.skipped:
            return  # until the reminder, if that is still to come
        choices = []
        for question in form.instrument.questions:
            ranked = np.argsort([option.score or 0 for option in question.options], kind="stable")
            level = np.clip(self._candour.normal(0.15 + 2 * np.mean(self._felt), 0.15), 0, 1)
            choices.append(int(ranked[round(level * (len(ranked) - 1))]))
        self._controls.answer_form(form.key, form.version, choices)

    def _step(self, heard: Sound | Gap) -> None:
        self._source.next = heard
        self.agent.step()

    def _respond(self) -> None:
        prompt, habits = self.agent.core.reports.policy.prompt, self._habits
        assert prompt is not None
        clip = next(clip for end, clip in self._said if end > prompt.estimate.start + 0.01)
        mood, slip, pick = self._temper.random(3)
        if mood < habits.skipped / 2:
            return  # missed, so it expires
        if mood < habits.skipped:
            self._controls.skip()
        elif clip in self.role.partners:
            self._controls.not_me()
        else:
            others = [name for name in self.role.lived if name != clip.label]
            self._controls.answer(others[int(pick * len(others))] if slip < habits.wrong else clip.label)

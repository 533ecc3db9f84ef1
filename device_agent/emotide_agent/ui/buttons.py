"""A wearable's buttons, and the light and buzzer that cue a prompt."""

import logging
import threading
import time
from functools import partial
from typing import Any, Self

from emotide.errors import InputError
from emotide_agent.controls import Controls
from emotide_agent.core.view import View

log = logging.getLogger(__name__)

ACTIONS, CUES = ("skip", "undo", "pause"), ("led", "buzzer")
LONG_PRESS = 2.0  # seconds


def parse_pins(text: str) -> dict[str, int]:
    """From 'anger=5, pause=16, led=17' to GPIO numbers by role."""
    pins: dict[str, int] = {}
    for part in filter(str.strip, text.split(",")):
        role, _, number = (side.strip() for side in part.rpartition("="))
        if not role or not number.isdecimal():
            raise InputError(f"{part.strip()!r} should be a role and a GPIO number, such as pause=16")
        if role in pins or int(number) in pins.values():
            raise InputError(f"{part.strip()!r} repeats a role or a pin")
        pins[role] = int(number)
    return pins


class Buttons:
    """Each button joins its pin to ground, and acts as it is let go."""

    def __init__(self, controls: Controls, pins: dict[str, int]) -> None:
        self._controls, self._pins = controls, pins
        self._devices: dict[str, Any] = {}
        self._pressed: dict[str, float] = {}
        self._cueing = threading.Lock()

    def __enter__(self) -> Self:
        try:
            import gpiozero
        except ModuleNotFoundError:
            raise InputError("buttons need the [pi] extra: pip install '.[pi]'") from None
        agent = self._controls.agent
        roles = (*agent.view.settings.classes, *ACTIONS, *CUES)
        try:
            for role, pin in self._pins.items():
                if role not in roles:
                    # The study may have dropped a class, which must not stop a device in the field.
                    log.warning("pin %d does nothing: %r is not one of %s", pin, role, ", ".join(roles))
                if role in CUES:
                    self._devices[role] = gpiozero.DigitalOutputDevice(pin)
                else:
                    # Not gpiozero.Button, which wakes a thread ten times a second to look for long presses.
                    button = gpiozero.DigitalInputDevice(pin, pull_up=True, bounce_time=0.03)
                    button.when_activated = partial(self._press, role)
                    button.when_deactivated = partial(self._release, role)
                    self._devices[role] = button
        except Exception as error:  # gpiozero passes on each pin library's own errors, such as "GPIO busy"
            self.__exit__()
            raise InputError(
                f"cannot use GPIO {pin} for {role}: {error}. If another program or an overlay has it, "
                "choose another pin; I2S takes 18 to 21"
            ) from None
        with agent.turn():
            self._call: str | None = None
            self._show(agent.view)
            agent.watchers.append(self._show)
        return self

    def __exit__(self, *_: object) -> None:
        with self._controls.agent.turn():
            if self._show in self._controls.agent.watchers:
                self._controls.agent.watchers.remove(self._show)
        for device in self._devices.values():
            device.close()

    def _press(self, role: str) -> None:
        self._pressed[role] = time.monotonic()

    def _release(self, role: str) -> None:
        if (pressed := self._pressed.pop(role, None)) is None:
            return
        controls, long = self._controls, time.monotonic() - pressed >= LONG_PRESS
        try:
            if role == "pause" and long:
                controls.pause(None)
            elif role == "pause":
                controls.resume() if controls.agent.view.hold == "paused" else controls.pause()
            elif role == "skip":
                controls.not_me() if long else controls.skip()
            elif role == "undo":
                controls.undo()
            else:
                controls.answer(role)
        except InputError as error:
            log.warning("the %s button did nothing: %s", role, error)
            self._beep(0.6, 1)
        else:
            self._beep(0.05, 1)

    def _beep(self, seconds: float, times: int) -> None:
        if "buzzer" in self._devices:
            with self._cueing:
                self._devices["buzzer"].blink(seconds, seconds, times)

    def _show(self, view: View) -> None:
        before, self._call = self._call, view.call
        if view.call not in (None, before):
            self._beep(0.15, 3)
        if (led := self._devices.get("led")) is None:
            return
        if view.question is not None:
            led.blink(0.25, 0.25)
        elif view.hold == "paused":
            led.on()
        elif (
            view.hold in ("consent", "voice") or view.health.outdated or view.fault not in (None, "starting")
        ):
            led.blink(0.05, 3)
        else:
            led.off()

import pytest
from gpiozero import Device as Board
from gpiozero.pins.mock import MockFactory, MockPin

from emotide.errors import InputError
from emotide_agent.ui.buttons import Buttons


class Busy(MockPin):
    """As lgpio refuses a pin that the kernel has: with an error that is not gpiozero's."""

    def __init__(self, factory, info):
        if info.name == "GPIO19":
            raise Exception("GPIO busy")
        super().__init__(factory, info)


def test_a_busy_pin_is_named_and_the_others_are_let_go(enrolled, monkeypatch):
    monkeypatch.setattr(Board, "pin_factory", MockFactory(pin_class=Busy))
    with enrolled().running() as device:
        with pytest.raises(InputError, match="cannot use GPIO 19 for skip: GPIO busy"):
            Buttons(device.controls, {"pause": 16, "skip": 19}).__enter__()
        with Buttons(device.controls, {"pause": 16}):
            assert Board.pin_factory.pin(16).pull == "up"

"""Run the agent. Only this action loads a model."""

import argparse

from emotide.errors import InputError
from emotide.model import load_model
from emotide_agent import service
from emotide_agent.ui.buttons import parse_pins


def run(arguments: argparse.Namespace) -> None:
    model = load_model(arguments.model) if arguments.model else None
    if arguments.input:
        from emotide_agent.upload import upload  # loads the decoder, which a live agent must not

        service.forbid_core_dumps()
        upload(arguments.state, arguments.input, model, arguments.start)
    elif arguments.start:
        raise InputError("--start dates a recording, and needs --input")
    else:
        service.listen(arguments.state, model, arguments.microphone, parse_pins(arguments.pins))

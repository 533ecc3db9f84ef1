"""Run the agent. Only this action loads a model."""

import argparse

from emotide.model import load_model
from emotide_agent import service
from emotide_agent.buttons import parse_pins


def run(arguments: argparse.Namespace) -> None:
    model = load_model(arguments.model) if arguments.model else None
    if arguments.input:
        service.upload(arguments.state, arguments.input, model)
    else:
        service.listen(arguments.state, model, arguments.microphone, parse_pins(arguments.pins))

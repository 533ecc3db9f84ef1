import functools

import pytest

from emotide_hub import server
from tests.agent.rig import Device
from tests.agent.screen import phone  # noqa: F401
from tests.browser import browser  # noqa: F401


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    with server.running(tmp_path_factory.mktemp("hub"), pages=False) as running:
        yield running


@pytest.fixture
def enrolled(served, tmp_path):
    """Makes a device; its arguments are the study's settings."""
    return functools.partial(Device, served.hub, tmp_path / "state")

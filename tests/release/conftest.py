import pytest

from emotide_agent.core import updates
from emotide_hub import server
from emotide_hub.sync import housekeeping
from tests.release.rig import Device
from tests.servers import Mosquitto, database, hub, postgres, postgres_server  # noqa: F401


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    with Mosquitto(tmp_path_factory.mktemp("mosquitto")) as running:
        yield running


@pytest.fixture
def serving(broker, tmp_path, monkeypatch):
    """A new hub on Mosquitto."""
    monkeypatch.setattr(housekeeping, "PERIOD", 0.05)
    monkeypatch.setattr(updates, "FIRST_PAUSE", 0.05)
    with server.running(tmp_path / "hub", broker=broker.url, pages=False) as running:
        yield running.hub


@pytest.fixture
def device(serving, tmp_path):
    """Its agent is running."""
    with Device(serving, tmp_path / "state").running() as running:
        yield running

import pytest

from emotide_hub.store.hub import Hub
from tests.browser import browser  # noqa: F401
from tests.servers import database, hub, postgres, postgres_server  # noqa: F401
from tests.web.site import Clock, Site


@pytest.fixture
def site(tmp_path):
    """On SQLite alone, for what does not depend on the database."""
    with Hub.open(tmp_path / "hub", now=Clock()) as opened:
        yield Site(opened)


@pytest.fixture
def any_site(hub):  # noqa: F811
    hub.now = Clock()
    return Site(hub)

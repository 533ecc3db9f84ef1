import pytest

from tests.study import hums


@pytest.fixture(scope="session")
def hummed(tmp_path_factory):
    return lambda speakers, clips: hums.manifest(tmp_path_factory.mktemp("corpus"), speakers, clips)

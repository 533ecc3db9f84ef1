import pytest
import torch


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """The tests already share out the cores, and torch's threads would spin on them."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)

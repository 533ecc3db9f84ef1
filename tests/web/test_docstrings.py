import doctest

import pytest

from emotide_hub import days, wording


@pytest.mark.parametrize("module", [days, wording])
def test_the_examples_in_docstrings_hold(module):
    results = doctest.testmod(module)
    assert (results.failed, results.attempted > 0) == (0, True)

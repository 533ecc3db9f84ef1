import csv

import pytest

from tests.docs.manual import examples, fill_in, shell
from tests.needs import corpus

CURVES, FILLING, COMPARING = examples("docs/simulation.md", "sh")


@pytest.fixture
def folder(tmp_path):
    corpus("esc10"), corpus("nemo")
    (tmp_path / "data").symlink_to(corpus("ravdess").parent)
    return tmp_path


def points(folder):
    with (folder / "curves/curves.csv").open() as stream:
        return list(csv.DictReader(stream))


def test_a_short_life_gives_a_curve(folder):
    shell(fill_in(CURVES, {"--days 14": "--days 1 --wearers 1 --utterances 20"}), folder)
    assert {point["policy"] for point in points(folder)} == {"default"}
    assert (folder / "curves/curves.png").exists()


def test_wearers_fill_a_hub(folder):
    shell(fill_in(FILLING, {"--days 42 --wearers 5": "--days 1 --wearers 1 --utterances 20"}), folder)
    assert "SIM001" in shell("emotide release status --data hub", folder)


def test_the_comparison_lives_a_life_under_each_policy(folder):
    smaller = {"--days 5 --utterances 100 --wearers 29": "--days 1 --utterances 40 --wearers 1"}
    assert "Prompts for the same UAR" in shell(fill_in(COMPARING, smaller), folder)
    assert {point["policy"] for point in points(folder)} == {"default", "active", "random"}

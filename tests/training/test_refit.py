"""emotide refit, on made-up clips."""

import itertools

import pytest

import emotide
from emotide.population import heldout
from emotide_cli.main import main
from tests.study import hums


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return hums.manifest(tmp_path_factory.mktemp("hums"), "abcd", 2)


@pytest.fixture
def refit(corpus, tmp_path, monkeypatch):
    """Runs it on the corpus, with each row's label as `relabel` gives it."""
    monkeypatch.setattr(heldout, "TURNS", 8)

    def run(relabel, *options, model="default"):
        head, *rows = (line.rsplit(",", 1) for line in corpus.read_text().splitlines())
        lines = [",".join(head), *(f"{rest},{relabel(label)}" for rest, label in rows)]
        (source := corpus.with_name("relabelled.csv")).write_text("\n".join(lines))
        return main(["refit", model, f"--source={source}", f"--out={tmp_path / 'new.emotide'}", *options])

    return run


def test_a_corpus_gives_a_better_model_in_the_same_space_with_its_own_class(refit, tmp_path, capsys):
    assert refit(lambda label: label.replace("happiness", "Tired")) == 0
    new, old = emotide.load_model(tmp_path / "new.emotide"), emotide.load_model()
    new.check()
    assert (new.space, new.classes) == (old.space, (*old.classes, "tired"))
    assert new.manifest.scores["gain_0_reports"] > 20
    assert "4 speakers of relabelled.csv" in capsys.readouterr().out


def test_a_model_from_meaningless_labels_is_written_only_by_force(refit, tmp_path, capsys):
    labels = itertools.cycle(["anger", "neutral"])

    def relabel(_):
        return next(labels)

    assert refit(relabel) == 1 and not (tmp_path / "new.emotide").exists()
    assert "nothing was written" in capsys.readouterr().err
    assert refit(relabel, "--force") == 0 and (tmp_path / "new.emotide").exists()


def test_a_model_or_a_corpus_that_cannot_serve_is_refused(refit, capsys):
    assert refit(str, model="is09") == refit(lambda _: "neutral") == 1
    errors = capsys.readouterr().err
    assert "cannot be refitted" in errors and "two or more classes" in errors

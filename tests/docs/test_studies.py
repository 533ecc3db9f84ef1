"""docs/studies.md, on made-up corpora in each maker's layout."""

import csv
import itertools
import re

import pytest

from emotide_training.study import settings
from emotide_training.study.methods import GROUPS
from tests.docs.manual import examples, shell, text
from tests.study.hums import PITCHES, hum, manifest

PAGE = "docs/studies.md"
FIRST, LICENSED = examples(PAGE, "sh")
BRIEF = "--shots=2 --repeats=1 --protocol=pooled,wearer" + "".join(
    f" --set={change}"
    for change in ("adda.source_epochs=5", "adda.adversarial_steps=2", "svm.trials=2", "svm.samples=12")
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studies")
    manifest(folder, ["P101", "P102"], 4)
    iemocap, msp = [], []
    for label, sex, take in itertools.product(PITCHES, "FM", range(4)):
        code, number = label[:3], len(msp)
        names = {
            "CREMA-D": f"{1000 + ord(sex)}_AA{'ABCD'[take]}_{code.upper()}_XX",
            "IEMOCAP_full_release": f"Ses01F_impro01_{sex}{number:03}",
            "MSP-IMPROV": f"MSP-IMPROV-S01A-{sex}01-S-FM{number:02}",
        }
        for corpus, name in names.items():
            hum(folder / corpus / f"{name}.wav", label, name)
        iemocap.append(f"[0.0 - 0.6]\t{names['IEMOCAP_full_release']}\t{code}\t[2, 2, 2]")
        msp.append(f"{names['MSP-IMPROV']}.avi; {label[0].upper()}; A:3.0;")
    (labels := folder / "IEMOCAP_full_release/Session1/dialog/EmoEvaluation").mkdir(parents=True)
    (labels / "Ses01F_impro01.txt").write_text("\n".join(iemocap))
    (folder / "MSP-IMPROV/Evalution.txt").write_text("\n".join(msp))
    return folder


def run(example, folder, options=""):
    shell(f'emotide() {{ command emotide "$@" --jobs=1 {options}; }}\n{example}', folder)


def results(out):
    return list(csv.DictReader((out / "results.csv").read_text("utf-8").splitlines()))


def test_the_first_example_writes_what_the_page_lists(folder):
    run(FIRST, folder)
    rows = results(folder / "study")
    assert list(rows[0])[:3] == ["method", "shots", "uar"]
    assert [(row["method"], row["shots"], row["repeats"]) for row in rows if float(row["uar"]) > 90] == [
        (method, shots, "10") for method in ("mel-s-aspf", "fnn-finetune") for shots in "13"
    ]
    listed = re.findall(r"^\| `(\w+\.\w+|trials)/?` \|", text(PAGE).partition("\n## ")[0], re.MULTILINE)
    assert sorted(path.name for path in (folder / "study").iterdir()) == sorted(listed)


def test_a_licence_holder_runs_every_method_of_both_papers(folder):
    run(LICENSED, folder, BRIEF)
    for paper, methods in GROUPS.items():
        rows = results(folder / paper)
        assert {row["method"] for row in rows} == set(methods)
        assert [row for row in rows if float(row["uar"]) < 80] == []
    assert next(row["samples"] for row in rows if row["method"] == "svm-all") == "12.0"
    assert [row["protocol"] for row in results(folder / "feng") if row["method"] == "mel"] == [
        "pooled",
        "wearer",
    ]
    feng, abdelwahab = ((folder / paper / "report.html").read_text("utf-8") for paper in GROUPS)
    # For each protocol: the curves, five embeddings and the likelihoods.
    assert re.findall(r'(?:src|href)="(.{5})', feng + abdelwahab) == ["data:"] * 14
    assert [page.count('class="confusion"') for page in (feng, abdelwahab)] == [2 + 2 * 5, 6]


def test_the_settings_that_it_lists_are_the_defaults():
    listed = re.findall(r"`(\w+\.\w+=[\w.-]+)`", text(PAGE).partition("## Settings")[2].partition("\n## ")[0])
    assert settings.parse(listed) == settings.MethodSettings()
    assert len(listed) == len(settings.flatten(settings.MethodSettings()))

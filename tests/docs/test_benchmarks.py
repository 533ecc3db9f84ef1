import importlib

import pytest

from tests.docs.manual import PAGES, ROOT, examples, shell, text


def test_one_benchmark_runs_by_name(clone):
    (line,) = examples("docs/benchmarks.md", "sh")
    assert "round ms" in shell(line, clone, EMOTIDE_CORPORA="")


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("benchmarks/[!_]*.py")))
def test_each_benchmark_imports_and_the_docs_give_its_command(name):
    importlib.import_module(f"benchmarks.{name}")
    if '"__main__"' in text(f"benchmarks/{name}.py"):
        assert any(f"python -m benchmarks.{name}" in text(page) for page in PAGES)

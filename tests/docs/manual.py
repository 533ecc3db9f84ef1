"""The examples in the docs, and a shell that runs them as a reader would."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def text(page):
    return (ROOT / page).read_text("utf-8")


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text(page), re.MULTILINE | re.DOTALL)


def fill_in(example, values):
    """Put `values` where a reader puts their own. Each blank must occur, so none outlives its example."""
    for blank, value in values.items():
        assert blank in example, f"{blank!r} is not in the example"
        example = example.replace(blank, str(value))
    return example


def environment(**variables):
    """This installation's `emotide` and `python` come first."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return {**os.environ, "PATH": path, **{name: str(value) for name, value in variables.items()}}


def shell(script, folder, *, typed="", **variables):
    """Run `script` in `folder`, failing at its first bad line. Returns what it printed."""
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-O", "expand_aliases", "-c", script],
        cwd=folder,
        env=environment(**variables),
        input=typed,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
    return done.stdout

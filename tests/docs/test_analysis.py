"""docs/analysis.md, against a hub that holds a simulated trial."""

import numpy as np
import pytest

from emotide_hub import server
from emotide_hub.staff import tokens
from tests.docs.manual import examples, fill_in, shell
from tests.web import trial
from tests.web.site import Clock

EFFECT = -0.02  # a week, on the share of sadness


def test_the_example_recovers_a_simulated_effect_that_a_new_model_in_one_arm_would_hide(tmp_path):
    random, lines = np.random.default_rng(0), ["participant,arm"]
    with server.running(tmp_path / "hub", now=Clock()) as running:
        for number in range(16):
            treated = number % 2
            sadness = random.normal(0.3, 0.05) + treated * EFFECT * np.arange(42) / 7
            changes = {"learning": 0.005, "update": 21, "jump": 0.1 * treated}
            trial.take_part(running.hub, f"P{number:03}", sadness, seed=number, per_day=25, **changes)
            lines.append(f"P{number:03},{('control', 'treated')[treated]}")
        (tmp_path / "arms.csv").write_text("\n".join(lines))
        (code,) = examples("docs/analysis.md", "python")
        code = fill_in(code, {"https://hub.example.org": running.url})
        control = code.replace('"sadness ~', "\"Q('charted:sadness') ~")
        token = tokens.create(running.hub, "test", writes=True)
        printed = shell(f"python - <<'END'\n{code}{control}END", tmp_path, EMOTIDE_TOKEN=token)
    (effect, low, high), (uncorrected, _, _) = (map(float, line.split()) for line in printed.splitlines())
    assert effect == pytest.approx(EFFECT, abs=0.008) and low < EFFECT < high < 0
    assert uncorrected > -0.005
    assert (tmp_path / "sadness.png").read_bytes().startswith(b"\x89PNG")

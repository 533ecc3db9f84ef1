"""docs/training.md"""

import soundfile

import emotide
from emotide_training import acoustics
from tests.docs.manual import examples, shell
from tests.voices import OTHER_VOICE, SAMPLE, sentences

# Simulated classes that any working model can tell apart.
MANNERS = {
    "anger": lambda x: x,
    "happiness": lambda x: 0.1 * x,
    "sadness": lambda x: 0.1 * acoustics.low_passed(x, 1_500),
    "neutral": lambda x: acoustics.low_passed(x, 1_500),
}


def test_a_manifest_becomes_a_bundle_that_analyze_uses(tmp_path):
    unheard, *others = sentences(SAMPLE) + sentences(OTHER_VOICE)
    lines = ["path,speaker,label"]
    for speaker, sentence in enumerate(others):
        for label, manner in MANNERS.items():
            soundfile.write(tmp_path / f"{speaker}{label}.wav", manner(sentence), 16_000)
            lines.append(f"{speaker}{label}.wav,{speaker},{label}")
    (tmp_path / "manifest.csv").write_text("\n".join(lines))
    soundfile.write(tmp_path / "recording.wav", MANNERS["sadness"](unheard), 16_000)

    (example,) = examples("docs/training.md", "sh")
    score, *_, estimate = shell(example, tmp_path).splitlines()
    assert float(score.removeprefix("uar_unseen_speakers:")) > 70
    assert estimate.split()[2] == "sadness"
    model = emotide.load_model(tmp_path / "model.emotide")
    assert model.space == emotide.load_model("is09").space  # wearers' reports stay usable

"""Writes docs/bundle-vectors.json, and the constants in docs/bundle.md, from the SDK's own code.

python -m tests.phone.vectors

The cases use the manifest's defaults. A list of [count, value] is each value repeated. By key, they go:

- gate: from frames' `amplitudes` to their gains. Sample n of a frame is its amplitude times
  ((7 n^2 mod 2001) - 1000) / 1000.
- segmentation: from frames' `probabilities`, to the end of a stream, to each utterance's first sample, end
  and seconds of speech.
- pairs: from reports' `slots` and `likelihoods`, and five `chances` a pair, to the indices of its reports.
- adam: from `weights`, `rate` and successive `gradients` to the weights after them.
- quality: from samples (`offset` plus the `amplitudes`, every second one negated) to the noise level, the
  signal-to-noise ratio and the clipped share.
- cuts: from the same samples, with `seconds` as `piece_seconds`, to where each piece begins, and the end.
- doubt: from `limits`, `quality`, seconds of `speech`, the `likeliest` class, its `confidence` and the
  classes `reported` to the doubt, or else the label.
- signing: from the `trusted` key, the `fleet`, `rotations` and a `release` to its number, or to null where
  it must be refused.
"""

import dataclasses
import json
import re
from pathlib import Path
from types import SimpleNamespace

import msgspec
import numpy as np
from nacl.signing import SigningKey

from emotide import adaptation, doubt
from emotide.bundle.manifest import Abstention, Gate, Utterances
from emotide.errors import InputError
from emotide.listening import conversation, rumble, segmenter, speech, voice
from emotide.protocol import signing

PATH = Path(__file__).parents[2] / "docs/bundle-vectors.json"
PAGE = PATH.with_name("bundle.md")
ROW = re.compile(r"^\| `(\w+)\.([A-Z_]+)` \| ([^|]*) \|", re.MULTILINE)
MODULES = {
    module.__name__.rpartition(".")[2]: module for module in (speech, rumble, voice, conversation, doubt)
}
FLEET = "0123456789abcdef"


def constant(module, name):
    value = getattr(MODULES[module], name)
    return [value.start, value.stop] if isinstance(value, slice) else value


def page():
    """With each constant at its present value."""

    def row(found):
        value = constant(found[1], found[2])
        text = f"{value[0]} to {value[1] - 1}" if isinstance(value, list) else f"{value:.6g}"
        return f"| `{found[1]}.{found[2]}` | {text} |"

    return ROW.sub(row, PAGE.read_text())


def repeated(runs):
    return [value for count, value in runs for _ in range(count)]


def gate(amplitudes):
    shape = (np.arange(speech.FRAME) ** 2 * 7 % 2001 - 1000) / 1000
    samples = np.outer(repeated(amplitudes), shape).astype(np.float32).ravel()
    return speech.Gate(Gate()).gains(speech.rows_of(np.pad(samples, (speech.CONTEXT, 0))))


def segmentation(probabilities):
    left = repeated(probabilities)
    cutter = segmenter.Segmenter(
        SimpleNamespace(graph=lambda _: None, manifest=SimpleNamespace(gate=Gate(), utterances=Utterances()))
    )
    cutter.detector.probabilities = lambda rows: [left.pop(0) for _ in rows]
    found = [*cutter.feed(np.zeros(len(left) * speech.FRAME, np.float32)), *cutter.finish()]
    return [[each.start, each.end, each.speech] for each in found]


class Chances:
    """Stands in for the generator, with five given numbers a pair. A sixth would choose the speaker."""

    def __init__(self, chances):
        self.left = np.array(chances, float)

    def random(self, shape):
        taken, self.left = np.split(self.left, [np.prod(shape[1:])])
        return np.pad(taken, ((0, 0), (1, 0))).T.reshape(shape)


def pairs(slots, likelihoods, chances):
    sampler = adaptation.PairSampler(np.array(slots), None, Chances(chances))
    return np.transpose(sampler.draw(np.array(likelihoods), (len(chances),))).tolist()


def adam(weights, rate, gradients):
    optimiser = adaptation.Adam(moved := np.array(weights, np.float32), rate)
    for gradient in gradients:
        optimiser.step(np.array(gradient, np.float32))
    return moved.tolist()


def alternating(amplitudes):
    sizes = np.array(repeated(amplitudes), np.float32)
    return sizes * np.resize(np.float32([1, -1]), len(sizes))


def quality(amplitudes, offset):
    return list(
        dataclasses.astuple(doubt.Quality.of(segmenter.Utterance(0, offset + alternating(amplitudes), 1)))
    )


def cuts(amplitudes, seconds):
    return voice.cut(alternating(amplitudes), seconds)[0].tolist()


def verdict(limits, quality, speech, likeliest, confidence, reported):
    rules = Abstention(**limits)
    reason = doubt.sound_doubt(rules, doubt.Quality(*quality), speech)
    return reason or doubt.label_for(rules, likeliest, confidence, set(reported)) or "unsure"


def signatures():
    old, new = SigningKey(bytes(range(32))), SigningKey(bytes(range(32, 64)))
    release = signing.Release(fleet=FLEET, number=7, parts={"weights.f32": signing.Part(4, "ab" * 32)})
    rotation = signing.sign(signing.Rotation(fleet=FLEET, successor=bytes(new.verify_key)), old)
    good = signing.sign(release, old)
    for rotations, signed in [
        ([], good),
        ([], msgspec.structs.replace(good, body=good.body.replace(b":7", b":8"))),
        ([], signing.sign(msgspec.structs.replace(release, fleet="f" * 16), old)),
        ([], signing.sign(release, new)),
        ([], rotation),
        ([rotation], signing.sign(release, new)),
        ([rotation], good),
    ]:
        trusted = signing.trust([bytes(old.verify_key)], FLEET).follow(rotations).signers
        try:
            number = signing.verify(signed, signing.Release, trusted, FLEET).number
        except InputError:
            number = None
        *chain, last = (
            {"body": s.body.decode(), "signer": s.signer.hex(), "signature": s.signature.hex()}
            for s in (*rotations, signed)
        )
        yield {
            "trusted": bytes(old.verify_key).hex(),
            "fleet": FLEET,
            "rotations": chain,
            "release": last,
            "expected": number,
        }


def build():
    def case(function, **given):
        return given | {"expected": function(**given)}

    constants = {}
    for module, name, _ in ROW.findall(PAGE.read_text()):
        constants.setdefault(module, {})[name] = constant(module, name)
    chances = (np.arange(1, 121) * 37 % 101 / 101).round(4).reshape(-1, 5).tolist()
    limits = {"confidence": 0.5, "snr_db": 6.0, "clipped": 0.02, "speech": 0.4, "ordinary": "neutral"}
    limits |= {"cold": {"sadness": 0.8}, "calm": {"sadness": 0.45}}
    judged = "speech", "likeliest", "confidence", "reported"
    pause, word = [30, 0.0], [20, 0.9]
    return {
        "version": 2,
        "constants": constants,
        "gate": [
            case(
                gate, amplitudes=[[110, 0.001], [6, 0.1], [25, 0.001], [3, 0.003], [15, 0.001], [130, 0.01]]
            ),
            case(gate, amplitudes=[[3, 0.0], [2, 1e-4], [60, 0.0], [3, 0.9]]),
        ],
        "segmentation": [
            case(segmentation, probabilities=runs)
            for runs in (
                [pause, [2, 0.4], word, [5, 0.1], word, pause, [2, 0.9], pause, [30, 0.4], pause],
                [word, [Utterances().pause, 0.1], word, [Utterances().pause - 1, 0.1], word],
                [pause, [230, 0.9], [1, 0.52], [10, 0.9], [2, 0.41], [400, 0.9], pause],
            )
        ],
        "pairs": [
            case(pairs, slots=[3, 0, 3, 5, 0, 3], likelihoods=[1, 2.5, 1.25, 1, 1, 4], chances=chances),
            case(pairs, slots=[2, 2], likelihoods=[1, 3], chances=chances[:6]),
        ],
        "adam": [
            case(
                adam,
                weights=[0.5, -1, 0],
                rate=0.01,
                gradients=[[1, -0.2, 0], [0.5, 0.3, 0], [-2, 0.1, 1e-3]],
            )
        ],
        "quality": [
            case(quality, amplitudes=[[3200, 0.002], [9600, 0.2], [100, 0.5], [3300, 0.004]], offset=0.001),
            case(quality, amplitudes=[[1600, 0.01], [6400, 1.0]], offset=0.0),
        ],
        "cuts": [
            case(
                cuts,
                amplitudes=[
                    [12800, 0.2],
                    [1536, 0.02],
                    [5120, 0.1],
                    [1536, 0.001],
                    [12800, 0.3],
                    [1536, 0.05],
                    [8192, 0.2],
                ],
                seconds=0.6,
            ),
            case(cuts, amplitudes=[[6144, 0.2], [1536, 0.001], [6144, 0.2]], seconds=0.6),
        ],
        "doubt": [
            case(verdict, limits=limits, quality=[-60, snr, clipped], **dict(zip(judged, rest, strict=True)))
            for snr, clipped, *rest in (
                (1, 0.5, 0.3, "anger", 0.3, []),
                (1, 0.5, 1, "anger", 0.3, []),
                (1, 0.02, 1, "neutral", 0.3, []),
                (6, 0, 1, "anger", 0.3, []),
                (6, 0, 1, "neutral", 0.3, ["anger"]),
                (6, 0, 1, "neutral", 0.3, ["anger", "neutral"]),
                (6, 0, 0.4, "anger", 0.51, ["anger", "neutral"]),
                (6, 0, 1, "sadness", 0.7, []),
                (6, 0, 1, "sadness", 0.7, ["sadness"]),
                (6, 0, 1, "sadness", 0.4, ["neutral"]),
                (6, 0, 1, "sadness", 0.45, ["neutral"]),
            )
        ],
        "signing": list(signatures()),
    }


def text(vectors):
    """One case a line, to seven digits."""

    def line(value):
        return json.dumps(
            json.loads(json.dumps(value), parse_float=lambda digits: float(f"{float(digits):.7g}"))
        )

    def entry(name, value):
        cases = isinstance(value, list)
        return f'"{name}": ' + ("[\n  " + ",\n  ".join(map(line, value)) + "\n]" if cases else line(value))

    return "{\n" + ",\n".join(entry(*item) for item in vectors.items()) + "\n}\n"


if __name__ == "__main__":
    PAGE.write_text(page())
    PATH.write_text(text(build()))

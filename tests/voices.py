"""Synthetic speech (two Piper voices) and the shipped models, loaded once."""

import functools
from pathlib import Path

import emotide
import emotide_cli
from emotide import decode
from emotide.listening.segmenter import utterances

SAMPLE = Path(emotide_cli.__file__).with_name("sample.opus")  # six sentences
OTHER_VOICE = Path(__file__).with_name("other-voice.opus")  # four sentences

model = functools.cache(emotide.load_model)
read = functools.cache(decode.read)


@functools.cache
def sentences(path=SAMPLE):
    return [utterance.samples for utterance in utterances(model(), read(path))]

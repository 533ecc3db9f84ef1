"""The columns that tables share, and all of those that stand beside a class's. docs/data.md lists them."""

import functools
from collections.abc import Mapping
from typing import Literal

from emotide.measures import MEASURES

Recorded = Literal["estimates", "reports", "prompts", "coverage", "measures"]
CLASSES = "(each class)"
WEIGHT, LOW, HIGH, CHARTED = "weight:", "low:", "high:", "charted:"  # before a class's name
OUTCOMES = ("answered", "skipped", "not_me", "expired", "undone")
STATES = ("listening", "paused", "microphone", "waiting", "off")
DETAIL = ("speech_seconds", "doubt", WEIGHT + CLASSES, "error")  # of raw estimates, on request

_START = {"start": "When it began, in ISO 8601 UTC."}
_END = {"end": "When it ended, in ISO 8601 UTC."}
_WHOSE = {
    "participant": "The participant's code.",
    "utc_offset": "Minutes by which the wearer's clock was ahead of UTC.",
}
LISTED = {**_START, **_WHOSE}
_RECORD = {
    "id": "The record's id, as the device made it.",
    **_WHOSE,
    "time_certain": "False if the hub could not check the device's clock; the times may then be far out.",
}
_WINDOW = {
    **_START,
    **_END,
    "local": "The day or hour on the wearer's clock.",
    **_WHOSE,
}
SIMULATED = {"simulated": "True for a simulated participant. Present only if the selection has one."}
_ATTRIBUTED = {
    "others_seconds": "Speech that the device took for somebody else's, and dropped.",
    "set_aside_seconds": "Speech that the device could not attribute to anyone, and dropped.",
}
_ABOUT = {"estimate": "The id of the estimate that it is about, if any."}

RAW: dict[Recorded, dict[str, str]] = {
    "estimates": {
        **_START,
        **_END,
        "label": "The estimated class; empty where the model abstained.",
        CLASSES: "The probability of that class, from 0 to 1.",
        **_RECORD,
        "speaker_verified": "True if the voice matched the wearer's profile.",
        "noise_db": "The background level, in dBFS.",
        "model": "The model's name and hash.",
        "round": "How many personalisation rounds the model had been through.",
        "speech_seconds": "Seconds of speech between start and end. Only with `detail`.",
        "doubt": "Why the model abstained, such as unsure, noise or singing. Only with `detail`.",
        WEIGHT
        + CLASSES: "Its weight in the shares; empty if the sound cannot be judged. Only with `detail`.",
        "error": "How far the model's mistakes widen a share's interval. Only with `detail`.",
    },
    "reports": {
        **_START,
        "label": "The class that the wearer chose.",
        "source": "prompt, unprompted, or setup for an emotion acted during voice set-up.",
        **_ABOUT,
        **_RECORD,
    },
    "prompts": {
        **_START,
        "random": "True if it was drawn at random. Only these measure agreement.",
        "outcome": "answered, skipped, not_me or expired.",
        "guess": "The model's class before it learned the answer; empty for another person's speech.",
        "answer": "The wearer's class; empty if they took it back.",
        **_ABOUT,
        **_RECORD,
    },
    "coverage": {
        **_START,
        **_END,
        "state": "listening, paused, microphone (a fault), waiting (for consent or set-up) or off.",
        "reason": "More about the state, if the device gave it.",
        **_RECORD,
        **_ATTRIBUTED,
    },
    "measures": {
        **_START,
        "local": _WINDOW["local"],
        "turns": "The number of turns measured. `start` is that of the last.",
        "measured_seconds": "Their speech.",
        **{name: measure.meaning for name, measure in MEASURES.items()},
        "noise_db": "The background level, in dBFS.",
        "method": "Only rows with the same one can be compared.",
        **_RECORD,
    },
}
WINDOWS: dict[Recorded, dict[str, str]] = {
    "estimates": {
        **_WINDOW,
        CLASSES: "That class's share of speech, from 0 to 1; empty where there is too little.",
        "labelled_estimates": "The number of estimates with a label.",
        "speech_seconds": "The wearer's verified speech, labelled or not.",
        "unsure_seconds": "The part of it on which the model abstained.",
        "unverified_seconds": "Speech made without a voice profile; with `unverified` it counts as verified.",
        "listening_seconds": "How long the device listened.",
        "model": "The model that heard most of the speech.",
        "weighed_estimates": "The number of estimates behind the shares.",
        LOW + CLASSES: "The lower end of the share's 95% interval, which allows for the model's mistakes.",
        HIGH + CLASSES: "The upper end of that interval.",
        **_ATTRIBUTED,
    },
    "reports": {**_WINDOW, CLASSES: "The number of self-reports of that class, voice set-up aside."},
    "prompts": {
        **_WINDOW,
        **dict.fromkeys(OUTCOMES, "The number of prompts with this outcome."),
        "undone": "The number whose answer the wearer took back, which are not among the answered.",
    },
    "coverage": {
        **_WINDOW,
        **{f"{state}_seconds": "Time in this state." for state in STATES},
        "off_seconds": "Time with no other state, between the participant's first and latest record.",
    },
}
_SPEECH = WINDOWS["estimates"]
ANALYSIS = {
    "participant": _WHOSE["participant"],
    "date": "The day, or the week's first.",
    **dict.fromkeys(("study_day", "study_week"), "From 1 at enrolment."),
    "days": "Days in the study; 0 in a row that only holds a score from before or after.",
    **dict.fromkeys(
        ("arm", "(each attribute)"), "As imported. `attribute_` goes before a name that is taken."
    ),
    CLASSES: "Its share of speech, corrected for personalisation and model changes.",
    **{name: _SPEECH[name] for name in (LOW + CLASSES, HIGH + CLASSES)},
    CHARTED + CLASSES: "The uncorrected share.",
    "scale": "A participant's shares compare only within one number.",
    "taught": "How many of the study's classes the wearer had taught.",
    **{name: _SPEECH[name] for name in ("speech_seconds", "weighed_estimates")},
    "noise_db": RAW["estimates"]["noise_db"],
    "listening": "The part of 08:00 to 22:00 for which the device listened.",
    "prompts_asked": "The number of prompts.",
    "prompts_answered": "The number of those that were answered.",
    "questionnaires_due": "The number of questionnaires that were answered, or whose window has closed.",
    "questionnaires_answered": "The number of those that were answered.",
    **{name: measure.meaning for name, measure in MEASURES.items()},
    **dict.fromkeys(("score_(each questionnaire)", "outcome_(each score)"), "The mean score."),
    "model": _SPEECH["model"],
}
for _columns in (*RAW.values(), *WINDOWS.values(), ANALYSIS):
    _columns.update(SIMULATED)
_TAKEN = {name for columns in (*RAW.values(), *WINDOWS.values(), ANALYSIS) for name in columns}


@functools.lru_cache
def class_column(name: str, prefix: str = "") -> str:
    """A class's own name, unless a study chose one that a column already has."""
    taken = name in _TAKEN or name.startswith(("class:", WEIGHT, LOW, HIGH, CHARTED))
    return (prefix or "class:" * taken) + name


def expanded(columns: list[str], names: Mapping[str, list[str]]) -> list[str]:
    """With a column for each of the `names` that a placeholder stands for.

    >>> expanded(["start", "low:(each class)", "score:(each)"], {CLASSES: ["joy"], "(each)": ["a", "b"]})
    ['start', 'low:joy', 'score:a', 'score:b']
    """
    found: list[str] = []
    for column in columns:
        prefix, bracket, rest = column.partition("(")
        if bracket + rest == CLASSES:
            found += [class_column(name, prefix) for name in names[CLASSES]]
        else:
            found += [prefix + name for name in names.get(bracket + rest, [""])]
    return found

"""The data dictionary: every column that the API gives, in order. docs/data.md repeats it."""

import functools
from typing import Literal

TableName = Literal["estimates", "reports", "prompts", "coverage"]
By = Literal["raw", "hour", "day"]
CLASSES = "(each class)"
OUTCOMES = ("answered", "skipped", "not_me", "expired")
STATES = ("listening", "paused", "microphone", "waiting", "off")
DETAIL = ("speech_seconds", "doubt")  # of raw estimates, on request

_START = {"start": "When it began, in ISO 8601 UTC."}
_END = {"end": "When it ended, in ISO 8601 UTC."}
_WHOSE = {
    "participant": "The participant's code.",
    "utc_offset": "Minutes by which the wearer's clock was ahead of UTC.",
}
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
_SIMULATED = {"simulated": "True for a simulated participant. Present only if the selection has one."}
_ABOUT = {"estimate": "The id of the estimate that it is about, if any."}

RAW: dict[TableName, dict[str, str]] = {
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
        "doubt": "Why the model abstained: unsure, noise, clipping or short. Only with `detail`.",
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
        "guess": "The model's class before it learned from the answer.",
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
    },
}
WINDOWS: dict[TableName, dict[str, str]] = {
    "estimates": {
        **_WINDOW,
        CLASSES: "That class's share of labelled speech, from 0 to 1; empty where there is too little.",
        "labelled_estimates": "The number of estimates behind the shares.",
        "speech_seconds": "The wearer's verified speech, labelled or not.",
        "unsure_seconds": "The part of it on which the model abstained.",
        "unverified_seconds": "Speech made without a voice profile, which is in no other column.",
        "listening_seconds": "How long the device listened.",
        "model": "The model that heard most of the speech.",
    },
    "reports": {**_WINDOW, CLASSES: "The number of self-reports of that class, voice set-up aside."},
    "prompts": {**_WINDOW, **dict.fromkeys(OUTCOMES, "The number of prompts with this outcome.")},
    "coverage": {**_WINDOW, **{f"{state}_seconds": "Time in this state." for state in STATES}},
}
for _columns in (*RAW.values(), *WINDOWS.values()):
    _columns.update(_SIMULATED)
_TAKEN = {name for columns in (*RAW.values(), *WINDOWS.values()) for name in columns}


@functools.lru_cache
def class_column(name: str) -> str:
    """A class's own name, unless a study chose one that a column already has."""
    return f"class:{name}" if name in _TAKEN or name.startswith("class:") else name


def of(table: TableName, by: By) -> dict[str, str]:
    return (RAW if by == "raw" else WINDOWS)[table]


def columns(table: TableName, by: By, classes: list[str], *, detail: bool, simulated: bool) -> list[str]:
    hidden = [*(() if detail or by != "raw" else DETAIL), *(() if simulated else _SIMULATED)]
    names: list[str] = []
    for name in of(table, by):
        if name not in hidden:
            names += map(class_column, classes) if name == CLASSES else [name]
    return names

"""An instrument, and its score."""

import hashlib
import math
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from emotide.errors import InputError

MAX_QUESTIONS, MAX_OPTIONS = 100, 20
MAX_TEXT = 2_000  # characters
MAX_SCORE = 10_000  # of one answer, either side of zero

Choices = Sequence[int | None]  # for each question, the place of its chosen option; None where skipped


class Option(Struct, frozen=True, omit_defaults=True):
    text: str
    score: float | None = None
    # How FHIR names it.
    code: str = ""
    system: str = ""
    kind: Literal["Coding", "Integer", "String"] = "String"


class Question(Struct, frozen=True, omit_defaults=True):
    id: str  # FHIR's linkId
    text: str
    options: tuple[Option, ...]
    before: tuple[str, ...] = ()  # headings and instructions
    help: tuple[str, ...] = ()

    @property
    def scores(self) -> list[float]:
        """Empty for a question that does not count towards the total."""
        return [option.score for option in self.options if option.score is not None]


class Result(NamedTuple):
    score: float | None  # None unless every question that counts has a scored answer
    high: bool


class Instrument(Struct, frozen=True, omit_defaults=True):
    """Never edited: a change makes another instrument, with another `version`."""

    title: str
    questions: tuple[Question, ...]
    after: tuple[str, ...] = ()  # closing words
    url: str = ""  # of the FHIR Questionnaire that it was read from

    @property
    def version(self) -> str:
        plain = msgspec.convert(msgspec.to_builtins(self), Instrument)  # in which a score of 1 is 1.0
        return hashlib.sha256(msgspec.json.encode(plain)).hexdigest()[:16]

    @property
    def span(self) -> tuple[float, float] | None:
        """The lowest and highest score, unless no question counts."""
        scored = [question.scores for question in self.questions if question.scores]
        return (_sum(list(map(min, scored))), _sum(list(map(max, scored)))) if scored else None

    def texts(self) -> list[str]:
        """All that a wearer reads of it, each once."""
        found = [self.title]
        for question in self.questions:
            found += [*question.before, question.text, *question.help, *(o.text for o in question.options)]
        return list(dict.fromkeys([*found, *self.after]))

    def chosen(self, choices: Choices) -> list[Option | None]:
        if len(choices) != len(self.questions):
            raise InputError(f"there are {len(choices)} answers to {len(self.questions)} questions")
        for number, (question, choice) in enumerate(zip(self.questions, choices, strict=True), 1):
            if choice is not None and not 0 <= choice < len(question.options):
                raise InputError(f"question {number} has no answer {choice}")
        return [None if at is None else q.options[at] for q, at in zip(self.questions, choices, strict=True)]

    def result(self, choices: Choices, high_from: float | None = None) -> Result:
        """The sum of the answers' scores. An incomplete one has none, but is high if every ending would be.

        >>> options = (Option("No", 0), Option("Yes", 2))
        >>> pair = Instrument("Pair", (Question("a", "A?", options), Question("b", "B?", options)))
        >>> pair.result([1, 0], high_from=4), pair.result([1, None], high_from=2)
        (Result(score=2.0, high=False), Result(score=None, high=True))
        """
        given, missing = [], []
        for question, option in zip(self.questions, self.chosen(choices), strict=True):
            if option is not None and option.score is not None:
                given.append(option.score)
            elif question.scores:
                missing.append(min(question.scores))
        least = _sum(given + missing)
        high = bool(given) and high_from is not None and least >= high_from
        return Result(least if given and not missing else None, high)

    def check(self) -> None:
        """Raises InputError for one that could not be put to a wearer."""
        if not 1 <= len(self.questions) <= MAX_QUESTIONS:
            raise InputError(f"it has {len(self.questions):,} questions, and needs 1 to {MAX_QUESTIONS}")
        seen = set()
        for question in self.questions:
            name, texts = f"the question “{question.text[:60]}”", [option.text for option in question.options]
            if not 2 <= len(texts) <= MAX_OPTIONS:
                raise InputError(f"{name} needs 2 to {MAX_OPTIONS} answers, and has {len(texts):,}")
            if len(set(texts)) < len(texts):
                raise InputError(f"{name} has the same answer twice")
            if not all(abs(score) <= MAX_SCORE for score in question.scores):
                raise InputError(f"{name} has a score beyond ±{MAX_SCORE:,}")
            if question.id in seen:
                raise InputError(f"two questions have the id {question.id[:60]!r}")
            seen.add(question.id)
        for text in self.texts():
            if not 0 < len(text) <= MAX_TEXT:
                raise InputError(f"a text needs 1 to {MAX_TEXT:,} characters: “{text[:60]}”")
        codes = (option.code + option.system for question in self.questions for option in question.options)
        if re.search("[\0\ud800-\udfff]", "".join([*self.texts(), *seen, *codes, self.url])):
            raise InputError("it holds a character that is not text")


def _sum(scores: list[float]) -> float:
    return round(math.fsum(scores), 6)  # or 0.7 and 0.1 would fall short of 0.8

"""Read a FHIR Questionnaire (R4 or R5, as JSON) of choice items, as LOINC and the NLM publish them."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from emotide.errors import InputError
from emotide.questionnaires.instrument import Instrument, Option, Question

_WEIGHTS = ("itemWeight", "ordinalValue", "questionnaire-ordinalValue", "valueset-ordinalValue")
_CHOICES, _NUMBERS = ("choice", "coding"), ("decimal", "integer", "quantity")
# LOINC's own server leaves scores out. These answer codes, of the PHQ and GAD scales, always score the same.
_LOINC_SCORES = {"LA6568-5": 0.0, "LA6569-3": 1.0, "LA6570-1": 2.0, "LA18938-3": 2.0, "LA6571-9": 3.0}
_NEVER_COUNTS = "69722-7"  # the question that ends those scales, to whose answers some copies give weights


class _Element(Struct, kw_only=True, rename="camel"):
    extension: list[dict[str, Any]] = []

    def extended(self, *names: str) -> dict[str, Any] | None:
        return next(
            (each for each in self.extension if str(each.get("url")).rpartition("/")[2] in names), None
        )


class _Concept(_Element):
    code: str = ""
    system: str = ""
    display: str = ""
    property: list[dict[str, Any]] = []

    def weight(self) -> dict[str, Any] | None:
        return self.extended(*_WEIGHTS) or next((p for p in self.property if p.get("code") in _WEIGHTS), None)


class _Answer(_Element):
    value_coding: _Concept | None = None
    value_integer: int | None = None
    value_string: str | None = None


class _Item(_Element):
    link_id: Annotated[str, msgspec.Meta(min_length=1)]
    type: str
    text: str = ""
    code: list[_Concept] = []
    item: list["_Item"] = []
    answer_option: list[_Answer] = []
    answer_value_set: str = ""
    enable_when: list[Any] = []
    repeats: bool = False
    read_only: bool = False

    @property
    def words(self) -> str:
        return self.text.strip() or (self.code[0].display.strip() if self.code else "")

    @property
    def is_total(self) -> bool:
        worked_out = self.extended("sdc-questionnaire-calculatedExpression", "cqf-expression")
        unit = self.extended("questionnaire-unit")
        named = "total score" in self.words.lower() or "{score}" in str(unit)
        return (
            self.type in _NUMBERS and not self.answer_option and bool(worked_out or self.read_only or named)
        )


class _Concepts(Struct):
    """A value set's `compose`, one of its `include`s, or its `expansion`."""

    system: str = ""
    concept: list[_Concept] = []
    contains: list[_Concept] = []
    include: list["_Concepts"] = []


class _Resource(_Element):
    resource_type: str
    id: str = ""
    url: str = ""
    version: str = ""
    title: str = ""
    name: Any = ""
    item: list[_Item] = []
    contained: list["_Resource"] = []
    compose: _Concepts | None = None
    expansion: _Concepts | None = None
    concept: list[_Concept] = []
    entry: list["_Entry"] = []


class _Entry(Struct):
    resource: _Resource


def parse(data: bytes, title: str) -> Instrument:
    """`title` is for one that has none. A search's Bundle may hold the Questionnaire and its value sets."""
    try:
        root = msgspec.convert(json.loads(data), _Resource)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not a FHIR Questionnaire in JSON: {error}") from None
    resources = [root, *(entry.resource for entry in root.entry)]
    found = [each for each in resources if each.resource_type == "Questionnaire"]
    if len(found) != 1:
        raise InputError(f"it is a {root.resource_type[:60]} with {len(found)} Questionnaires; give one")
    (form,) = found
    reader = _Reader([*form.contained, *resources])
    reader.walk(form.item, conditional=False)
    questions = _with_loinc_scores(reader.questions)
    if reader.totals > 1:
        raise InputError("it has several scores, and emotide works out one sum: upload each scale by itself")
    if reader.totals and not any(question.scores for question in questions):
        raise InputError(
            "it has a total, but no scores: use a copy with ordinalValue or itemWeight, or a sheet"
        )
    if skippable := [q for q in questions if q.scores and q.id in reader.conditional]:
        raise InputError(f"item {skippable[0].id} is scored but conditional, and all are always asked")
    return Instrument(
        title=form.title.strip() or str(form.name).strip() or title,
        questions=tuple(questions),
        after=tuple(reader.said),
        url=f"{form.url}|{form.version}" if form.url and form.version else form.url,
    )


class _Reader:
    def __init__(self, resources: list[_Resource]) -> None:
        self.questions: list[Question] = []
        self.totals = 0
        self.conditional: set[str] = set()
        self.said: list[str] = []  # since the last question
        self._named = {name: each for each in resources for name in (f"#{each.id}", each.url) if name}

    def walk(self, items: list[_Item], *, conditional: bool) -> None:
        for item in items:
            depends = conditional or bool(item.enable_when)
            if item.is_total:
                self.totals += 1
            elif (item.extended("questionnaire-hidden") or {}).get("valueBoolean"):
                continue
            elif item.type in ("group", "display"):
                self.said += filter(None, [item.text.strip()])
                self.walk(item.item, conditional=depends)
            else:
                self.questions.append(self._question(item))
                self.said = []
                if depends:
                    self.conditional.add(item.link_id)

    def _question(self, item: _Item) -> Question:
        name = f"item {item.link_id[:60]}"
        if item.type not in _CHOICES and not (item.type in ("integer", "string") and item.answer_option):
            raise InputError(f"{name} is of type {item.type[:60]}, and only choices can be asked")
        if item.repeats:
            raise InputError(f"{name} takes several answers, and only one can be given")
        if any(child.type != "display" for child in item.item):
            raise InputError(f"{name} has questions of its own: put them after it")
        if not item.words:
            raise InputError(f"{name} has no text")
        listed = item.answer_option or [_Answer(value_coding=each) for each in self._value_set(item, name)]
        options = tuple(self._option(answer, name) for answer in listed)
        if any(code.code == _NEVER_COUNTS for code in item.code):
            options = tuple(replace(option, score=None) for option in options)
        help = tuple(filter(None, (child.text.strip() for child in item.item)))
        return Question(item.link_id, item.words, options, tuple(self.said), help)

    def _value_set(self, item: _Item, name: str) -> Iterator[_Concept]:
        found = self._named.get(item.answer_value_set.partition("|")[0])
        if found is None:
            raise InputError(f"{name} has no answers in this file: list them, or contain their value set")
        composed = [
            replace(concept, system=part.system)
            for part in (found.compose.include if found.compose else ())
            for concept in part.concept or self._concepts(part.system)
        ]
        # Either form of the set may be the one with the scores.
        weighed = {(each.system, each.code): each.extension for each in composed}
        for concept in found.expansion.contains if found.expansion else composed:
            yield replace(
                concept, extension=concept.extension + weighed.get((concept.system, concept.code), [])
            )

    def _concepts(self, system: str) -> list[_Concept]:
        return self._named[system].concept if system in self._named else []

    def _option(self, answer: _Answer, name: str) -> Option:
        weight = answer.extended(*_WEIGHTS)
        if coding := answer.value_coding:
            defined = next(
                (each for each in self._concepts(coding.system) if each.code == coding.code), coding
            )
            weight = weight or coding.weight() or defined.weight()
            text = coding.display or defined.display or coding.code
            option = Option(text.strip(), None, coding.code, coding.system, "Coding")
        elif answer.value_integer is not None:
            option = Option(str(answer.value_integer), code=str(answer.value_integer), kind="Integer")
        else:
            option = Option((answer.value_string or "").strip())
        if weight is None:
            return option
        score = weight.get("valueDecimal", weight.get("valueInteger"))
        if type(score) not in (int, float):
            raise InputError(f"{name}: the score of “{option.text[:60]}” is not a number")
        return replace(option, score=score)


def _with_loinc_scores(questions: list[Question]) -> list[Question]:
    """One other question may follow, as in the PHQ-9. With more, a sum of the rest would mean nothing."""
    others = [
        question for question in questions if any(o.code not in _LOINC_SCORES for o in question.options)
    ]
    if any(question.scores for question in questions) or others not in ([], questions[-1:]):
        return questions
    return [
        question
        if question in others
        else replace(
            question, options=tuple(replace(o, score=_LOINC_SCORES[o.code]) for o in question.options)
        )
        for question in questions
    ]

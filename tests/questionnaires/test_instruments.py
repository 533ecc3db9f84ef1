import doctest
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emotide.errors import InputError
from emotide.questionnaires import files, instrument, schedule
from emotide.questionnaires.schedule import DAY, Schedule
from tests.questionnaires.samples import (
    ANSWERS,
    ON_OPTIONS,
    QUESTIONS,
    SHEET,
    WEATHER,
    coding,
    listed,
    questionnaire,
    weight,
)

SYSTEM, SET = "urn:example:answers", {"answerValueSet": "#often"}
BARE = [{"code": f"a{at}"} for at in range(4)]
WEIGHED = [coding(at) | weight(at, "valueset-ordinalValue") for at in range(4)]
DEFINED = [coding(at) | {"property": [{"code": "itemWeight", "valueDecimal": at}]} for at in range(4)]
CODE_SYSTEM = {"resourceType": "CodeSystem", "url": SYSTEM, "concept": DEFINED}
LOINC = listed(lambda at: {"valueCoding": coding(at, "http://loinc.org")})


def value_set(concepts=None, **fields):
    compose = {"compose": {"include": [{"system": SYSTEM, "concept": concepts or []}]}}
    return {"resourceType": "ValueSet", "id": "often", **(compose if concepts is not None else {}), **fields}


def bundle(*resources):
    entries = [{"resource": json.loads(each)} for each in resources]
    return json.dumps({"resourceType": "Bundle", "entry": entries}).encode()


SHAPES = {
    "ordinalValue on options": questionnaire(),
    "itemWeight on codings": questionnaire(
        listed(lambda at: {"valueCoding": coding(at) | weight(at, "itemWeight")})
    ),
    "LOINC's answer codes alone": questionnaire(LOINC),
    "a composed set": questionnaire(SET, contained=[value_set(WEIGHED)]),
    "an expanded set": questionnaire(SET, contained=[value_set(expansion={"contains": WEIGHED})]),
    "an expansion without the weights": questionnaire(
        SET, contained=[value_set(WEIGHED, expansion={"contains": [coding(at) for at in range(4)]})]
    ),
    "some of a code system": questionnaire(SET, contained=[value_set(BARE), CODE_SYSTEM]),
    "all of a code system": questionnaire(SET, contained=[value_set([]), CODE_SYSTEM]),
    "a search's bundle": bundle(questionnaire()),
    "saved by PowerShell": questionnaire().decode().encode("utf-16"),
}


@pytest.mark.parametrize("module", [instrument, schedule])
def test_the_examples_in_docstrings_hold(module):
    results = doctest.testmod(module)
    assert (results.failed, results.attempted > 0) == (0, True)


@pytest.mark.parametrize("shape", SHAPES)
def test_each_published_shape_gives_the_same_questions_and_scores(shape):
    read = files.parse(SHAPES[shape], "weather.json")
    assert read.texts() == [
        "Weather", "Think of last week.", "The sky", QUESTIONS[0], *ANSWERS, *QUESTIONS[1:],
        "Did you need a coat?", "If you went out", "No", "Yes",
    ]  # fmt: skip
    assert [question.scores for question in read.questions] == [[0, 1, 2, 3]] * 3 + [[]]
    assert (read.span, read.result([1, 2, 3, 1])) == ((0, 9), (6, False))


@pytest.mark.parametrize(
    ("choices", "result"),
    [
        ([2, 2, 2, None], (6, True)),
        ([2, 2, 1, 1], (5, False)),
        ([3, 2, None, 1], (None, False)),
        ([3, 3, None, 1], (None, True)),
        ([None, None, None, 1], (None, False)),
    ],
)
def test_only_a_complete_one_is_scored_but_one_that_must_be_high_is_high(choices, result):
    assert WEATHER.result(choices, high_from=6) == result


def test_a_sheet_may_have_merged_cells_decimal_commas_and_an_answer_that_does_not_count():
    assert [q.scores for q in files.parse(SHEET.encode(), "w.csv").questions] == [[0, 1, 2, 3]] * 3
    typed = "Question;Answer;Score\nRain?;No;0\n;Yes;0,7\nrain?;Cannot say;\nFog?;No;-1E+00\n;Yes;0,1\n"
    read = files.parse(typed.encode(), "My weather.csv")
    assert (read.title, read.span) == ("My weather", (-1, 0.8))
    assert (read.result([1, 1], 0.8), read.result([2, 1], 0.8)) == ((0.8, True), (None, False))


def item(**fields):
    return {"linkId": "/more", "type": "choice", "text": "More?", **ON_OPTIONS, **fields}


def test_the_closing_question_of_the_phq_does_not_count_even_with_weights():
    closing = item(code=[{"system": "http://loinc.org", "code": "69722-7"}])
    spans = [files.parse(questionnaire(ON_OPTIONS, last), "w.json").span for last in (item(), closing)]
    assert spans == [(0, 12), (0, 9)]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"{" * 9, "not a FHIR Questionnaire in JSON"),
        (b"[" * 100_000, "not a FHIR Questionnaire in JSON"),
        (b" " * 1_000_001, "larger than the limit"),
        (b'{"resourceType": "Patient"}', "a Patient with 0 Questionnaires"),
        (bundle(questionnaire(), questionnaire()), "with 2 Questionnaires"),
        (questionnaire(item=[]), "has 0 questions"),
        (questionnaire(title="\ud800"), "not text"),
        (questionnaire(title="a\0b"), "not text"),
        (questionnaire(SET), "item /0 has no answers in this file"),
        (questionnaire(listed(lambda at: {"valueCoding": coding(at)})), "a total, but no scores"),
        (questionnaire(LOINC, item(**listed(lambda at: {"valueInteger": at}))), "a total, but no scores"),
        (questionnaire(listed(lambda at: {"valueCoding": coding(at)} | weight("2"))), "is not a number"),
        (questionnaire(listed(lambda at: {"valueCoding": coding(at)} | weight(10**400))), "beyond"),
        (questionnaire(listed(lambda at: {"valueCoding": coding(at)} | weight(float("nan")))), "beyond"),
        (questionnaire(ON_OPTIONS, item(type="integer", answerOption=[], text="Pain score")), "only choices"),
        (questionnaire(ON_OPTIONS, item(type="decimal", answerOption=[], readOnly=True)), "several scores"),
        (questionnaire(ON_OPTIONS, item(repeats=True)), "takes several answers"),
        (questionnaire(ON_OPTIONS, item(enableWhen=[{"question": "/0"}])), "scored but conditional"),
        (questionnaire(ON_OPTIONS, item(linkId="/0")), "two questions have the id '/0'"),
        (b"question,answer\nRain?,No\n", "missing: score"),
        (SHEET.replace("Once,1", "Once,one").encode(), "row 3: the score 'one' is not a number"),
        (SHEET.replace("Once,1", 'Once,"1,000"').encode(), "row 3: the score '1,000'"),
        (SHEET.replace("Once", "Never").encode(), "the same answer twice"),
        (f"{SHEET}{QUESTIONS[0]},Late,4,\n".encode(), "row 14: keep the answers to one question together"),
        (f"{SHEET}Snow?,No,0,\n".encode(), "“Snow\\?” needs 2 to 20 answers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_asked_as_written_is_refused_with_the_cause(data, cause):
    with pytest.raises(InputError, match=f"^the file.*{cause}"):
        files.parse(data, "the file")


@given(
    every=st.integers(1, 9),
    days=st.sets(st.integers(1, 60), max_size=4),
    opens=st.integers(0, 1439),
    minutes=st.integers(1, schedule.LONGEST_WINDOW),
    now=st.integers(98 * DAY, 160 * DAY),
)
def test_the_open_window_is_the_latest_to_have_opened_if_it_has_not_run_out(every, days, opens, minutes, now):
    plan = Schedule(every=every, days=tuple(sorted(days)), opens=opens, minutes=minutes)
    ages = {day: now - (99 + day) * DAY - 60 * opens for day in plan.days or range(1, 70, every)}
    latest = [day for day, age in ages.items() if age >= 0][-1:]
    expected = [(day, 99 + day) for day in latest if ages[day] < 60 * minutes]
    assert [window[:2] for window in plan.windows(100, now, now)] == expected

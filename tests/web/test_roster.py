import contextlib
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emotide.errors import InputError
from emotide_hub.web.pages import roster
from emotide_hub.web.pages.roster import Invitee
from tests.workbooks import saved


def last_days(*cells, order=""):
    text = "participant,end date\n" + "".join(f'P{at},"{cell}"\n' for at, cell in enumerate(cells))
    return [entry.last_day for entry in roster.parse(text.encode(), order).entries]


def test_a_sheet_as_a_german_excel_saves_it():
    text = "Kohorte 3;;;\r\nParticipant ;End Date;Clinicians;Größe\r\n"
    text += "007;31.03.2030;nurse, doctor;1,8\r\nP2;;;\r\n;;;\r\n"
    assert roster.parse(text.encode("cp1252")) == roster.Roster(
        [Invitee("007", date(2030, 3, 31), ("nurse", "doctor")), Invitee("P2")], ["grösse"]
    )


@pytest.mark.parametrize(
    "cell",
    [
        "2030-03-04",
        "2030/3/4",
        "20300304",
        "47546",
        "47546,5",
        "4 March 2030",
        "March 4, 2030",
        "04-Mar-30",
        "2030-03-04 00:00:00",
    ],
)
def test_an_unambiguous_date_needs_no_order(cell):
    assert (
        last_days(cell)
        == last_days(cell, order="day")
        == last_days(cell, order="month")
        == [date(2030, 3, 4)]
    )


def test_the_order_comes_from_the_column_or_from_the_user():
    assert last_days("04/03/2030", "25/03/2030")[0] == last_days("3/4/30", "3/25/30")[0] == date(2030, 3, 4)
    assert last_days("04/03/2030", order="month") == [date(2030, 4, 3)]
    with pytest.raises(InputError, match=r"row 2: .* could be 2030-03-04 or 2030-04-03"):
        last_days("04/03/2030")


@pytest.mark.parametrize(
    "cells",
    [
        ["2030"],
        ["270304"],
        ["25/03/2030 - 25/06/2030"],
        ["March 2030"],
        ["4 March"],
        ["soon"],
        ["2030-31-03"],
        ["31/02/2030"],
        ["25/03/2030", "03/25/2030"],
    ],
)
def test_what_is_no_whole_date_is_refused_with_its_row(cells):
    with pytest.raises(InputError, match=r"row \d: the end date .* cannot be read"):
        last_days(*cells)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("participant\nP1\np1\n", "row 3: p1 is in row 2 too"),
        ("participant\n=1+1\n", "row 2: '=1.1' is no participant's code"),
        ("name\nP1\n", "missing: participant"),
        ("participant\n", "lists no participants"),
        ("participant\n" + "P\n" * 501, "too many participants; it must have 1 to 500"),
        ("participant,end,last day\nP1,,\n", "mean the same"),
    ],
)
def test_a_bad_sheet_is_told_why(text, cause):
    with pytest.raises(InputError, match=cause):
        roster.parse(text.encode())


def test_a_no_break_space_in_a_code_is_a_space():
    assert roster.parse("participant\nP\N{NO-BREAK SPACE}1".encode()).entries == [Invitee("P 1")]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text("0123456789/.-:, MarTZ+e٣²", max_size=24))
def test_no_cell_breaks_the_reader(cell):
    with contextlib.suppress(InputError):
        (day,) = last_days(cell)
        assert day is not None or not cell.strip()


def test_a_two_digit_year_could_come_first_so_the_user_is_asked():
    with pytest.raises(InputError, match=r"row 2: .* could be 2004-03-27 or 2027-03-04; choose"):
        last_days("27-03-04")
    assert (
        last_days("27-03-04", order="year") == last_days("Thu 4.3.27 9:30", order="day") == [date(2027, 3, 4)]
    )


@pytest.mark.parametrize(
    ("code", "encoding"), [("Иванов-1", "cp1251"), ("Dvořák", "cp1250"), ("Ж1", "cp1251")]
)
def test_a_code_is_never_a_guess_at_the_encoding(code, encoding):
    assert roster.parse(f"participant\n{code}".encode()).entries == [Invitee(code)]
    assert roster.parse(f"participant,name\nP1,{code}".encode(encoding)).entries == [Invitee("P1")]
    with pytest.raises(InputError, match=r"row 2: .* Windows-1251 .* CSV UTF-8"):
        roster.parse(f"participant\n{code}".encode(encoding))


@pytest.mark.parametrize("kind", ["xlsx", "ods"])
def test_a_workbooks_dates_need_no_order(kind):
    data = saved(kind, cohort=[["Participant", "End date"], [1001, date(2030, 3, 4)], ["Иванов-1"]])
    assert roster.parse(data).entries == [Invitee("1001", date(2030, 3, 4)), Invitee("Иванов-1")]


@pytest.mark.parametrize("code", ["रोगी-7", "ผู้ป่วย-7", "நோயாளி"])
def test_a_code_may_have_vowel_signs(code):
    assert roster.parse(f"participant\n{code}".encode()).entries == [Invitee(code)]

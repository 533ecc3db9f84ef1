import csv
import io
import tracemalloc
from datetime import date

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from emotide.errors import InputError
from emotide.io import sheets, tables
from tests.workbooks import saved

CLEAN = [{"id": "P001", "site": "Zürich, Süd"}, {"id": "007", "site": ""}]
TEXT = 'id,site\nP001,"Zürich, Süd"\n007,\n'


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("cp1252"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        "sep=;\nID; Site \nP001 ;Zürich, Süd\n;\n007\n;\n".encode(),
        "Cohort, spring\n\nid\tsite\t\nP001\tZürich, Süd\t\nid\tsite\n007\t\t\n".encode(),
        '"id", "site"\n"P001", "Zürich, Süd" \n"007",""'.encode(),
    ],
)
def test_a_table_reads_alike_however_it_was_saved(data):
    assert [row.cells for row in sheets.parse(data, ["id"])] == CLEAN


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "missing: id"),
        (b"name,site\nP001,a", "missing: id"),
        (b"id,site\n\n,a", "row 3: the id is empty"),
        (b"id,site\nP001,a,b", "row 2: more cells"),
        (b'id,site\nP001,"a\nP002,b\n', "row 2: a quote"),
        (b"id,site,Site\nP001,a,b", "two columns named 'site'"),
        (b"PK\x03\x04", "cannot be read as a workbook"),
        (b"id\n" + b"P001\n" * 100, "limit of 400 bytes"),
    ],
)
def test_a_refusal_names_the_row_and_the_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        list(sheets.parse(data, ["id"], limit=400))


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"id\n" + b"\n" * 2**20, "1,048,576 lines"), (b"id" + b"," * 2**14, "16,384 columns")],
    ids=["long", "wide"],
)
def test_a_table_larger_than_a_spreadsheet_is_refused(data, cause):
    with pytest.raises(InputError, match=cause):
        sheets.parse(data, ["id"])


def test_short_rows_under_a_wide_header_take_no_room_for_their_empty_cells():
    data = ",".join(["id", *map(str, range(5_000))]).encode() + b"\nP001" * 1_000
    tracemalloc.start()
    rows = list(sheets.parse(data, ["id"]))
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert (len(rows), rows[-1]["4999"], held < 20e6) == (1_000, "", True)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("ab é,;\t|\"'\n=", max_size=8), max_size=5), st.sampled_from(",;\t"))
def test_any_cell_survives(notes, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("id", "note"), *(("P001", note) for note in notes)])
    rows = sheets.parse(text.getvalue().encode(), ["id"])
    assert [row["note"] for row in rows] == [note.strip() for note in notes]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text(st.characters(categories=["L", "N", "S"]), min_size=1, max_size=12))
@example("\N{MINUS SIGN}0.25")
def test_utf_8_is_never_taken_for_another_encoding(text):
    assert [row["id"] for row in sheets.parse(f"id,x\n{text},1\n".encode(), ["id"])] == [text]


@settings(derandomize=True, deadline=None)
@given(st.binary(max_size=60) | st.text('id,;"\n\r\0 ', max_size=30).map(str.encode))
def test_any_bytes_give_rows_or_an_input_error(data):
    try:
        rows = list(sheets.parse(b"id,site\n" + data, ["id"]))
    except InputError as error:
        assert str(error).startswith("the table")
    else:
        assert all(row["id"] for row in rows)


@pytest.mark.parametrize("kind", ["xlsx", "ods"])
def test_a_workbook_gives_its_dates_and_whole_numbers_from_the_sheet_with_the_header(kind):
    rows = [
        [],
        [None, "Cohort"],
        [None, "ID", "Day", "x"],
        [None, 1001, date(2030, 3, 4), 1.25],
        [None, "007"],
    ]
    sheet = sheets.parse(saved(kind, empty=[], notes=[["Read me"]], people=rows), ["id"])
    assert [(row.number, *row.cells.values()) for row in sheet] == [
        (4, "1001", "2030-03-04", "1.25"),
        (5, "007", "", ""),
    ]


def test_a_workbook_loses_neither_a_second_table_nor_a_formulas_error_in_silence():
    rows = [["id", "day"], ["P001", "#N/A"]]
    assert [row["day"] for row in sheets.parse(saved("xlsx", one=rows), ["id"])] == ["#N/A"]
    with pytest.raises(InputError, match="sheets north, south"):
        sheets.parse(saved("xlsx", north=rows, south=rows), ["id"])


def test_a_workbook_is_limited_by_its_unpacked_size():
    data = saved("xlsx", one=[["id"], *[["P001"]] * 2_000])
    with pytest.raises(InputError, match="unpacks to more than the limit of 50,000"):
        sheets.parse(data, ["id"], limit=50_000)


@pytest.mark.parametrize(("word", "encoding"), [("Иванов", "cp1251"), ("Νίκος", "cp1253"), ("분노", "cp949")])
def test_another_script_is_not_read_as_windows_1252(word, encoding):
    (row,) = sheets.parse(f"id,note\nP001,{word}".encode(encoding), ["id"])
    assert row["id"] == "P001"
    with pytest.raises(InputError, match=r"row 2: the note is in an older encoding .* CSV UTF-8"):
        row["note"]


def test_a_wide_table_is_read_in_a_few_times_its_size():
    data = ",".join(["id", *map(str, range(2_000))]).encode() + (b"\nP001" + b",12" * 2_000) * 300
    tracemalloc.start()
    count = sum(row["1999"] == "12" for row in sheets.parse(data, ["id"]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (count, peak < 6 * len(data)) == (300, True)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text('x2=+-@;,\t\r\n" ', max_size=8), st.sampled_from(",;\t"))
@example("x;=2+2", ";")
def test_no_exported_cell_is_a_formula_under_any_list_separator(note, separator):
    text = "".join(tables.csv_chunks([{"a": note, "b": "P001", "c": note}]))
    for cells in csv.reader(io.StringIO(text, newline=""), delimiter=separator):
        assert not any(cell.lstrip(" ").startswith(tuple("=+-@")) for cell in cells)
    assert list(csv.reader(io.StringIO(text, newline="")))[1][2].replace("'", "") == note

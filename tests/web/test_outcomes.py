"""Importing attributes and dated scores. All the data here is made up."""

import io

import pandas
import pytest

from emotide_hub.backup.archive import back_up
from emotide_hub.backup.restore import restore
from emotide_hub.enrolment import participants, studies
from emotide_hub.staff import tokens
from emotide_hub.store import schema
from emotide_hub.store.hub import Hub
from tests.fleet import rows
from tests.web.site import DAY, Visitor
from tests.workbooks import saved

PLAIN = """participant,arm,date,HAM-D,notes
P001,active,2026-01-05,22,Seen with her sister
P001,,2026-02-02,0,
P002,placebo,2026-01-06,19.5,
P002,,2026-02-03,,
"""
HELD = [
    ("P001", "2026-01-05", "ham_d", 22), ("P001", "2026-02-02", "ham_d", 0), ("P001", None, "arm", "active"),
    ("P002", "2026-01-06", "ham_d", 19.5), ("P002", None, "arm", "placebo"),
]  # fmt: skip
REDCAP = """\
recno,redcap_event_name,redcap_repeat_instrument,redcap_repeat_instance,redcap_data_access_group,\
participant,surname,dob,consent_date,age,intake_complete,\
hamd_timestamp,hamd_date,hamd_1,hamd_total,hamd_complete,call_timestamp,cgi,drugs___1,call_complete
1,baseline_arm_1,,,leeds,P001,Doe,1980-03-04,2026-01-02,45,2,2026-01-09 10:00:00,2026-01-05,3,22,2,,,,
1,week_4_arm_1,,,leeds,,,,,,,,2026-02-02,1,11,1,,,,
1,week_4_arm_1,call,1,leeds,,,,,,,,,,,,2026-02-03 09:30:00,4,,2
1,week_4_arm_1,call,2,leeds,,,,,,,,,,,,2026-02-03 17:00:00,3,,2
2,baseline_arm_2,,,york,P002,Roe,1990-05-06,2026-01-03,UNK,0,,2026-01-06,2,19,2,,,,
2,week_4_arm_2,,,york,,,,,,,[not completed],2026-02-03,2,2,0,,,,
2,week_8_arm_2,,,york,,,,,,,,,,,0,,,,
"""


class Importer(Visitor):
    def __init__(self, site, account=None):
        secret = tokens.create(site.hub, "importer", account, writes=True)
        super().__init__(site, headers={"Authorization": f"Bearer {secret}"})

    def give(self, body, status=200, **query):
        sent = {"json": body} if isinstance(body, list) else {"content": body}
        response = self.post("/api/v1/outcomes", params={"study": "default", **query}, **sent)
        assert response.status_code == status, response.text
        return response.json()

    def counts(self, body, **query):
        answer = self.give(body, **query)
        return [answer[kind] for kind in ("added", "changed", "removed", "unchanged")]

    def held(self):
        found = self.rows("outcomes", study="default")
        return [(row["participant"], row["date"], row["name"], row["value"]) for row in found]


def with_two(site):
    for code in ("P001", "P002"):
        participants.invite(site.hub, code)
    return Importer(site)


@pytest.fixture
def importer(site):
    return with_two(site)


def test_a_preview_changes_nothing_and_a_second_import_nothing_more(any_site):
    importer = with_two(any_site)
    preview = importer.give(PLAIN, preview=True)
    assert (preview["applied"], preview["added"], preview["columns"]["notes"]) == (False, 5, "ignore")
    assert importer.held() == []
    assert importer.give(PLAIN) == preview | {"applied": True}
    assert importer.held() == HELD
    stored = any_site.all(schema.outcomes)
    assert importer.counts(PLAIN) == [0, 0, 0, 5] and any_site.all(schema.outcomes) == stored
    assert importer.give(PLAIN.replace(",22,", ",23,").replace("placebo", ""))["changes"] == [
        {"participant": "P001", "name": "ham_d", "date": "2026-01-05", "before": 22, "after": 23}
    ]
    entry = any_site.all(schema.audit)[-1]
    assert (entry.action, entry.subject, entry.people) == ("import outcomes", "default", "P001")
    assert entry.request.endswith(": 0 added, 1 changed, 0 removed, 3 unchanged")


@pytest.mark.parametrize(
    "body",
    [
        "Clinic ratings\n\n" + PLAIN.replace(",", ";").replace("19.5", "19,5").replace("P002", "p002"),
        PLAIN.replace("2026-01-05", "5 Jan 2026").replace("P001,,", "P001,NA,").replace("03,,", "03,NA,"),
        saved("xlsx", Ratings=[line.split(",") for line in PLAIN.splitlines()]),
        "Study ID,date,instrument,score\n" + "".join(f"{c},{d or ''},{n},{v}\n" for c, d, n, v in HELD),
        [dict(zip(("participant", "date", "name", "value"), one, strict=True)) for one in HELD],
    ],
    ids=["semicolons", "typed", "workbook", "long", "json"],
)
def test_each_way_of_writing_them_gives_the_same_values(importer, body):
    importer.give(body)
    assert importer.held() == HELD


def test_a_redcap_export_gives_totals_arms_and_sites_and_nothing_that_names_anyone(importer):
    answer = importer.give(REDCAP)
    assert answer["remarks"] == ["Left out: hamd_total in 1 incomplete form."]
    assert importer.held() == [
        ("P001", "2026-01-05", "hamd_total", 22), ("P001", "2026-02-02", "hamd_total", 11),
        ("P001", "2026-02-03", "cgi", 4), ("P001", "2026-02-03", "cgi", 3),
        ("P001", None, "age", 45), ("P001", None, "arm", 1), ("P001", None, "site", "leeds"),
        ("P002", "2026-01-06", "hamd_total", 19), ("P002", None, "arm", 2), ("P002", None, "site", "york"),
    ]  # fmt: skip
    assert importer.counts(pandas.read_csv(io.StringIO(REDCAP)).to_csv()) == [0, 0, 0, 10]
    assert importer.counts(REDCAP.replace("2026-02-02", "2026-02-01")) == [1, 0, 1, 9]  # a corrected date
    assert importer.counts(REDCAP, incomplete=True, score="hamd_1", preview=True) == [6, 0, 1, 9]


def test_the_table_can_be_sent_back_and_a_null_removes_a_value(importer):
    importer.give(REDCAP)
    assert importer.counts(importer.get("/api/v1/outcomes?study=default&format=csv").content) == [0, 0, 0, 10]
    assert importer.counts(importer.rows("outcomes", study="default")) == [0, 0, 0, 10]
    gone = [{"participant": "P001", "name": "cgi", "date": "2026-02-03", "value": None}]
    assert [importer.counts(gone) for _ in range(2)] == [[0, 0, 2, 0], [0, 0, 0, 1]]


def item(**changes):
    return [{"participant": "P001", "name": "ham_d", "date": "2026-01-05", "value": 1} | changes]


BAD = [
    (PLAIN.replace("19.5", "l9"), "row 4, ham_d: 'l9' is not a number"),
    (PLAIN.replace("19.5", '"1,234"'), "could be a fraction or over a thousand"),
    (PLAIN.replace("19.5", "1e999"), "too large"),
    (PLAIN.replace("2026-01-06", ""), "row 4, ham_d: the score has no date"),
    (PLAIN.replace("2026-01-06", "01/06/2026"), "could be 2026-06-01 or 2026-01-06"),
    (PLAIN.replace("2026-01-06", "2026-02-30"), "row 4: the date '2026-02-30' cannot be read"),
    (PLAIN.replace("2026-01-06", "2062-01-06"), "is not between 1970 and today"),
    (PLAIN.replace("2026-02-02", "2026-01-05"), "row 3: the ham_d of P001 on 2026-01-05 is 0, but 22"),
    (PLAIN.replace("P001,,", "P001,placebo,"), "the arm of P001 is 'placebo', but 'active' in row 2"),
    (PLAIN + "P009,active,2026-01-05,1,\n", "row 6: you have no participant 'P009' in this study"),
    (PLAIN + ",active,2026-01-05,1,\n", "row 6: the participant is empty"),
    (
        PLAIN.replace("notes", "entered_date").replace("Seen with her sister", "2026-01-07"),
        "leave one of them",
    ),
    (PLAIN.replace("participant", "who"), "needs a header with the column participant"),
    ("Record ID,Event Name,Total,Complete?\nP001,Baseline,3,Complete\n", "CSV (raw data)"),
    ("participant,arm\n", "no attribute or dated score"),
    (b"\x89PNG\r\n\x1a\n\0\0\x81\x8d", "is not UTF-8"),
    (item(day="2026-01-05"), "unknown field `day`"),
    (item(value=True), "Expected `float | str | null`"),
    (item(date=None), "item 1: ham_d has no date, but is one of the study's scores"),
    (item(name="?"), "item 1: '?' is no name"),
    (item(name="site", date=None, value="a\0b"), "control character"),
    ([item(name=f"s{number}")[0] for number in range(100)], "the limit is 100"),
]


def test_bad_input_is_told_why_and_changes_nothing(site, importer):
    importer.give(item(participant="P002"))
    before = site.all(schema.outcomes)
    for body, cause in BAD:
        assert cause in importer.give(body, 400)["detail"]
    assert "no column 'phq'" in importer.give(PLAIN, 400, score="phq")["detail"]
    assert "prevew" in importer.give(PLAIN, 400, prevew=True)["detail"]
    assert "give preview once" in importer.give(PLAIN, 400, preview=[True, False])["detail"]
    assert site.all(schema.outcomes) == before


def test_a_token_needs_the_scope_and_reaches_only_its_own_participants_in_the_study(site, importer):
    assert site.program().post("/api/v1/outcomes?study=default", content=PLAIN).status_code == 403
    own = Importer(site, site.clinician("own", "P001").account)
    assert "no participant 'P002'" in own.give(PLAIN, 400)["detail"]
    assert own.give(PLAIN, skip_unknown=True)["remarks"] == [
        "Left out, as not in this study: values of 1 participant (P002)."
    ]
    assert importer.held() == HELD[:3]
    studies.create(site.hub, "other")
    assert own.give(PLAIN, 404, study="other") and importer.give(PLAIN, 400, study="other")


def test_they_are_backed_up_and_neither_erasure_nor_withdrawal_is_undone(site, importer, tmp_path):
    site.hub.now.time -= 30 * DAY
    participants.withdraw(site.hub, "P001")
    site.hub.now.time += 30 * DAY
    assert "after withdrawal" in importer.give(PLAIN)["remarks"][0]
    back_up(site.hub, tmp_path / "backup.zip")
    restore(tmp_path / "backup.zip", tmp_path / "again")
    with Hub.open(tmp_path / "again") as again:
        assert rows(again, schema.outcomes) == site.all(schema.outcomes)
    participants.erase(site.hub, "P002")
    assert "erased" in str(importer.give(PLAIN)["remarks"])
    assert importer.held() == [HELD[0], HELD[2]]

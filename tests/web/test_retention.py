"""A study's retention period, which must never erase anyone before the warning has stood for its time."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from emotide_hub.backup.archive import back_up
from emotide_hub.backup.restore import restore
from emotide_hub.duties import retention
from emotide_hub.duties.rounds import Rounds
from emotide_hub.enrolment import participants, studies
from emotide_hub.store import schema, uptime
from emotide_hub.store.hub import Hub
from tests.fleet import estimate, rows, store
from tests.web.site import DAY, NOON, Clock, text_of

PATH, PAGE = "/studies/1/retention", {"Accept": "text/html"}


class Server:
    """Workers on one hub, and the time that truly passes for them."""

    def __init__(self, hub, workers=1, **options):
        self.hub, self.passed = hub, Clock()
        self.workers = [
            Rounds(hub, monotonic=self.passed, **{"pages": True} | options) for _ in range(workers)
        ]
        self.go()

    def go(self):
        for worker in self.workers:
            worker.go()

    def run(self, days, clock_speed=1):
        for _ in range(days):
            self.passed.time += DAY
            self.hub.now.time += DAY * clock_speed
            self.go()
        return erased(self.hub)


@pytest.fixture(autouse=True)
def long_steps(monkeypatch):
    """So that a round a day will do."""
    monkeypatch.setattr(uptime, "LONGEST_STEP", DAY)


def erased(hub):
    return [row.code for row in rows(hub, schema.participants, "id") if row.erased_at]


def fill(hub, days, ended=0):
    """P001's part `ended` so many days ago, and P002's has no end."""
    for code in ("P001", "P002"):
        store(hub, code, [(NOON - 60, estimate())])
    participants.set_end(hub, "P001", NOON - ended * DAY)
    retention.set_period(hub, 1, days)


def test_staff_are_warned_and_then_it_erases_for_good(any_site, tmp_path):
    site, hub = any_site, any_site.hub
    fill(hub, 35)
    studies.create(hub, "kept")
    participants.invite(hub, "P003", study="kept", ends_at=1)
    own, other = site.clinician("own", "P001").account, site.clinician("other", "P002").account
    back_up(hub, tmp_path / "backup.zip")
    server = Server(hub)

    def warns(account):
        return "1 participant will be erased, from 23 Mar 2026" in text_of(
            site.signed_in(account).get("/", headers=PAGE)
        )

    assert server.run(4) == [] and not warns(None)
    assert server.run(1) == [] and [warns(each) for each in (None, own, other)] == [True, True, False]
    assert "P001 23 Mar 2026, 13:00 Warned For 1 participant the period has no start" in site.signed_in(
        None
    ).read(PATH)
    assert server.run(30) == [] and server.run(1) == ["P001"]
    assert [row.participant for row in site.all(schema.estimates)] == [2]
    assert [row.order for row in rows(hub, schema.devices, "id")] == ["erase", "run", "run"]
    assert not warns(None) and "(hub) Erase participant" in site.signed_in(None).read("/audit?matching=P001")
    restore(tmp_path / "backup.zip", tmp_path / "again")
    with Hub.open(tmp_path / "again") as again:
        assert erased(again) == ["P001"]


def test_neither_a_racing_clock_nor_more_workers_cut_the_warning_short(any_site):
    fill(any_site.hub, 3650)
    server = Server(any_site.hub, workers=3)
    any_site.hub.now.time += 3650 * DAY
    assert server.run(31, clock_speed=100) == []
    assert server.run(1) == ["P001"]


def test_a_clock_that_is_put_right_ends_the_warning(site):
    fill(site.hub, 3650)
    server = Server(site.hub)
    site.hub.now.time += 4000 * DAY
    server.run(29)
    site.hub.now.time -= 4000 * DAY
    assert server.run(5) == [] and site.all(schema.retention_warnings) == []


def test_time_counts_only_while_someone_could_see_the_warning(site):
    fill(site.hub, 1, ended=400)
    assert Server(site.hub, pages=False).run(35) == []
    site.hub.now.time += 100 * DAY  # switched off
    server = Server(site.hub)
    server.passed.time += 100 * DAY  # suspended
    assert server.run(1) == []


@pytest.mark.parametrize(
    "change",
    [
        lambda hub: retention.set_period(hub, 1, 2),
        lambda hub: [retention.set_period(hub, 1, days) for days in (None, 10)],
        lambda hub: participants.set_end(hub, "P001", NOON - 500 * DAY),
        lambda hub: [
            retention.set_period(hub, studies.create(hub, "b"), 10),
            participants.change_study(hub, "P001", "b"),
        ],
    ],
    ids=["shortened", "off and on", "last day", "moved"],
)
def test_other_terms_get_a_whole_new_warning(site, change):
    fill(site.hub, 10, ended=400)
    server = Server(site.hub)
    server.run(30)
    change(site.hub)
    assert server.run(30) == [] and server.run(2) == ["P001"]


def test_someone_who_returns_is_kept(site):
    fill(site.hub, 10, ended=400)
    server = Server(site.hub)
    server.run(30)
    participants.set_end(site.hub, "P001", None)
    assert server.run(5) == []


def test_a_restored_backup_warns_anew(site, tmp_path):
    fill(site.hub, 10, ended=400)
    Server(site.hub).run(30)
    back_up(site.hub, tmp_path / "backup.zip")
    retention.set_period(site.hub, 1, 3650)
    restore(tmp_path / "backup.zip", tmp_path / "again", take_over=True)
    with Hub.open(tmp_path / "again", now=site.hub.now) as hub:
        server = Server(hub)
        assert server.run(30) == [] and server.run(1) == ["P001"]


def test_workers_at_once_erase_once(any_site):
    fill(any_site.hub, 10, ended=400)
    with any_site.hub.write() as connection:
        connection.execute(schema.fleet.update().values(uptime=31 * DAY))
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(retention.erase_next, [any_site.hub] * 4), key=bool) == [
            None,
            None,
            None,
            "P001",
        ]


def test_the_form_refuses_what_is_no_period_and_asks_before_it_starts_a_warning(site):
    fill(site.hub, None, ended=400)
    site.admin.headers["X-Emotide-Form"] = "1"
    for fields in ({}, *({"days": text} for text in ("0", "-1", "1.5", "²", "ten", "36526", "9" * 5000))):
        assert "whole number of days" in site.admin.submit(PATH, **fields).json()["detail"]
    question = site.admin.submit(PATH, days="365").json()
    assert "erases 1 participant for good" in question["detail"]
    assert site.all(schema.studies)[0].retention_days is None
    site.admin.submit(PATH, days="365", **{question["key"]: "Start the warning"})
    assert len(site.all(schema.retention_warnings)) == 1
    assert site.all(schema.audit)[-1].request.endswith("from no period to 365 days")
    site.admin.submit(PATH, days="")
    assert site.all(schema.retention_warnings) == []

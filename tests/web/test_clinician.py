"""What a clinician reads, prints and downloads, in Chromium."""

import csv
import io
import itertools
import random
import re
from collections import Counter

import msgspec
import pytest
from playwright.sync_api import expect

from emotide.protocol import wire
from emotide.protocol.channel import Channel
from emotide_hub import server
from emotide_hub.enrolment import participants
from emotide_hub.staff import sessions
from emotide_hub.staff.viewer import Viewer
from emotide_hub.web.pages import notes
from tests.fleet import CLASSES, Device, estimate, lifelike, store
from tests.web.lives import enrol
from tests.web.site import DAY, NOON, TODAY, Clock
from tests.web.test_browser import fits, tab

HOUR = 3600
TAUGHT = wire.Health(has_voice=True, taught=dict.fromkeys(CLASSES, 3))


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    with server.running(tmp_path_factory.mktemp("hub"), now=Clock()) as running:
        yield running


@pytest.fixture
def page(browser, clinic):
    with tab(browser, clinic) as opened:
        opened.goto(sessions.link(clinic.hub))
        expect(opened.locator("h1")).to_have_text("Caseload")
        yield opened


def show(page, path):
    page.goto(f"/participants/{path}")
    page.wait_for_selector("body[data-drawn]")


def tile(page, name):
    return page.locator(".tiles > div", has_text=name)


def days(sadness, last=1):
    """300 estimates a day with exactly these shares, up to so many days ago."""
    for ago, share in enumerate(reversed(sadness), last):
        for at in range(300):
            yield NOON - ago * DAY + at, estimate("sadness" if at < 300 * share else "neutral")


def test_the_report_has_a_flag_for_as_long_as_the_shift_lasts_and_whole_notes(page, clinic):
    device = Device(clinic.hub, "Long").enrol()
    device.send(health=TAUGHT)
    store(clinic.hub, "Long", days([0.1] * 28 + [0.3] * 40))
    text = "A long note. " * 150 + "The end."
    for day in range(10, 17):
        notes.add(
            clinic.hub,
            Viewer(None, "nurse", "administrator"),
            device.row().participant,
            f"2026-02-{day}",
            text,
        )
    show(page, "Long/report?days=7")
    expect(page.locator(".sheet .banner.flag")).to_contain_text("Sadness up since 7 Jan 2026")
    expect(page.locator(".sheet .typed")).to_have_text(
        [f"Note {day - 9}, {day} Feb, by nurse: {text}" for day in range(10, 17)]
    )
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) > 1  # the notes run on
    show(page, "Long/report?days=7&until=2026-01-05")
    expect(page.get_by_text("No change was flagged")).to_be_visible()


def test_an_acknowledged_flag_stays_so_when_its_first_days_arrive_late(page, clinic):
    Device(clinic.hub, "Late").enrol().send(health=TAUGHT)
    store(clinic.hub, "Late", [*days([0.1] * 28, last=11), *days([0.3] * 7)])
    show(page, "Late")
    page.get_by_role("button", name="Acknowledge Sadness up").click()
    expect(page.get_by_text("Acknowledged by")).to_be_visible()
    store(clinic.hub, "Late", days([0.3] * 3, last=8))
    show(page, "Late")
    expect(page.locator("p", has_text="Acknowledged by")).to_contain_text("6 Feb to 15 Feb")
    expect(page.locator("#flags .flag")).to_have_count(0)


def test_findings_say_what_was_taught_and_what_set_up_is_missing(page, clinic):
    device = Device(clinic.hub, "New").enrol()
    store(clinic.hub, "New", days([0.1] * 14 + [0.4] * 4))
    for changes, notice in (
        ({"taught": {"sadness": 0, "neutral": 9}}, "The wearer has not taught the model sadness"),
        ({"voice_unfinished": True}, "Voice set-up unfinished"),
        ({"has_voice": False, "outdated": ("voice",)}, "cannot use the wearer's voice profile"),
    ):
        device.send(health=msgspec.structs.replace(TAUGHT, **{"taught": {"neutral": 9}} | changes))
        page.goto("/?search=new")
        expect(page.locator("tbody")).to_contain_text(notice)
        expect(page.locator("tbody .chip.flag")).to_contain_text("Possible rise in sadness")
    show(page, "New")
    expect(tile(page, "Taught")).to_contain_text("1 of 4 emotions")
    assert "Sadness up" not in page.content()


@pytest.mark.parametrize("unverified", [False, True])
def test_the_downloads_reproduce_the_page(page, clinic, unverified):
    def download(name):
        with page.expect_download() as coming:
            page.get_by_role("link", name=name, exact=True).click()
        return csv.DictReader(io.StringIO(coming.value.path().read_text()))

    draw, code = random.Random(0), f"Mixed-{unverified}"
    own = [lifelike(draw, "model") for _ in range(80)] + [estimate("anger"), estimate(None)] * 10
    store(clinic.hub, code, [(NOON - DAY, body) for body in own + [estimate("sadness", verified=False)] * 90])
    show(page, f"{code}?days=7")
    if unverified:
        page.get_by_role("link", name="Include it").click()
        expect(page.get_by_text("Unverified speech is included")).to_be_visible()
    cells = page.locator("#numbers tr", has_text="2026-02-15").locator("td")
    expect(cells).to_have_count(9)

    sums = Counter()
    for row, name in itertools.product(download("Estimates"), CLASSES):
        sums[name] += float(row["speech_seconds"]) * float(row[f"weight:{name}"] or 0)
    (day,) = download("Shares by day")
    for name, cell in zip(CLASSES, cells.all_text_contents()[1:], strict=False):
        band = [float(day[prefix + name]) for prefix in ("", "low:", "high:")]
        assert cell == "{:.0%} ({:.0%} to {:.0%})".format(*band)
        assert band[0] == pytest.approx((+sums)[name] / (+sums).total(), abs=1e-4)
    assert (float(day["sadness"]) > 0.4) == unverified


def test_the_tiles_count_only_the_time_of_taking_part(page, clinic):
    def worn(ago, first, last):
        for hour in range(first, last):
            at = (TODAY - ago) * DAY + hour * HOUR
            yield at, wire.Coverage("listening", 1000 * HOUR, None, 120_000, 60_000, 20_000)
            yield at, estimate(speech_ms=120_000)

    store(clinic.hub, "Ended", [record for ago in range(14, 28) for record in worn(ago, 8, 22)])
    store(clinic.hub, "Evening", [*worn(2, 21, 22), *worn(1, 8, 22)])
    show(page, "Ended?days=28")
    expect(tile(page, "Listening")).to_contain_text("52%")
    participants.set_end(clinic.hub, "Ended", (TODAY - 13) * DAY)
    for code in ("Ended", "Evening"):
        show(page, f"{code}?days=28")
        expect(tile(page, "Listening")).to_contain_text("100%")
        expect(tile(page, "Speech a day")).to_contain_text("28 min")
        expect(tile(page, "set aside").locator("strong")).to_have_text("10%")
        page.goto(f"/?search={code}")
        expect(page.locator("tbody")).to_contain_text("100%")


def test_agreement_has_its_baseline_and_a_gap_its_minutes(page, clinic):
    pairs = [("neutral", "neutral")] * 6 + [("anger", "neutral")] * 3 + [("anger", "anger")]
    records = [(NOON - 9, wire.Prompt(True, "answered", None, *pair)) for pair in pairs]
    store(clinic.hub, "Asked", [*records, (NOON - 9_000, wire.Coverage("paused", 9_000_000))])
    show(page, "Asked")
    expect(tile(page, "Agrees")).to_contain_text(
        re.compile(r"70%[\s\S]*Always guessing neutral would agree 90%")
    )
    expect(page.locator("#gaps")).to_contain_text("2 hours 30 minutes")


def test_on_a_phone_a_day_is_found_by_date_and_nothing_is_clipped(page, clinic):
    enrol(clinic.hub, "Zoë-Łuk", [0.1] * 14 + [0.5] * 4, per_day=80, spread=0.1)
    page.set_viewport_size({"width": 360, "height": 740})
    page.get_by_label("Participant").fill("zoe-luk")
    page.get_by_role("button", name="Find").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    assert fits(page)
    for view in ("/report", "", "?days=1&until=2026-02-15"):
        show(page, f"Zoë-Łuk{view}")
        outside = """[...document.querySelectorAll("svg text")].map(e => e.getBoundingClientRect())
            .filter(box => box.width && (box.left < 0 || box.right > innerWidth)).length"""
        assert fits(page) and page.evaluate(outside) == 0
        chart, key = (page.locator(part).first.bounding_box() for part in ("#trend svg", ".key"))
        assert chart["y"] + chart["height"] <= key["y"]
    page.get_by_label("Last day shown").fill("2026-02-03")
    page.get_by_role("button", name="Go", exact=True).click()
    expect(page.get_by_text("Tuesday 3 Feb 2026")).to_be_visible()
    page.get_by_role("link", name="Today").click()
    expect(page.get_by_text("Monday 16 Feb 2026")).to_be_visible()


def test_only_emotions_have_hues_and_no_two_bars_look_alike_in_grey(page, clinic):
    store(clinic.hub, "Hues", days([0.2] * 2))
    show(page, "Hues")
    traces = page.evaluate("document.getElementById('trend').data")
    hues = [trace["line"]["color"] for trace in traces if trace.get("mode") == "lines+markers"]
    bars = [trace["marker"] for trace in traces if trace.get("type") == "bar"]
    assert len(set(hues)) == len(CLASSES) and len(bars) == 9
    greys = [(bytes.fromhex(bar["color"][1:]), bar["pattern"]["shape"]) for bar in bars]
    assert all(max(colour) - min(colour) < 30 for colour, _ in greys)
    for (one, pattern), (other, its_pattern) in itertools.combinations(greys, 2):
        assert pattern != its_pattern or abs(one[1] - other[1]) >= 35


def test_an_upload_through_the_broker_appears_on_an_open_page(page, clinic):
    device = Device(clinic.hub, "Live").enrol()
    show(page, "Live")
    expect(page.get_by_text("Nothing was recorded")).to_be_visible()
    page.get_by_label("Note", exact=True).fill("Half typed")
    records = [device.record(NOON - 60 + at, estimate("sadness", speech_ms=3_000)) for at in range(12)]
    records.append(device.record(NOON - 900, wire.Coverage("paused", 600_000)))
    with Channel(clinic.broker, device.name, device.seal) as channel:
        assert channel.connection.ready.wait(60)
        assert len(channel.ask(device.batch(records), 60).stored) == 13
    expect(page.locator("#utterances .point")).to_have_count(12)
    expect(page.locator("#numbers tr", has_text="11:00")).to_contain_text("100% (76% to 100%)")
    expect(page.locator("#gaps")).to_contain_text("Paused by the wearer")
    expect(page.get_by_label("Note", exact=True)).to_have_value("Half typed")

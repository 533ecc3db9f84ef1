import json
import re

from emotide.protocol import wire
from emotide_hub.enrolment import devices, participants
from emotide_hub.store import schema
from emotide_hub.web.pages import rendering
from tests.fleet import Device, estimate, store
from tests.web.site import DAY, NOON, TODAY, text_of

HOUR = 3600
HOSTILE = "</script><img src=x onerror=alert(1)>"


def drawn(site, query=""):
    page = site.admin.get(f"/participants/P001{query}").text
    return json.loads(re.search(r'id="drawn"[^>]*>(.*?)</script>', page)[1])


def span(start, state, seconds, reason=None):
    return start, wire.Coverage(state, 1000 * seconds, reason)


def said(start, count, label="neutral", **changes):
    return [(start + at, estimate(label, speech_ms=4_000, **changes)) for at in range(count)]


def test_charts_tell_a_share_from_too_little_speech_and_from_a_gap_in_local_time(any_site):
    morning = (TODAY - 4) * DAY - HOUR  # 08:00 in Tokyo
    records = said(morning, 15) + said(morning, 5, "sadness") + said(morning + DAY, 3)
    records += [
        span(morning + day * DAY, state, HOUR) for day, state in enumerate(["listening"] * 3 + ["paused"])
    ]
    store(
        any_site.hub,
        "P001",
        [
            *records,
            (morning, wire.SelfReport("anger", "prompt")),
            (morning, wire.SelfReport("anger", "setup")),
        ],
        540,
    )
    data = drawn(any_site, "?days=7")
    trend = data["trend"]
    assert trend["times"] == [day * DAY for day in range(TODAY - 4, TODAY + 1)]
    assert trend["shares"][2] == [[0.25, 0.1119, 0.4687], None, None, None, None]
    assert trend["heard"] == [True, True, True, False, False]
    assert trend["reports"][0] == [1, 0, 0, 0, 0]
    assert (trend["coverage"]["paused"][3], trend["coverage"]["off"]) == (1, [15, 23, 23, 8, 0])
    assert sorted(data["map"]["cells"]) == [[2, 8, 1.3, [0, 0, 25, 75]], [3, 8, 0.2, None]]
    assert data["map"]["listened"] == [0, 0, 256, 256, 256, 0, 0]
    day = drawn(any_site, "?days=1&until=2026-02-12")
    assert day["trend"]["shares"][2][8][0] == 0.25 and len(day["utterances"]) == 20


def test_unverified_speech_is_marked_and_in_shares_only_on_request(site):
    store(site.hub, "P001", said(NOON - 100, 40, "sadness", verified=False))
    store(site.hub, "P001", said(100, 60), certain=False)
    text = site.admin.read("/participants/P001")
    assert "Shares leave out 3 minutes of speech that was not verified" in text and "not verified" in text
    assert "Not shown: 4 minutes of speech whose time is uncertain" in text
    assert drawn(site)["trend"]["shares"][2][11] is None
    assert drawn(site, "?unverified=true")["trend"]["shares"][2][11][0] == 1
    assert "Unverified speech is included" in site.admin.read("/participants/P001/report?unverified=true")


def test_changes_of_round_model_and_device_are_marked(any_site):
    versions = [("b", 0), ("b", 1), ("b", 1), ("a", 1)]
    store(
        any_site.hub,
        "P001",
        [
            (NOON - (4 - at) * DAY, estimate(model=model, round=round))
            for at, (model, round) in enumerate(versions)
        ],
    )
    store(any_site.hub, "P001", [(NOON - DAY - HOUR, estimate(model="b", round=1))])
    Device(any_site.hub, "P001", replaces=1).enrol()
    store(any_site.hub, "P001", [(NOON - 5, estimate())])
    assert [(time // DAY - TODAY, text) for time, _, text in drawn(any_site)["marks"]] == [
        (-3, "Personalised: round 1"), (-1, "Model changed to a"), (0, "New device"),
    ]  # fmt: skip


def test_gaps_are_merged_and_have_their_reasons(site):
    start = TODAY * DAY
    fault = [span(start + HOUR + at, "microphone", 300, "unplugged") for at in range(0, 1200, 300)]
    store(
        site.hub, "P001", [span(start, "listening", HOUR), *fault, span(start + 5 * HOUR, "paused", 3 * HOUR)]
    )
    assert (
        "16 Feb 2026, 08:00 4 hours No record yet: off, or offline "
        "16 Feb 2026, 05:00 3 hours Paused by the wearer "
        "16 Feb 2026, 01:20 3 hours 40 minutes Device off "
        "16 Feb 2026, 01:00 20 minutes Microphone fault (unplugged) Download"
    ) in site.admin.read("/participants/P001")


def test_agreement_counts_only_random_prompts_whose_answers_stand(site):
    def prompts(count, random, answer, **more):
        return [(NOON - 9, wire.Prompt(random, "answered", guess="anger", answer=answer, **more))] * count

    store(site.hub, "P001", prompts(3, True, "anger") + prompts(20, False, "neutral"))
    assert "Unknown 3 random prompts answered" in site.admin.read("/participants/P001")
    store(site.hub, "P001", prompts(2, True, "neutral") + prompts(4, True, "neutral", report="0" * 16 + "-1"))
    store(site.hub, "P001", [(NOON, wire.Tombstone("0" * 16 + "-1"))])
    assert "Agrees with wearer 60% 23% to 88%, from 5 random prompts" in site.admin.read("/participants/P001")


def test_the_caseload_puts_silent_and_twinned_devices_before_the_rest(any_site):
    hub = any_site.hub
    fleet = [Device(hub, f"P00{number}").enrol() for number in range(5)]
    for device in fleet:
        device.send(health=wire.Health(has_voice=True))
    participants.withdraw(hub, "P000")
    with hub.write() as connection:
        connection.execute(
            schema.devices.update().where(schema.devices.c.id.in_([1, 4])).values(last_contact=NOON - 3 * DAY)
        )
        connection.execute(schema.devices.update().filter_by(id=3).values(twin_at=NOON))
    devices.revoke(hub, 5)
    text = any_site.admin.read("/")
    assert re.findall(r"P00\d", text) == ["P002", "P003", "P004", "P001", "P000"]
    assert "3 of 5 participants need attention" in text and text.count("Silent device") == 1
    for part in (
        "P002 Two devices as one",
        "P003 Silent device Not heard from for 3 days",
        "P004 Erasure pending",
    ):
        assert part in text
    assert re.findall(r"P00\d", any_site.admin.read("/?search=p003")) == ["P003"]


def test_a_long_caseload_has_pages(site, monkeypatch):
    monkeypatch.setattr(rendering, "PAGE", 2)
    for number in range(3):
        participants.invite(site.hub, f"P00{number}")
    assert "skip=2" in site.admin.get("/").text
    assert re.findall(r"P00\d", site.admin.read("/?skip=2")) == ["P002"]


def test_a_note_is_dated_limited_and_deleted_only_by_its_author(any_site):
    participants.invite(any_site.hub, "P001")
    nurse, doctor = (any_site.clinician(name, "P001") for name in ("nurse", "doctor"))
    address = "/participants/P001/notes"
    assert (
        nurse.submit(address + "?days=7", date="2026-02-10", text="Dose halved")
        .headers["location"]
        .endswith("P001?days=7")
    )
    assert "10 Feb 2026 · nurse Dose halved" in doctor.read("/participants/P001")
    assert "the limit is 2,000" in text_of(nurse.submit(address, date="2026-02-10", text="x" * 2_001), 400)
    assert "is not a date" in text_of(nurse.submit(address, date="10/02/2026", text="x"), 400)
    assert [who.submit(address + "/1/delete").status_code for who in (doctor, nurse)] == [404, 303]


def test_what_people_and_devices_type_stays_text_beside_the_caution(site):
    site.admin.submit("/studies", name=HOSTILE)
    Device(site.hub, "P001", study=HOSTILE).enrol().send(health=wire.Health(model=HOSTILE, problem=HOSTILE))
    store(
        site.hub,
        "P001",
        [(NOON - 900, estimate(HOSTILE, model=HOSTILE)), span(NOON - 900, "microphone", 600, HOSTILE)],
    )
    site.admin.submit("/participants/P001/notes", date="2026-02-16", text=HOSTILE)
    site.admin.submit("/account/tokens", name=HOSTILE)
    own = [f"/participants/P001{page}" for page in ("", "/report", "/manage")]
    for path in (
        "/",
        *own,
        "/devices",
        "/releases",
        "/studies",
        "/studies/2",
        "/invite",
        "/audit",
        "/account",
    ):
        response = site.admin.get(path)
        assert HOSTILE in text_of(response) and "<img src=x" not in response.text, path
        assert "no diagnosis and no emergency service" in response.text

from dataclasses import replace

import msgspec
import numpy as np
import pytest

from emotide.protocol import wire
from emotide_hub.enrolment import participants
from emotide_hub.flags import detection, overviews
from emotide_hub.flags.history import History
from emotide_hub.flags.scales import Scales
from emotide_hub.flags.teaching import Teaching
from emotide_hub.store import schema
from tests.fleet import estimate, store
from tests.needs import eventually
from tests.web.drift import BASELINE, TAUGHT, Scenario, counted, found, history, is_sadness_up
from tests.web.lives import enrol, life
from tests.web.site import DAY, NOON, TODAY, Visitor

# With little variation every case is clear, so that these need no statistics. benchmarks/flags.py has those.
CALM = Scenario(days=BASELINE + 14, spread=0.2)
SHIFT = replace(CALM, shift=BASELINE)
SEEDS = range(5)


def titles(scenario, seed):
    return [flag.title for flag in found(scenario, seed) if flag.measure != "reports"]


@pytest.mark.parametrize(
    "changes",
    [{}, {"rough": True}, {"rounds": True}, {"rounds": True, "update": BASELINE + 1, "update_bias": -1.0}],
)
def test_a_shift_is_flagged_once_within_four_days_and_dated(changes):
    for seed in SEEDS:
        (flag,) = (flag for flag in found(replace(SHIFT, **changes), seed) if flag.measure == "share")
        assert is_sadness_up(flag) and flag.raised < BASELINE + 4 and abs(flag.since - BASELINE) <= 3


@pytest.mark.parametrize(
    "event",
    [{"update": BASELINE}, {"update": BASELINE, "bridges": False}, {"room": BASELINE}, {"device": BASELINE}],
)
def test_an_event_alone_raises_no_flag_though_it_would_if_the_hub_did_not_know_of_it(event):
    for seed in SEEDS:
        assert titles(replace(CALM, **event), seed) == []
        assert "Sadness up" in titles(replace(CALM, **event, told=False), seed)


@pytest.mark.parametrize("event", [{"gap": range(BASELINE, BASELINE + 7)}, {"wild": BASELINE}])
def test_a_gap_or_one_wild_day_raises_no_flag(event):
    assert [titles(replace(CALM, **event), seed) for seed in SEEDS] == [[]] * len(SEEDS)


def test_a_shift_after_a_gap_is_flagged():
    assert titles(replace(SHIFT, gap=range(BASELINE - 7, BASELINE)), 0) == ["Sadness up"]


def test_less_speech_is_flagged_in_a_quieter_room_but_not_in_a_louder_one():
    def with_less_speech(decibels):
        past = history(CALM, 0)
        past.slices = [
            row if row[0] < BASELINE else (*row[:6], row[6] // 5, row[7] + decibels * row[5], *row[8:])
            for row in past.slices
        ]
        return [flag.sentence for flag in detection.find(past).flags if flag.measure == "minutes"]

    assert with_less_speech(12) == []
    (sentence,) = with_less_speech(-12)
    assert sentence.startswith("Minutes of speech a day fell from 15 to 3 (29 Jan to ")


def test_self_reports_are_flagged_without_any_speech():
    told = [
        (day, "sadness" if day >= 30 or at == day % 8 else "neutral") for day in range(34) for at in range(4)
    ]
    (flag,) = detection.find(History(0, 33, reports=told)).flags
    assert flag.sentence == (
        "Self-reports of sadness rose from 16 of 120 to 16 of 16 "
        "(31 Jan to 3 Feb, against 30 comparable days before)."
    )


def test_a_rollback_returns_to_the_old_scale_and_a_round_without_a_bridge_keeps_it():
    low, high = {"a": 10, "b": 90}, {"a": 20, "b": 80}
    scales = Scales(
        "ab",
        [(1, wire.Bridge("old", 4, "new", 4, low, high)), (1, wire.Bridge("new", 4, "old", 5, high, low))],
    )
    assert scales.of(1, "new", 9).offset[:, 0] == pytest.approx([0.693, 0.1], abs=1e-3)
    assert scales.of(1, "old", 5).offset.ravel() == pytest.approx([0] * 4)
    assert (
        len({scales.of(*key).chain for key in [(1, "old", 5), (1, "new", 4), (2, "old", 5), (1, "other", 0)]})
        == 3
    )


@pytest.mark.parametrize(("utterances", "flagged"), [(3_000, True), (60, False)])
def test_a_shift_that_only_bridges_of_few_utterances_make_is_not_flagged(utterances, flagged):
    slices = [
        counted(day, 1, "model", 2 * day, label, count, 3_000 * count, 0)
        for day in range(BASELINE + 4)
        for label, count in (("sadness", 30), ("neutral", 270))
    ]

    def bridge(to, before, after):
        tallies = ({"sadness": utterances * n, "neutral": utterances * (100 - n)} for n in (before, after))
        return 1, wire.Bridge("model", to - 1, "model", to, *tallies)

    # The measured share never moves. Two bridges a day cancel out, until one of them is missing.
    bridges = [bridge(to, *((25, 10) if to % 2 else (10, 25))) for to in range(1, 2 * BASELINE)]
    past = History(0, BASELINE + 3, slices, bridges)
    assert any(map(is_sadness_up, detection.find(past).flags)) == flagged


def test_a_flag_comes_from_stored_records_and_stays_acknowledged(any_site):
    enrol(any_site.hub, "P001", [0.1] * 14 + [0.5] * 4, per_day=80, spread=0.1, update=16, utc_offset=-480)
    enrol(any_site.hub, "P000", [0.1] * 2, per_day=40)
    nurse = any_site.clinician("nurse", "P000", "P001")
    assert "Sadness up since 12 Feb 2026. The share of sadness rose from" in nurse.read("/participants/P001")
    caseload = nurse.read("/")
    assert "1 of 2 participants needs attention" in caseload and caseload.index("P001") < caseload.index(
        "P000"
    )

    with any_site.hub.read() as connection:
        person = participants.find(connection, "P001")
    for flag in overviews.current(any_site.hub, person).flags:
        fields = {"kind": flag.kind, "raised": f"2026-02-{flag.raised - TODAY + 16}"}
        assert nurse.submit("/participants/P000/acknowledge", **fields).status_code == 404
        assert nurse.submit("/participants/P001/acknowledge", **fields).status_code == 303
    store(any_site.hub, "P001", life(TODAY, [0.5], per_day=80, utc_offset=-480), -480)
    any_site.hub.now.time += 21 * 3600
    nurse = any_site.signed_in(nurse.account)
    assert "Acknowledged by nurse, 21 hours ago" in nurse.read("/participants/P001")
    assert "Sadness up" not in nurse.read("/")


@pytest.mark.parametrize(
    ("verified", "certain", "flagged"), [(True, True, True), (False, True, False), (True, False, False)]
)
def test_only_verified_speech_at_certain_times_is_flagged(site, verified, certain, flagged):
    enrol(site.hub, "P001", [0.1] * 16, per_day=60, spread=0.1)
    sad = [
        (NOON - day * DAY + at, estimate("sadness", verified=verified, model="default-3f9a1c"))
        for day in (1, 2, 3, 4)
        for at in range(90)
    ]
    store(site.hub, "P001", sad, certain=certain)
    assert ("Sadness up" in site.admin.read("/participants/P001")) == flagged


def flat(sadness, **changes):
    """Days of 300 estimates with exactly these shares, or with no speech for None."""
    slices = [
        counted(day, 1, "model", 0, label, count, 3_000 * count, -55)
        for day, share in enumerate(sadness)
        if share is not None
        for label, count in (("sadness", round(300 * share)), ("neutral", round(300 * (1 - share))))
    ]
    return detection.find(replace(History(0, len(sadness) - 1, slices, taught=TAUGHT), **changes))


@pytest.mark.parametrize(
    ("after", "spans"),
    [
        ([0.3] * 90, [(0, 89, True)]),
        ([0.3] * 4 + [0.1] * 2 + [0.3] * 10, [(0, 15, True)]),
        ([0.3] * 20 + [0.1] * 5, [(0, 19, False)]),
        ([0.3] * 4 + [0.1] * 5 + [0.3] * 6, [(0, 3, False), (9, 14, True)]),
        ([0.3] * 45 + [0.7] * 5, [(0, 49, True), (45, 49, True)]),
    ],
    ids=["lasting", "with a dip", "over", "twice", "worse again"],
)
def test_a_flag_covers_its_shift_from_start_to_end(after, spans):
    found = filter(is_sadness_up, flat([0.1] * BASELINE + after).flags)
    assert sorted((flag.since - BASELINE, flag.until - BASELINE, flag.ongoing) for flag in found) == spans


def weighed(sadness, bridges=()):
    """The flags of days with these mean weights. A bridge's round begins on the day of its number."""
    slices = [
        (day, 1, "model", day, label, 150, 450_000, 0, 150, 135_000, round(900_000 * weight))
        for day, own in enumerate(sadness)
        for label, weight in (("sadness", own), ("neutral", 1 - own))
    ]
    return detection.find(History(0, len(sadness) - 1, slices, bridges, taught=TAUGHT)).flags


@pytest.mark.parametrize(
    ("usual", "words"),
    [(0.1, "from 10% to 30%"), (-0.1, "from 0% to 10%"), (-0.3, "Signs of sadness rose by 20 points")],
)
def test_a_rise_in_weights_is_flagged_even_below_zero(usual, words):
    (flag,) = weighed([usual] * BASELINE + [usual + 0.2] * 4)
    assert is_sadness_up(flag) and words in flag.sentence


def test_weights_that_wander_around_zero_raise_few_flags():
    random = np.random.default_rng(0)
    assert sum(len(weighed(random.normal(0.02, 0.08, 183))) for _ in range(10)) <= 3


def test_a_round_that_lifts_a_negative_sum_is_bridged():
    before, after = ({"sadness": 3_000 * part, "neutral": 3_000 * (100 - part)} for part in (-20, 5))
    sent = msgspec.msgpack.encode(wire.Bridge("model", BASELINE - 1, "model", BASELINE, before, after))
    days = [-0.2] * BASELINE + [0.05] * 7
    assert weighed(days) and not weighed(days, [(1, msgspec.msgpack.decode(sent, type=wire.Bridge))])


def test_why_no_change_can_be_flagged_is_told_truly():
    assert flat([0.1] * 9).blind[0] == "No baseline yet" and flat([0.1] * 10).blind is None
    silent = flat([0.1] * BASELINE + [0.3] * 7 + [None] * 7)
    assert [flag.title for flag in silent.flags] == ["Sadness up"]
    assert silent.blind[0] == "Too little recent speech"


@pytest.mark.parametrize("taught", [{}, {(1, "sadness"): Teaching(3, 40)}, {(2, "sadness"): Teaching(3, 0)}])
def test_a_flag_is_only_possible_unless_that_device_had_been_taught_the_class(taught):
    (flag,) = flat([0.1] * BASELINE + [0.3] * 14, taught=taught).flags
    assert flag.title == "Possible rise in sadness" and "had not taught the model sadness" in flag.sentence


@pytest.mark.parametrize(("error", "flagged"), [(25, False), (0, True)])
def test_the_change_from_labels_to_weights_raises_no_flag_even_under_one_model(site, error, flagged):
    def day(ago, **changes):
        return [
            (NOON - ago * DAY + at, estimate("sadness" if at < 6 else "neutral", **changes))
            for at in range(60)
        ]

    store(site.hub, "P001", [record for ago in range(7, 27) for record in day(ago)])
    weighed = {"weights": (0, 0, 60, 40), "error": error}  # with no error it is the control: the same method
    store(site.hub, "P001", [record for ago in range(1, 7) for record in day(ago, **weighed)])
    text = site.admin.read("/participants/P001")
    assert ("share of sadness rose" in text, "Building a new baseline" in text) == (flagged, not flagged)


@pytest.mark.parametrize(
    ("minutes", "reason"),
    [
        ((20, 30, 2), ""),
        ((20, 300, 2), ""),  # the television is on
        ((4, 6, 0), ""),  # a quiet few days
        ((8, 30, 14), "42 minutes of speech was set aside, and 24 minutes kept"),
        ((4, 46, 2), "8% of 2 hours 36 minutes of speech was taken as theirs, against 38% before"),
    ],
)
def test_speech_that_goes_to_others_or_is_set_aside_is_told_from_silence(site, minutes, reason):
    def day(ago, heard):
        return NOON - ago * DAY, wire.Coverage(
            "listening", 36_000_000, None, *(60_000 * each for each in heard)
        )

    store(site.hub, "P001", [day(ago, minutes if ago <= 3 else (20, 30, 2)) for ago in range(1, 20)])
    text = site.admin.read("/")
    assert ("speech may be getting dropped" in text) == bool(reason) and reason in text


def test_flags_are_worked_out_in_the_background_but_never_for_the_erased(site, monkeypatch):
    monkeypatch.setattr(overviews, "_PAUSE", 0.01)
    for code in ("P001", "P002"):
        enrol(site.hub, code, [0.1], per_day=20)
    (_, stale) = sorted(overviews.due(site.hub))
    participants.erase(site.hub, "P002")
    overviews.refresh(site.hub, stale)
    with Visitor(site):  # which starts and stops the application
        eventually(lambda: site.all(schema.overviews))
    assert [row.participant for row in site.all(schema.overviews)] == [1]
    assert overviews.due(site.hub) == []

from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import emotide
from emotide.errors import InputError
from emotide.prompts import Outcome, Prompt, PromptPolicy, PromptSettings

MODEL = emotide.load_model("is09")
TEMPLATE = emotide.Tracker(MODEL).classify(np.random.default_rng(0).normal(0, 0.1, 16_000), 16_000)
LONDON, LOS_ANGELES, TOKYO = map(ZoneInfo, ("Europe/London", "America/Los_Angeles", "Asia/Tokyo"))
END_OF_SLOT = datetime(2027, 3, 1, 9, 45, tzinfo=UTC)  # when the policy stops waiting for something better
SURE_NEUTRAL = (0.01, 0.01, 0.01, 0.97)


class Day:
    """A tracker whose stream is all gaps, with estimates made to order."""

    def __init__(self, start=datetime(2027, 3, 1, 8, tzinfo=UTC), history=(), seed=0, **settings):
        self.tracker = emotide.Tracker(MODEL)
        self.policy = PromptPolicy(self.tracker, PromptSettings(**settings), history=history, seed=seed)
        self.start, self.zone, self.rng = start, LONDON, np.random.default_rng(seed)
        self.asked = []

    @property
    def now(self):
        return (self.start + timedelta(seconds=self.tracker.position)).astimezone(self.zone)

    def say(self, probabilities=None, doubt=None):
        probabilities = self.rng.dirichlet([1] * 4) if probabilities is None else probabilities
        self.tracker.gap(3)
        end = self.tracker.position
        estimate = replace(
            TEMPLATE,
            start=end - 3,
            end=end,
            doubt=doubt,
            probabilities=dict(zip(MODEL.classes, probabilities, strict=True)),
            features=self.rng.normal(size=TEMPLATE.features.shape).astype("float32"),
        )
        self.policy.observe(estimate)
        return estimate

    def wait(self, seconds):
        self.tracker.gap(seconds)
        event = self.policy.poll(self.now)
        if isinstance(event, Prompt):
            self.asked.append((self.now, event))
        return event

    def chatter(self, hours):
        for _ in range(int(hours * 12)):
            self.say()
            self.wait(20)
            self.wait(277)


def check_manners(times, per_day=6):
    assert all(8 <= time.hour < 21 for time in times)
    assert all(b.timestamp() - a.timestamp() >= 45 * 60 for a, b in pairwise(times))
    assert max(Counter(time.date() for time in times).values()) <= per_day


def test_a_talkative_wearer_gets_six_prompts_a_day_spread_over_it_across_a_clock_change():
    day = Day(datetime(2027, 3, 26, tzinfo=UTC))  # British clocks go forward on the 28th
    day.chatter(4 * 24 - 2)
    times = [time for time, _ in day.asked]
    check_manners(times)
    assert len(times) == 24
    assert sum(time.hour >= 18 for time in times) >= 4


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from([LONDON, LOS_ANGELES, TOKYO]), st.integers(3, 20)), max_size=4))
def test_travel_brings_no_prompt_at_night_and_no_extra_one(journey):
    day = Day()
    day.chatter(13)
    for day.zone, hours in journey:
        day.chatter(hours)
    check_manners([time for time, _ in day.asked])


def test_a_night_worker_is_asked_at_night():
    day = Day(quiet_from=7, quiet_until=19)
    day.chatter(24)
    assert len(day.asked) == 6
    assert all(not 7 <= time.hour < 19 for time, _ in day.asked)


@pytest.mark.parametrize("step", [timedelta(hours=3), timedelta(days=2), timedelta(days=-400)])
def test_a_step_of_the_clock_does_not_shorten_the_gap_or_stop_the_prompts(step):
    day = Day(random_share=0)
    day.say()
    assert isinstance(day.wait(20), Prompt)
    day.start += step
    day.chatter(0.7)
    assert len(day.asked) == 1
    day.chatter(5)
    assert len(day.asked) > 1


@pytest.mark.parametrize("step", [timedelta(0), timedelta(days=-400)])
def test_a_restart_brings_no_extra_prompt_even_with_a_stale_clock(step):
    day = Day(random_share=0)
    day.say()
    day.wait(20)
    again = Day(day.now + step, day.policy.history, random_share=0)
    again.chatter(0.7)
    assert not again.asked
    again.chatter(5)
    assert again.asked


def test_a_prompt_waits_for_the_end_of_the_conversation_and_is_about_recent_speech():
    day = Day(END_OF_SLOT, random_share=0)
    for _ in range(100):
        day.say()
        assert day.wait(5) is None
    day.tracker.last_speech = day.tracker.position + 5  # somebody else has the last word
    assert day.wait(15) is None
    prompt = day.wait(6)
    assert day.tracker.position - prompt.estimate.end <= 90


def test_old_speech_is_not_asked_about():
    day = Day(random_share=0)
    day.say()
    assert day.wait(100) is None
    assert day.policy.latest() is None


def test_an_active_prompt_picks_the_uncertain_utterance_but_not_a_noisy_one():
    day = Day(random_share=0)
    day.say(SURE_NEUTRAL)
    uncertain = day.say((0.1, 0.1, 0.35, 0.45))
    day.say((0.25,) * 4, doubt="noise")
    assert day.wait(20).estimate is uncertain


def test_an_active_prompt_prefers_a_class_that_lacks_reports():
    day = Day(END_OF_SLOT, random_share=0)
    for label in ("anger", "happiness", "neutral") * 3:
        day.tracker.report(day.say(), label)
    day.wait(100)
    day.say((0.7, 0.1, 0.1, 0.1))
    sad = day.say((0.1, 0.1, 0.7, 0.1))
    day.say((0.1, 0.7, 0.1, 0.1))
    assert day.wait(20).estimate is sad


def test_in_company_it_takes_more_doubt_to_be_asked():
    def asks(company):
        day = Day(datetime(2027, 3, 1, 6, tzinfo=UTC), random_share=0)
        for _ in range(24):
            day.say((0.1, 0.1, 0.1, 0.7))
            day.wait(300)
        day.say((0.1, 0.1, 0.2, 0.6))
        day.tracker.last_speech = day.tracker.position + company
        return day.wait(20) is not None

    assert (asks(company=False), asks(company=True)) == (True, False)


def test_a_quarter_of_prompts_are_random_and_those_ignore_the_model():
    day = Day(per_day=288, gap_minutes=0, quiet_from=0, quiet_until=0, expiry_minutes=0.1)
    for _ in range(3_000):
        day.say(SURE_NEUTRAL)
        day.say((0.25,) * 4)
        day.wait(20)
        day.wait(30)
    picks = Counter((p.kind, p.estimate.probabilities["neutral"] > 0.9) for _, p in day.asked)
    random = picks["random", True] + picks["random", False]
    assert 0.2 < random / picks.total() < 0.3
    assert 0.4 < picks["random", True] / random < 0.6
    assert picks["active", True] == 0


@pytest.mark.parametrize(
    ("share", "label", "agreed"), [(1, "neutral", True), (1, "anger", False), (0, "neutral", None)]
)
def test_only_a_random_prompt_measures_agreement(share, label, agreed):
    day = Day(random_share=share)
    while day.policy.prompt is None:
        day.say(SURE_NEUTRAL)
        day.wait(60)
    outcome = day.policy.answer(label)
    assert (outcome.guess, outcome.agreed) == ("neutral", agreed)
    assert [report.label for report in day.tracker.reports] == [label]


def test_a_prompt_expires_and_cannot_be_answered_late():
    day = Day(random_share=0)
    day.say()
    prompt = day.wait(20)
    with pytest.raises(InputError, match="sadnes"):
        day.policy.answer("sadnes")
    assert day.wait(299) is None
    assert day.wait(2) == Outcome(prompt, "expired")
    with pytest.raises(InputError, match="expired"):
        day.policy.answer("anger")


def test_a_study_can_turn_prompts_off():
    day = Day(per_day=0)
    day.chatter(3)
    assert not day.asked


def test_bad_settings_and_a_time_without_a_zone_are_refused():
    with pytest.raises(InputError, match="random_share must be from 0 to 1"):
        PromptSettings(random_share=25)
    with pytest.raises(InputError, match="time zone"):
        Day().policy.poll(datetime(2027, 3, 1))


def test_a_class_without_reports_is_asked_about_before_a_doubt_between_taught_ones():
    day = Day(END_OF_SLOT, random_share=0)
    for label in ("neutral", "happiness"):
        day.tracker.report(day.say(SURE_NEUTRAL), label)
    day.say((0.02, 0.48, 0.02, 0.48))
    angry = day.say((0.9, 0.04, 0.02, 0.04))
    assert day.wait(20).estimate is angry

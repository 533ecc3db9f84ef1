import numpy as np
import pytest

from emotide import InputError, Tracker
from emotide.listening.conversation import Conversation
from emotide.state import State
from emotide_training import acoustics
from tests.voices import OTHER_VOICE, SAMPLE, model, read, sentences

RATE = 16_000
PAUSE = np.zeros(RATE, "float32")


def set_up(path=SAMPLE):
    tracker = Tracker(model())
    for sentence in sentences(path)[:2]:
        tracker.add_voice(sentence, RATE)
    return tracker


def conversation():
    """The sample's voice speaks first and third."""
    turns = [sentences(path)[number] for number in (2, 3) for path in (SAMPLE, OTHER_VOICE)]
    return np.concatenate([part for turn in turns for part in (turn, PAUSE)])


def test_without_a_profile_everyone_is_heard_and_nobody_is_verified():
    assert [e.verified for e in Tracker(model()).feed(conversation(), RATE)] == [False] * 4


@pytest.mark.parametrize(("wearer", "turns"), [(SAMPLE, slice(0, 4, 2)), (OTHER_VOICE, slice(1, 4, 2))])
@pytest.mark.parametrize("gain", [1, 0.03])
def test_only_the_wearers_turns_become_estimates(wearer, turns, gain):
    everyone, tracker = Tracker(model()).feed(conversation() * gain, RATE), set_up(wearer)
    kept = tracker.feed(conversation() * gain, RATE)
    assert [(e.start, e.verified) for e in kept] == [(e.start, True) for e in everyone[turns]]
    assert tracker.last_speech == everyone[-1].end  # prompts wait for the partner too


def test_the_profile_is_saved_and_serves_both_shipped_models():
    restored = Tracker.restore(model("is09"), set_up().save())
    assert len(restored.feed(conversation(), RATE)) == 2
    restored.clear_voice()
    assert len(restored.feed(conversation(), RATE)) == 4


def test_set_up_counts_speech_alone():
    tracker = Tracker(model())
    assert tracker.add_voice(np.zeros(3 * RATE), RATE) == 0
    assert not tracker.has_voice
    assert tracker.add_voice(read(SAMPLE), RATE) == tracker.voice_seconds == pytest.approx(18, abs=2)


def test_set_up_in_an_emotion_makes_self_reports():
    tracker = Tracker(model())
    with pytest.raises(InputError, match="unknown label"):
        tracker.add_voice(read(OTHER_VOICE), RATE, "glum")
    assert not tracker.has_voice
    tracker.add_voice(read(OTHER_VOICE), RATE, "sadness")
    assert [report.label for report in tracker.reports] == ["sadness"] * 4


@pytest.mark.parametrize("first", [SAMPLE, OTHER_VOICE])
def test_an_utterance_is_split_where_the_speaker_changes_after_a_tenth_of_a_second(first):
    turns = [
        acoustics.spoken(sentences(path)[2]) * 0.08
        for path in sorted((SAMPLE, OTHER_VOICE), key=first.__ne__)
    ]
    sound = np.concatenate([PAUSE, turns[0], PAUSE[: RATE // 10], turns[1], PAUSE])
    (whole,), tracker = Tracker(model()).feed(sound, RATE), set_up()
    (own,), change = tracker.feed(sound, RATE) + tracker.flush(), 1.05 + len(turns[0]) / RATE
    wanted = (whole.start, change) if first == SAMPLE else (change, whole.end)
    assert (own.start, own.end) == pytest.approx(wanted, abs=0.1)
    assert tracker.tally == pytest.approx((own.speech, whole.speech - own.speech, 0))


def judged(monkeypatch, *chances):
    """A tracker that gives each utterance in turn these chances of being the wearer's."""
    tracker, left = set_up(), list(chances)
    monkeypatch.setattr(
        Conversation, "_chances", lambda _, __, talk, ___: np.full(len(talk.prints), left.pop(0))
    )
    return tracker


def turn(number=2):
    return np.concatenate([sentences()[number], PAUSE])


@pytest.mark.parametrize(
    "settle", [Tracker.flush, lambda t: t.gap(5), lambda t: t.feed(np.zeros(29 * RATE), RATE)]
)
def test_a_doubtful_turn_waits_but_not_for_long(monkeypatch, settle):
    tracker = judged(monkeypatch, 0.75)
    assert (
        tracker.feed(np.concatenate([turn(), np.zeros(20 * RATE, "float32")]), RATE) == [] and tracker.waiting
    )
    (late,) = settle(tracker)
    assert late.verified and late.start < 0.5 and not tracker.waiting


@pytest.mark.parametrize(("later", "count"), [(0.99, 2), (0.01, 0)])
def test_the_next_turn_settles_a_doubtful_one_in_order(monkeypatch, later, count):
    tracker = judged(monkeypatch, 0.5, later)
    starts = [e.start for e in tracker.feed(turn(2), RATE) + tracker.feed(turn(3), RATE)]
    assert starts == sorted(starts) and len(starts) == count and not tracker.waiting


def test_speech_that_cannot_be_attributed_is_set_aside_and_counted(monkeypatch):
    tracker = judged(monkeypatch, 0.45)
    assert tracker.feed(turn(), RATE) + tracker.flush() == []
    assert tracker.tally[:2] == (0, 0) and tracker.tally.set_aside > 1


def answered(tracker):
    (voice,) = State.read(tracker.save()).voices.values()
    return list(voice.answered)


@pytest.mark.parametrize(("anchored", "grows"), [(0.99, True), (0.9, False)])
def test_an_answer_grows_the_profile_only_where_the_set_up_vouches_for_it(monkeypatch, anchored, grows):
    tracker = judged(monkeypatch, 0.99, anchored)
    report = tracker.report(*tracker.feed(turn(), RATE), "sadness")
    assert answered(tracker) == [report.id] * grows
    tracker.undo(report.id)
    assert answered(tracker) == []


def test_a_disowned_voice_counts_against_later_turns_and_is_never_saved(monkeypatch):
    chances, judge = [], Conversation._chances

    def lenient(*arguments):
        chances.append(judge(*arguments))
        return np.ones_like(chances[-1])

    tracker, like = set_up(), acoustics.faster(turn(), 0.9)
    saved = tracker.save()
    monkeypatch.setattr(Conversation, "_chances", lenient)
    (other,) = tracker.feed(like, RATE)
    tracker.report(other, "anger")
    tracker.not_me(other)
    tracker.gap(600)
    tracker.feed(like, RATE)
    assert chances[-1].mean() < chances[0].mean() / 2
    assert tracker.save() == saved

"""What a device and its hub say to each other. docs/protocol.md is the prose of this module.

Messages are MessagePack arrays, and numbers in them are integers, because every byte costs radio time.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Raw, Struct

from emotide.bundle.manifest import Label
from emotide.language import ENGLISH, Catalogue
from emotide.prompts import PromptSettings
from emotide.questionnaires.instrument import MAX_OPTIONS, MAX_QUESTIONS
from emotide.questionnaires.schedule import Plan, ShortName

if TYPE_CHECKING:
    import emotide

VERSION = 1
MAX_MESSAGE = 128_000  # bytes on the wire
MAX_CHUNK = 120_000  # bytes of a release in one message
MAX_RECORDS = 2_000  # in one batch
WHOLE = 10_000  # a probability of 1
STEP = 0.2  # of a contribution's means, in deviations of one utterance
UNIT = 100  # a weight, or an error, of 1; weights are noisy, so rounding them averages out
THOUSAND = 1_000  # a voice measure of 1

Name = Label
Line = Annotated[str, Meta(pattern=r"\A[^\x00]{0,500}\Z")]
Text = Annotated[str, Meta(pattern=r"\A[^\x00]{0,20000}\Z")]
Key = Annotated[bytes, Meta(min_length=32, max_length=32)]
RunId = Annotated[str, Meta(pattern=r"\A[0-9a-f]{16}\Z")]
RecordId = Annotated[str, Meta(pattern=r"\A[0-9a-f]{16}-[0-9]{1,10}\Z")]
Count = Annotated[int, Meta(ge=0, lt=2**31)]
Serial = Annotated[int, Meta(ge=0, lt=2**53)]
Instant = Annotated[int, Meta(gt=-(2**43), lt=2**43)]  # milliseconds
Share = Annotated[int, Meta(ge=0, le=WHOLE)]
Weight = Annotated[int, Meta(ge=-100 * UNIT, le=100 * UNIT)]
Thousandths = Annotated[int, Meta(ge=-100 * THOUSAND, le=1_000 * THOUSAND)]
_Label = Annotated[str, Meta(pattern=r"\A[^\x00]{0,64}\Z")]
Tally = Annotated[dict[_Label, Count], Meta(max_length=9)]
Totals = Annotated[dict[_Label, Annotated[int, Meta(gt=-(2**31), lt=2**31)]], Meta(max_length=9)]
Order = Literal["run", "stop", "erase"]


class Packed(Struct, array_like=True, frozen=True, gc=False):
    """Sent as an array: its tag, if it has one, then its fields in order."""


# Records: what a device keeps until the hub has acknowledged it.


class Estimate(Packed, tag=1, frozen=True):
    duration_ms: Annotated[int, Meta(ge=0, le=3_600_000)]
    speech_ms: Annotated[int, Meta(ge=0, le=3_600_000)]
    probabilities: Annotated[dict[Name, Share], Meta(min_length=1, max_length=8)]
    label: Name | None
    doubt: Name | None
    noise_db: Annotated[int, Meta(ge=-200, le=50)]
    verified: bool
    model: Name
    round: Count
    # In the order of `probabilities`, or empty where the sound cannot be judged. None means 1 for the label.
    weights: tuple[Weight, ...] | None = None
    error: Annotated[int, Meta(ge=0, le=10 * UNIT)] = 0

    def __post_init__(self) -> None:
        if self.weights and (len(self.weights), sum(self.weights)) != (len(self.probabilities), UNIT):
            raise ValueError(f"there must be a weight for each class, and they must add up to {UNIT}")

    @classmethod
    def of(cls, estimate: emotide.Estimate) -> Estimate:
        """What is shared of a tracker's estimate: never its features."""
        classes, weights = estimate.probabilities, estimate.weights
        return cls(
            duration_ms=round((estimate.end - estimate.start) * 1000),
            speech_ms=round(estimate.speech * 1000),
            probabilities=dict(zip(classes, _parts(classes.values(), WHOLE), strict=True)),
            label=estimate.label,
            doubt=estimate.doubt,
            noise_db=round(min(max(estimate.noise_db, -200), 50)),
            verified=bool(estimate.verified),
            model=estimate.model,
            round=estimate.round,
            weights=_parts((weights.get(name, 0) for name in classes), UNIT) if weights else (),
            error=round(estimate.error * UNIT),
        )


def _parts(values: Iterable[float], whole: int) -> tuple[int, ...]:
    """Values that add up to 1, as integers that add up to `whole`."""
    parts = [round(value * whole) for value in values]
    parts[parts.index(max(parts))] += whole - sum(parts)
    return tuple(parts)


class SelfReport(Packed, tag=2, frozen=True):
    label: Name
    source: Literal["prompt", "unprompted", "setup"]
    estimate: RecordId | None = None


class Prompt(Packed, tag=3, frozen=True):
    """Made once the outcome is known, and timed when the question was put."""

    random: bool  # only these measure agreement
    outcome: Literal["answered", "skipped", "not_me", "expired"]
    estimate: RecordId | None = None
    guess: Name | None = None  # the model's likeliest class before it learned from the answer
    answer: Name | None = None
    report: RecordId | None = None  # the self-report that the answer made, which the wearer may undo


class Coverage(Packed, tag=4, frozen=True):
    state: Literal["listening", "paused", "microphone", "waiting", "off"]
    duration_ms: Annotated[int, Meta(ge=0, le=400 * 86_400_000)]
    reason: Name | None = None
    # Speech that was attributed during the span.
    wearer_ms: Count = 0
    others_ms: Count = 0
    set_aside_ms: Count = 0  # to nobody


class Tombstone(Packed, tag=5, frozen=True):
    """Takes back a record of the same device, whether it arrives before or after it."""

    target: RecordId


class Consent(Packed, tag=6, frozen=True):
    version: Name


class Withdrawal(Packed, tag=7, frozen=True):
    erase: bool = False  # the wearer also asks for the hub's data to be erased


class Bridge(Packed, tag=8, frozen=True):
    """How the same recent utterances are weighed before and after a change of model or round."""

    from_model: Name
    from_round: Count
    model: Name
    round: Count
    before: Totals  # of weights, so a rare class's may be negative
    after: Totals


class Measures(Packed, tag=9, frozen=True):
    """The summary of one local hour's voice measures, timed at the last of its turns."""

    turns: Annotated[int, Meta(ge=1, le=10_000)]
    speech_ms: Annotated[int, Meta(ge=1, le=7_200_000)]
    noise_db: Annotated[int, Meta(ge=-200, le=50)]
    method: Name  # only summaries of the same one can be compared
    # In thousandths, and the order of `emotide.measures.MEASURES`.
    values: Annotated[tuple[Thousandths, ...], Meta(min_length=6, max_length=6)]


class Answers(Packed, tag=10, frozen=True):
    """To one questionnaire, timed when the wearer sent them."""

    name: ShortName
    instrument: Name  # its version
    day: Annotated[int, Meta(ge=0, lt=100_000)]  # local, since 1970, on which it was due
    study_day: Annotated[int, Meta(ge=1, lt=100_000)]
    # The place of the chosen option for each question, or None where it was skipped.
    choices: Annotated[
        tuple[Annotated[int, Meta(ge=0, lt=MAX_OPTIONS)] | None, ...], Meta(max_length=MAX_QUESTIONS)
    ]
    high_from: Annotated[float, Meta(ge=-1e9, le=1e9)] | None = None  # the study's at the time
    believed_ms: Instant | None = None  # Unix time by the device, from which it worked out the days


Body = (
    Measures | Estimate | SelfReport | Prompt | Coverage | Tombstone | Consent | Withdrawal | Answers | Bridge
)


class Record(Packed, frozen=True):
    number: Count
    monotonic_ms: Instant  # of its start, on the boot's clock
    utc_offset: Annotated[int, Meta(ge=-1080, le=1080)]  # minutes
    body: Raw  # decoded apart, so that one bad record does not hold up its batch


class Series(Packed, frozen=True):
    """Records of one run of the agent in one boot."""

    run: RunId
    origin_ms: Instant  # Unix time at which the boot's clock read 0
    anchored: bool  # the origin was measured against the hub's clock; otherwise it is a guess
    records: Annotated[list[Record], Meta(max_length=MAX_RECORDS)]
    redated: bool = False  # these times replace those under which the records were sent before


def record_id(run: str, number: int) -> str:
    return f"{run}-{number}"


# Releases.


class Signed(Packed, frozen=True):
    body: Annotated[bytes, Meta(max_length=32_000)]  # not to be parsed before the signature is checked
    signer: Key
    signature: Annotated[bytes, Meta(min_length=64, max_length=64)]


class Offer(Packed, frozen=True):
    number: Count  # not signed, and good only for naming the release in a refusal
    release: Signed | None  # None where there is only a change of keys to tell of
    rotations: list[Signed] = []  # oldest first


class Outcome(Packed, frozen=True):
    """How far one release has come on a device."""

    number: Count
    state: Literal[
        "downloading", "checking", "set-up", "refused", "probation", "comparing", "running", "restored"
    ]
    reason: Line | None = None
    reports: Count = 0  # self-reports that were held out, each in its turn
    old_right: Count = 0  # of those, how many each model labelled as the wearer did
    new_right: Count = 0


class ReleaseStatus(Packed, frozen=True):
    running: Count = 0  # the release in use; 0 before the first
    highest: Count = 0  # of those seen with a good signature
    installed: Outcome | None = None  # of the last release that was swapped in
    offered: Outcome | None = None  # of one offered since


class ChunkRequest(Packed, tag=14, frozen=True):
    digest: Key  # SHA-256 of the whole part
    offset: Count


class Chunk(Packed, tag=23, frozen=True):
    data: Annotated[bytes, Meta(max_length=MAX_CHUNK)]


# State.


class Settings(Struct, frozen=True, kw_only=True):
    """A study's choices. Sent as a map."""

    consent_text: Text = (
        "This device listens to your speech and estimates the emotion in it. It shares those estimates, "
        "your answers, the times at which it listened and its own health with the study team. "
        "Sound is never stored or sent. Nobody watches live. You can pause or withdraw at any time."
    )
    crisis_contact: Line = ""
    classes: Annotated[tuple[Name, ...], Meta(min_length=2, max_length=8)] = (
        "anger",
        "happiness",
        "sadness",
        "neutral",
    )
    class_names: Annotated[dict[Name, Name], Meta(max_length=8)] = {}  # shown in place of a class's own
    prompts: PromptSettings = PromptSettings()
    hide_timeline: bool = False
    allow_unverified: bool = False  # store estimates before voice set-up
    voice_measures: bool = False  # send hourly summaries of them, once the wearer has been told
    cohort: bool = False  # ask wearers for a contribution; only their own agreement gives one
    sync_seconds: Annotated[float, Meta(ge=0.1, le=86_400)] = 300.0

    @property
    def consent_version(self) -> str:
        return hashlib.sha256(self.consent_text.encode()).hexdigest()[:12]


class Desired(Packed, frozen=True):
    version: Serial  # only rises
    order: Order
    settings: Settings
    ends_ms: Instant | None = None  # Unix time at which the participant's part ends
    offer: Offer | None = None
    plan: Plan | None = None  # of questionnaires
    catalogue: Catalogue = ENGLISH  # the wearer's language; the settings' texts are in it already


class Health(Packed, frozen=True):
    model: Name | None = None
    battery: Annotated[int, Meta(ge=0, le=100)] | None = None  # percent
    disk_full: bool = False
    has_voice: bool = False
    problem: Line | None = None
    release: ReleaseStatus = ReleaseStatus()
    refused: Tally = {}  # records that the hub refused and the device still holds, by reason
    zone: Name | None = None  # the wearer's, as the IANA database names it
    taught: Tally | None = None  # by class, the self-reports that the running model has learned from
    outdated: Annotated[tuple[Name, ...], Meta(max_length=8)] = ()  # "voice", "reports": to be given again
    voice_unfinished: bool = False  # the voice set-up was begun, and has not heard enough yet
    measuring: bool = False  # the wearer has been told of voice measures, and the model gives them
    contributes: bool = False  # without it, the hub deletes this device's contribution


class Contribution(Packed, frozen=True):
    """By class, how many self-reports, and their mean in the model's views: signed bytes, each of STEP."""

    views: Name
    means: Annotated[dict[Name, tuple[Count, Annotated[bytes, Meta(max_length=256)]]], Meta(max_length=8)]


# From a device.


class Enrol(Packed, tag=11, frozen=True):
    secret: Annotated[bytes, Meta(max_length=32)]
    simulated: bool = False


class Hello(Packed, tag=12, frozen=True):
    """Asks for the time, the turn and the desired state. Replaying it achieves nothing."""

    version: Serial  # of the desired state that the device holds


class Batch(Packed, tag=13, frozen=True):
    """With no records, a heartbeat."""

    epoch: Count
    turn: Serial  # from the last reply; each is good for one batch
    run: RunId
    version: Serial
    health: Health
    unsent: Count  # records that wait behind these
    series: Annotated[list[Series], Meta(max_length=MAX_RECORDS)]
    contribution: Contribution | None = None  # where the hub may not have it yet


class Farewell(Packed, tag=15, frozen=True):
    """The device has wiped the wearer's data, on the hub's order or by a reset."""

    lost: Count = 0  # records that the hub never stored


# From the hub.


class Welcome(Packed, tag=21, frozen=True):
    password: str | None  # of the device's own broker login, whose name is the device's
    desired: Desired


class Reply(Packed, tag=22, frozen=True):
    now_ms: Instant
    epoch: Count  # changes when the hub is restored from a backup
    turn: Serial
    taken: bool  # false after a hello, and for a batch that was out of turn
    stored: list[str]
    refused: list[str]
    desired: Desired | None  # unless the device holds it already
    reasons: list[Name] = []  # one for each of `refused`


class Refusal(Packed, tag=24, frozen=True):
    reason: str


class Nudge(Packed, tag=25, frozen=True):
    """Unasked: the desired state has changed. Nothing depends on its arrival."""

    version: Serial


Request = Enrol | Hello | Batch | ChunkRequest | Farewell
Answer = Welcome | Reply | Chunk | Refusal | Nudge

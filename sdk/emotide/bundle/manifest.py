"""What a bundle says about itself."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

FORMAT = 2  # 1 is read too: it has a speaker threshold, and neither share weights nor conditions
SLOTS = 8  # classes that the graphs have room for: the trained ones, then a study's own
SPEECH_ROW, SPEECH_MEMORY = 576, (1, 1, 128)  # the shapes that the speech graph takes

Name = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9][A-Za-z0-9_.-]{0,39}\Z")]
Label = Annotated[str, Meta(pattern=r"\A[^\x00-\x1f]{1,64}\Z")]  # no NUL, which PostgreSQL cannot store
Share = Annotated[float, Meta(ge=0, le=1)]
Frames = Annotated[int, Meta(ge=1, le=1_000)]  # of 32 ms
Decibels = Annotated[float, Meta(ge=-100, le=100)]
Shape = tuple[Annotated[int, Meta(ge=1)], ...]


class Gate(Struct, frozen=True, kw_only=True):
    """The detector sleeps while the speech band is at the room's floor, and hears the rest at one level."""

    floor_frames: Frames = 48  # the floor is the least power of the last one or two such spans
    rise_db: Decibels = 5  # over the floor, to wake the detector
    hold_frames: Frames = 8  # that it then stays awake
    target_db: Decibels = -26  # the level at which it hears the loudest recent frame
    decay_db: Decibels = 0.2  # by which that frame is forgotten, per frame
    headroom_db: Decibels = 15  # keeps the floor this far under the target


class Utterances(Struct, frozen=True, kw_only=True):
    """How the detector's probabilities become utterances."""

    likely: Share = 0.3  # an utterance spans its frames of this probability
    certain: Share = 0.9
    fewest_certain: Frames = 14  # for it to count; more than most sneezes and coughs give
    pause: Frames = 11  # ends an utterance
    lead: Frames = 4  # kept before it
    tail: Frames = 2  # kept after it
    longest: Frames = 280  # a longer one is cut
    cut_within: Frames = 100  # at the least speech-like of so many last frames

    def __post_init__(self) -> None:
        if self.likely > self.certain or self.cut_within >= self.longest or self.fewest_certain < 4:
            raise ValueError(
                "its utterances need likely <= certain, cut_within < longest and 4 certain frames"
            )


class Adaptation(Struct, frozen=True, kw_only=True):
    """The settings of one ASPF round. The defaults are the paper's."""

    iterations: Annotated[int, Meta(ge=0, le=1_000)] = 25
    steps: Annotated[int, Meta(ge=1, le=1_000)] = 10  # per iteration
    pairs: Annotated[int, Meta(ge=1, le=1_024)] = 32  # per step; fixed in the step graph
    rate: Share = 5e-4  # Adam's
    likelihood_rate: Annotated[float, Meta(ge=0, le=100)] = 0.1  # lambda of equation 3


class Abstention(Struct, frozen=True, kw_only=True):
    """The least evidence on which an estimate gets a label."""

    confidence: Share = 0.5
    snr_db: float = 6.0
    clipped: Share = 0.02  # most samples that may sit at the clip's peak
    speech: float = 0.4  # seconds
    ordinary: str | None = None  # the class that needs no confidence until two classes have reports
    cold: dict[str, Share] = {}  # the confidence of an untaught emotion, until the ordinary class has reports
    calm: dict[str, Share] = {}  # the same once that class alone has; with less, the speech is ordinary
    conditions: dict[
        Label, Share
    ] = {}  # in the order of that graph's outputs, and the chance that is a doubt


class SpeakerCheck(Struct, frozen=True, kw_only=True):
    space: Name  # changes whenever the voice vectors do
    size: Annotated[int, Meta(ge=1, le=4_096)]
    threshold: float  # least chance that counts as the wearer; in format 1, least score
    other: Share = 0.3  # most chance that counts as someone else; speech between the two is set aside
    clear: Share = 0.9  # a turn that is this sure to be, or not to be, the wearer's does not wait
    wait_seconds: Annotated[float, Meta(ge=0, le=30)] = 28  # that a doubtful turn waits for more of the talk
    piece_seconds: Annotated[float, Meta(ge=0.3, le=10)] = 0.6  # the shortest that gets a print of its own
    context_pieces: Annotated[int, Meta(ge=1, le=200)] = 48  # that are judged together
    context_seconds: Annotated[float, Meta(ge=0, le=3_600)] = 120  # after which a piece is forgotten


class Notice(Struct, frozen=True):
    """Credit for data or weights that went into the bundle."""

    work: str
    licence: str
    credit: str
    use: Literal["emotion", "listening"] = "emotion"  # listening: the speech detector and the speaker check


class TestVector(Struct, frozen=True, kw_only=True):
    tolerance: Annotated[float, Meta(gt=0, le=1e-2)]
    expected: dict[str, list[float]]


class Manifest(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    name: Name
    classes: Annotated[tuple[Label, ...], Meta(min_length=2, max_length=SLOTS)]
    space: Name  # changes whenever the features do
    size: Annotated[int, Meta(ge=1, le=65_536)]  # of a feature vector
    extractor: Literal["graph", "opensmile"] = "graph"
    piece_seconds: Annotated[float, Meta(ge=1, le=30)] = 5  # the most that the features graph hears at once
    gate: Gate = Gate()
    utterances: Utterances = Utterances()
    adaptation: Adaptation = Adaptation()
    abstention: Abstention = Abstention()
    speaker: SpeakerCheck | None = None
    measures: Name | None = None  # the method of its voice measures, if it has them
    notices: tuple[Notice, ...] = ()
    population: dict[Name, Shape] = {}  # the arrays in population.f32, in order; without any, no refit
    base: Label | None = None  # the id of the bundle that this one was refitted from
    scores: dict[str, float] = {}  # measured on held-out speakers
    measured_on: Annotated[str, Meta(pattern=r"\A[^\x00-\x1f]{0,300}\Z")] = ""  # who they were, in words
    hashes: dict[str, str] = {}  # SHA-256 of every other part
    test: TestVector | None = None

    def __post_init__(self) -> None:
        if len(set(self.classes)) < len(self.classes):
            raise ValueError(f"its classes repeat a name: {', '.join(self.classes)}")

    @property
    def views(self) -> str | None:
        """The id of what the views graph gives. A bundle shares it with its refits."""
        return f"{self.space}-{self.hashes['views.onnx'][:8]}" if self.population else None

    @property
    def graphs(self) -> list[str]:
        """The names of those that the bundle holds."""
        names = ["speech", "prepare", "classify", "step"]
        if self.population:
            names.append("views")
        if self.extractor == "graph":
            names.append("features")
        if self.measures:
            names.append("measures")
        if self.speaker:
            names += ["speaker"] if self.format == 1 else ["voice", "attribution"]
        return [*names, "conditions"] if self.abstention.conditions else names

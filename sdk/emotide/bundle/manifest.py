"""What a bundle says about itself."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

FORMAT = 1
SLOTS = 8  # classes that the graphs have room for: the trained ones, then a study's own

Name = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9][A-Za-z0-9_.-]{0,39}\Z")]
Label = Annotated[str, Meta(pattern=r"\A[^\x00-\x1f]{1,64}\Z")]  # no NUL, which PostgreSQL cannot store
Share = Annotated[float, Meta(ge=0, le=1)]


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


class SpeakerCheck(Struct, frozen=True, kw_only=True):
    space: Name  # changes whenever the voice vectors do
    size: Annotated[int, Meta(ge=1, le=4_096)]
    threshold: float  # least score that counts as the wearer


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
    adaptation: Adaptation = Adaptation()
    abstention: Abstention = Abstention()
    speaker: SpeakerCheck | None = None
    notices: tuple[Notice, ...] = ()
    scores: dict[str, float] = {}  # measured on held-out speakers
    hashes: dict[str, str] = {}  # SHA-256 of every other part
    test: TestVector | None = None

    def __post_init__(self) -> None:
        if len(set(self.classes)) < len(self.classes):
            raise ValueError(f"its classes repeat a name: {', '.join(self.classes)}")

"""What a tracker says of one utterance."""

from dataclasses import dataclass, field

from emotide.audio import Floats


@dataclass(frozen=True, kw_only=True, slots=True)
class Estimate:
    """One turn of speech. Give many to `emotide.shares` for each class's share."""

    start: float  # seconds since the stream began
    end: float
    speech: float  # seconds
    probabilities: dict[str, float]
    label: str | None
    doubt: (
        str | None
    )  # why there is no label: short, clipping, noise, unsure or one of the model's conditions
    noise_db: float  # the background, in dBFS
    verified: bool  # the speaker check found the wearer's voice
    model: str
    round: int  # of personalisation
    space: str  # of the features
    features: Floats = field(repr=False, compare=False)
    weights: dict[str, float] = field(
        default_factory=dict
    )  # in each class's share; none if the sound is in doubt
    error: float = 0.0  # of those shares, at this level of teaching
    measures: dict[str, float] = field(default_factory=dict)  # of the voice, where the tracker is measuring
    pause: float = (
        0.0  # seconds since the speaker's last turn; 0 unless it is known that nobody spoke between
    )

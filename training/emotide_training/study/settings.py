"""Each method's settings. The defaults are the papers' own, except where they give none."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

import msgspec

from emotide.errors import InputError

Count = Annotated[int, msgspec.Meta(ge=1, le=100_000)]
Rate = Annotated[float, msgspec.Meta(gt=0, le=1)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=100)]
Noise = Annotated[float, msgspec.Meta(ge=0, le=10)]  # on the features, in standard deviations


class _Group(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Fnn(_Group, frozen=True):
    epochs: Count = 250
    rate: Rate = 0.0005
    batch: Count = 128  # not given
    source_noise: Noise = 0.7  # not in the paper: as the Siamese network gets, for a fair comparison


class Adda(_Group, frozen=True):
    dropout: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.2
    # None of the rest is given.
    source_epochs: Count = 10
    adversarial_steps: Count = 300
    tuning_epochs: Count = 10
    rate: Rate = 0.0005
    adversarial_rate: Rate = 0.00001
    batch: Annotated[int, msgspec.Meta(ge=1, le=4096)] = 64


class Mel(_Group, frozen=True):
    loss: Literal["cross-entropy", "distance"] = "cross-entropy"
    iterations: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 25
    steps: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 10  # an iteration: one batch an epoch
    pairs: Annotated[int, msgspec.Meta(ge=2, le=1024)] = 32  # a batch; not given
    rate: Rate = 0.0005
    likelihood_rate: Positive = 0.1
    source_noise: Noise = 0.7  # not in the paper: as `emotide train` adds


class Svm(_Group, frozen=True):
    correlated: Count = 3000  # features left by correlation-based selection
    selected: Count = 300  # and then by forward selection
    samples: Count = 200
    trials: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 20
    c: Positive = 0.01  # not given


class MethodSettings(_Group, frozen=True):
    fnn: Fnn = Fnn()
    adda: Adda = Adda()
    mel: Mel = Mel()
    svm: Svm = Svm()


def parse(changes: Iterable[str]) -> MethodSettings:
    """The defaults, with changes such as "svm.samples=100"."""
    groups: dict[str, dict[str, Any]] = {}
    known = flatten(MethodSettings())
    for change in changes:
        name, _, value = (part.strip() for part in change.partition("="))
        if name not in known:
            raise InputError(f"there is no setting {name!r}; choose from {', '.join(known)}")
        group, field = name.split(".")
        groups.setdefault(group, {})[field] = value
    try:
        return msgspec.convert(groups, MethodSettings, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"bad setting: {str(error).replace('$.', '')}") from None


def flatten(settings: MethodSettings) -> dict[str, Any]:
    groups = msgspec.to_builtins(settings)
    return {f"{group}.{name}": value for group in groups for name, value in groups[group].items()}

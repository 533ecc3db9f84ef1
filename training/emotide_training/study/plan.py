"""What a study is asked to do."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from emotide.bundle.manifest import SLOTS
from emotide.errors import InputError
from emotide.model import locate
from emotide_training import extractors
from emotide_training.study.methods import METHODS, Method
from emotide_training.study.settings import MethodSettings

PROTOCOLS = ("pooled", "wearer")
SCALINGS = ("corpus", "source")
DEFAULT_SHOTS = range(1, 11)
MAX_SHOTS = MAX_REPEATS = 1000
MAX_CLASSES, MAX_TRIALS = 32, 20_000


@dataclass(frozen=True, kw_only=True)
class StudyPlan:
    sources: Sequence[str]  # as `corpora.load` takes them
    target: str
    methods: Sequence[str]
    shots: Sequence[int] | None = None  # by default DEFAULT_SHOTS, as far as the target allows
    protocols: Sequence[str] = ("pooled",)
    repeats: int = 10
    classes: Sequence[str] | None = None  # by default, and likewise the features, each method's paper's
    features: str | None = None
    speakers: Sequence[str] | None = None  # of the target; by default all
    scaling: str = "corpus"
    model: str = "default"  # for the method "bundle"
    settings: MethodSettings = field(default_factory=MethodSettings)
    seed: int = 0

    def __post_init__(self) -> None:
        _choose("method", self.methods, METHODS)
        _choose("protocol", self.protocols, PROTOCOLS)
        _choose("scaling", [self.scaling], SCALINGS)
        least = any(name != "bundle" and not METHODS[name].protocol for name in self.methods)
        if self.shots is not None and not (self.shots and all(least <= k <= MAX_SHOTS for k in self.shots)):
            raise InputError(
                f"shots must be from {least:d} to {MAX_SHOTS}; bundle and fnn-out-of-domain can do with none"
            )
        if not 1 <= self.repeats <= MAX_REPEATS:
            raise InputError(f"repeats must be from 1 to {MAX_REPEATS}")
        if self.classes is not None and not 2 <= len(set(self.classes)) == len(self.classes):
            raise InputError("a study needs two or more different classes")
        methods = [METHODS[name] for name in dict.fromkeys(self.methods)]
        most = SLOTS if any(method.module == "mel" for method in methods) else MAX_CLASSES
        if len(self.classes or ()) > most:
            raise InputError(f"these methods have room for {most} classes at most")
        if not self.sources and any(method.sourced for method in methods):
            raise InputError("give a --source to train on")
        each = len(set(self.shots or DEFAULT_SHOTS)) * len(set(self.protocols)) * self.repeats
        if (trials := each * sum(not method.protocol for method in methods)) > MAX_TRIALS:
            raise InputError(
                f"methods, protocols, shots and repeats make {trials:,} trials, over {MAX_TRIALS:,}"
            )

    def classes_of(self, method: Method) -> tuple[str, ...]:
        if method.features == "bundle" and not self.classes:
            return extractors.model(self.features_of(method)).classes
        return tuple(self.classes or method.classes)

    def features_of(self, method: Method) -> str:
        if method.features == "bundle":
            return str(locate(self.model))  # a path, as "is09" also names the features of a whole clip
        return method.features if method.features == "spectrogram" else self.features or method.features


def _choose(noun: str, given: Sequence[str], known: Collection[str]) -> None:
    for name in given or [""]:
        if name not in known:
            raise InputError(f"there is no {noun} {name!r}; choose from {', '.join(known)}")

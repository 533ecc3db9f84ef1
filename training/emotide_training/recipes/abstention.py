"""How sure a model must be to name an emotion that its wearer has not taught it."""

from collections.abc import Sequence

from torch import Tensor

from emotide.bundle.manifest import Abstention

ORDINARY = "neutral"
MOSTLY = 0.88  # share of read speech that is to sound neutral with no reports
INVENTED = 0.01  # share of neutral talk that may get any one untaught emotion's label
# Until the wearer's calm voice is known, lively talk cannot be told from acted happiness, and no corpus that
# may be trained on has such talk to measure it by.
NEVER_COLD = "happiness"


def abstention(classes: Sequence[str], confidence: float, cold: Tensor, calm: Tensor) -> Abstention:
    """From probabilities [N, classes] of neutral talk: with no reports, and after neutral ones alone."""

    def least(probabilities: Tensor) -> dict[str, float]:
        found = zip(classes, probabilities.quantile(1 - INVENTED, 0).tolist(), strict=True)
        return {name: round(value, 3) for name, value in found if name != ORDINARY}

    before = {name: 1.0 if name == NEVER_COLD else value for name, value in least(cold).items()}
    return Abstention(confidence=confidence, ordinary=ORDINARY, cold=before, calm=least(calm))

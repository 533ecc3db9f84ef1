"""The personal part: a Gaussian model of one wearer, under an SNN metric and a MeL-S head.

In each of two views of the features, an utterance is the sum of its class's centre, the wearer's offset, the
wearer's own way with that class, and unit noise. `prepare` infers the middle two from reports, in closed
form. ASPF rounds then tune the metric and the head. Any leading axes run over wearers.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from emotide.bundle.manifest import SLOTS
from emotide_export.network import Network
from emotide_training.corpora.clip import CLASSES
from emotide_training.recipes.default.encoder import HEAD, STATES
from emotide_training.recipes.material import NEUTRAL
from emotide_training.recipes.weighing import Guess, Weighing
from emotide_training.siamese import MASKED

FEATURES = 64 + STATES + HEAD
VIEWS, SIZE = 2, 48
HIDDEN = 128  # units that undo what rooms and noise do to the features
TALK_AXES = 15
OUTLIER = 6.0  # standard deviations, at which a feature is cut off
INTENSITY = 0.15  # variance of an emotion's strength, as a share of its squared distance from neutral
TAILS = 20.0  # degrees of freedom of the noise
MOST_REPORTS = 10  # that those of one class are worth together, since they share days, rooms and words
SLIP = 0.1 / 0.9 / 3  # odds of naming one given wrong class, where one report in ten is wrong
SUSPICION = 0.4  # tempers the evidence against a report
# Reports' worth of belief that the metric, the head and the sharpness need no change.
METRIC_PRIOR, HEAD_PRIOR, SHARPNESS_PRIOR = 20.0, 300.0, 30.0
PAIRS = 0.2  # weight of the pair loss
PROJECTING = "mean", "scale", "projection", "into", "mending"  # the large buffers, which no refit changes


class PersonalModel(Network):
    mean: Tensor
    scale: Tensor
    projection: Tensor  # [features, views * size]
    centres: Tensor  # [views, slots, size]
    spreads: Tensor  # [views, slots, size]: variance of wearers' own ways with each class
    offset_precision: Tensor  # [views, size, size]
    temper: Tensor  # log sharpness with no reports, and its rise as every class gains them
    leaning: Tensor  # toward neutral, until that has a report
    into: Tensor  # [features + 1, hidden]
    mending: Tensor  # [hidden, views * size]
    talk: Tensor  # [1 + axes, views * size + 1]: the mean of everyday neutral speech, and how it varies most
    # Only a refit sets these two.
    whitening: Tensor  # [views, size, size]: makes a population's noise alike in all directions
    corrections: (
        Tensor  # [3, slots, slots]: of share weights, with no reports, neutral ones alone, and all kinds
    )

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(FEATURES))
        self.register_buffer("scale", torch.ones(FEATURES))
        self.register_buffer("projection", torch.zeros(FEATURES, VIEWS * SIZE))
        self.register_buffer("centres", torch.zeros(VIEWS, SLOTS, SIZE))
        self.register_buffer("spreads", torch.ones(VIEWS, SLOTS, SIZE))
        self.register_buffer("offset_precision", torch.eye(SIZE).repeat(VIEWS, 1, 1))
        self.register_buffer("temper", torch.zeros(2))
        self.register_buffer("leaning", torch.zeros(1))
        self.register_buffer("into", torch.zeros(FEATURES + 1, HIDDEN))
        self.register_buffer("mending", torch.zeros(HIDDEN, VIEWS * SIZE))
        self.register_buffer("talk", torch.zeros(1 + TALK_AXES, VIEWS * SIZE + 1))
        self.register_buffer("whitening", torch.eye(SIZE).repeat(VIEWS, 1, 1))
        self.register_buffer("corrections", torch.zeros(3, SLOTS, SLOTS))
        self.weighing = Weighing()
        self.metric = nn.Parameter(torch.zeros(VIEWS, 1, SIZE))  # log gain of each axis
        self.head = nn.Parameter(torch.zeros(VIEWS, SIZE, SLOTS))
        self.sharpness = nn.Parameter(torch.zeros(1))

    def standardise(self, features: Tensor) -> Tensor:
        return ((features - self.mean) / self.scale).clamp(-OUTLIER, OUTLIER)

    def population(self) -> dict[str, Tensor]:
        return {name: value for name, value in self.named_buffers() if name not in PROJECTING}

    def views(self, features: Tensor) -> Tensor:
        """[N, features] -> [N, views * size + 1]: the views side by side, and how far they were mended."""
        standard = self.standardise(features)
        mended = self.disturbances(standard) @ self.mending
        return torch.cat(
            [standard @ self.projection + mended, mended.square().mean(1, keepdim=True).sqrt()], 1
        )

    def describe_talk(self, corpora: Sequence[Tensor]) -> None:
        """From each corpus's features of neutral speech. A refit keeps it from getting emotions."""
        views = [self.views(features) for features in corpora if len(features)]
        mean = torch.stack([rows.mean(0) for rows in views]).mean(0)
        variances, axes = torch.linalg.eigh(
            sum((rows - mean).T @ (rows - mean) / len(rows) for rows in views)
        )
        self.talk = torch.cat(
            [mean[None], (axes * (variances / len(views)).clamp(min=0).sqrt()).T[-TALK_AXES:]]
        )

    def project(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """[N, features] -> points [views, N, size], and how far each was mended [N, 1]"""
        return self._points(self.views(features))

    def _points(self, views: Tensor) -> tuple[Tensor, Tensor]:
        return _by_view(views[:, :-1]) @ self.whitening, views[:, -1:]

    def disturbances(self, standard: Tensor) -> Tensor:
        return (standard @ self.into[:-1] + self.into[-1]).relu()

    def prepare(self, views: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        points = self._points(views)[0]
        trust = self._trust(points, labels)
        context = self.infer(points, labels * trust)
        both = torch.cat([points, self._apart(points, labels, context)]).transpose(0, 1).flatten(1)
        return context, torch.cat([both, trust], 1)

    def _apart(self, points: Tensor, labels: Tensor, context: Tensor) -> Tensor:
        """Each report, moved as far from its class's centre as it lies from the centre of the other reports.

        It has pulled that centre toward itself, and a new utterance will have no such help.
        """
        counts, centres, _ = _unpack(context)
        spreads, others = labels @ self.spreads, (labels @ counts[:, None] - 1).clamp(min=0)
        return points + (points - labels @ centres) * spreads / (others * spreads + 1)

    def _trust(self, points: Tensor, labels: Tensor) -> Tensor:
        """The chance that each report is no slip. Only a class with several reports can claim another's."""
        context = self.infer(points, labels)
        counts = _unpack(context)[0]
        own = (self.evidence(self._apart(points, labels, context), context) * labels).sum(1, keepdim=True)
        ratios = (SUSPICION * (self.evidence(points, context) - own)).clamp(max=10).exp()
        claims = (ratios * (counts - 1).clamp(min=0) * (1 - labels)).sum(1, keepdim=True)
        return 1 / (1 + SLIP * claims / (labels @ counts[:, None]).clamp(min=1))

    def infer(self, points: Tensor, labels: Tensor) -> Tensor:
        """The context: reports of each class, the wearer's centres, and the precision of a new utterance."""
        members = labels.mT.unsqueeze(-3)
        reports = members.sum(-1, keepdim=True)
        weight = MOST_REPORTS / reports.clamp(min=MOST_REPORTS)
        counts = weight * reports
        gaps = weight * (members @ points) - counts * self.centres
        unknown = 1 / (counts * self.spreads + 1)  # 1 without reports, and less with each
        doubt = inverse(self.offset_precision + _diagonal((counts * unknown).sum(-2)))
        offset = (unknown * gaps).sum(-2, keepdim=True) @ doubt
        centres = self.centres + unknown * (offset + self.spreads * gaps)
        # One covariance for all classes: a wider one for those without reports would draw every odd sound.
        shares, spreads = unknown[..., : len(CLASSES), :], self.spreads[:, : len(CLASSES)]
        covariance = _diagonal(1 + (shares * spreads).mean(-2)) + doubt * (shares.mT @ shares) / len(CLASSES)
        return torch.cat([part.flatten(-3) for part in (reports, centres, inverse(covariance))], -1)

    def evidence(self, points: Tensor, context: Tensor) -> Tensor:
        """[views, N, size] -> log likelihoods [N, slots], but for a constant."""
        _, centres, precision = _unpack(context)
        neutral = centres[..., NEUTRAL : NEUTRAL + 1, :]
        points, centres = (points - neutral) * self.metric.exp(), (centres - neutral) * self.metric.exp()
        weighted = centres @ precision
        reach, along = (weighted * centres).sum(-1).unsqueeze(-2), points @ weighted.mT
        distance = (points @ precision * points).sum(-1, keepdim=True) - 2 * along + reach
        # An emotion's strength varies between utterances, so its cloud stretches toward neutral.
        stretch = 1 + INTENSITY * reach
        distance = (distance - INTENSITY * (along - reach).square() / stretch).clamp(min=0)
        likelihood = -(TAILS + SIZE) / 2 * (1 + distance / TAILS).log() - stretch.log() / 2
        return (likelihood + points @ self.head).mean(-3)

    def logits(self, evidence: Tensor, context: Tensor) -> Tensor:
        counts = _unpack(context)[0].unsqueeze(-2)
        taught = (counts / (counts + 1))[..., : len(CLASSES)].mean(-1, keepdim=True)
        leaning = self.leaning * (counts == 0) * torch.eye(SLOTS)[NEUTRAL]
        return (evidence + leaning) * (self.temper[0] + self.temper[1] * taught + self.sharpness).exp()

    def classify(self, views: Tensor, context: Tensor, classes: Tensor) -> tuple[Tensor, ...]:
        guess = self.guess(*self._points(views), context, classes)
        weights, error = self.weighing(guess, classes)
        change = weights @ self._correction(guess.reports) * classes
        # What a class outside the study would have gained or lost is spread over the others.
        return (
            guess.probabilities,
            weights + change - change.sum(1, keepdim=True) * guess.probabilities,
            error,
        )

    def _correction(self, counts: Tensor) -> Tensor:
        emotions = counts[: len(CLASSES)] * (1 - torch.eye(len(CLASSES))[NEUTRAL])
        level = (emotions.clamp(max=3) / 3).sqrt().sum() / (len(CLASSES) - 1)
        cold, calm, taught = self.corrections
        return (1 - level) * (cold + (counts[NEUTRAL] > 0) * (calm - cold)) + level * taught

    def guess(self, points: Tensor, mended: Tensor, context: Tensor, classes: Tensor) -> Guess:
        counts, centres, precision = _unpack(context)
        logits = self.logits(self.evidence(points, context), context) + MASKED * (1 - classes)
        centres = centres - centres[..., NEUTRAL : NEUTRAL + 1, :]
        return Guess(logits.softmax(-1), mended, counts, (centres @ precision * centres).sum(-1).mean(-2))

    def loss(
        self,
        context: Tensor,
        classes: Tensor,
        left: Tensor,
        right: Tensor,
        left_labels: Tensor,
        right_labels: Tensor,
    ) -> Tensor:
        counts, labels = _unpack(context)[0], torch.cat([left_labels, right_labels])
        *halves, trust = torch.cat([left, right]).split([VIEWS * SIZE, VIEWS * SIZE, 1], 1)
        points, apart = map(_by_view, halves)
        to_others, to_own = self.evidence(torch.cat([points, apart], 1), context).chunk(2)
        # Only reported classes compete, or the model would learn that the wearer never feels the others.
        logits = self.logits(to_others + labels * (to_own - to_others), context) + MASKED * (counts == 0)
        supervised = -(trust * labels * logits.log_softmax(1)).sum(1).mean()
        first, second = points.chunk(2, 1)
        pairs = self._pair_loss(first - second, (left_labels * right_labels).sum(1))
        # Pairs draw every class alike, so they hold only as much evidence as the rarer classes give.
        # A first report has no other to be judged against, and counts a quarter.
        reported = (counts > 0).sum()
        worth = (reported > 1) * (counts - 0.75).clamp(min=0).sqrt().sum().square() / reported.clamp(min=1)
        priors = (METRIC_PRIOR, self.metric), (HEAD_PRIOR, self.head), (SHARPNESS_PRIOR, self.sharpness)
        change = torch.stack([prior * weights.square().sum() for prior, weights in priors]).sum() / 2
        return worth * (supervised + PAIRS * pairs) + change

    def _pair_loss(self, differences: Tensor, same: Tensor) -> Tensor:
        """The Siamese term, on the likelihood ratio that two utterances share a class."""
        known = self.centres[:, : len(CLASSES)]
        between = self.spreads[:, :1] + (known - known.mean(1, keepdim=True)).square().mean(1, keepdim=True)
        gaps = (differences * self.metric.exp()).square()
        ratio = ((1 + between).log() / 2 - gaps * between / (1 + between) / 4).sum(2).mean(0)
        return functional.binary_cross_entropy_with_logits(ratio, same)


def inverse(matrix: Tensor) -> Tensor:
    """Of a positive definite matrix, by Newton's iteration: ONNX has no operator for it."""
    identity = torch.eye(matrix.shape[-1])
    scale = (matrix * identity).sum(-1, keepdim=True).rsqrt()
    scale = scale * scale.mT
    matrix = matrix * scale
    guess = identity / matrix.abs().sum(-1, keepdim=True).amax(-2, keepdim=True)
    for _ in range(14):  # enough for a condition number of 1,000
        guess = guess @ (2 * identity - matrix @ guess)
    return guess * scale


def _diagonal(values: Tensor) -> Tensor:
    return values.unsqueeze(-1) * torch.eye(SIZE)


def _by_view(rows: Tensor) -> Tensor:
    return rows.unflatten(-1, (VIEWS, SIZE)).transpose(-2, -3)


def _unpack(context: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    counts, centres, precision = context.split([SLOTS, VIEWS * SLOTS * SIZE, VIEWS * SIZE * SIZE], -1)
    return counts, centres.unflatten(-1, (VIEWS, SLOTS, SIZE)), precision.unflatten(-1, (VIEWS, SIZE, SIZE))

"""The chance that each recent piece of speech is the wearer's.

It sees only comparisons: of voices with each other and with the profile, and of nearness, effort and level
with the wearer's usual. In turns it groups the pieces by speaker, and judges each group against the rest.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from emotide_export import graphs
from emotide_training.recipes.listening.voiceprint import SIZE, VOICE

STATE, PAIR, ROUNDS = 24, 12, 3
SHARPNESS = 8.0  # how much a profile's closest prints count, against its mean
LIKENESS = 5  # values that `_likeness` gives


class Evidence(NamedTuple):
    """A batch of conversations. Rows of zeros are padding."""

    prints: Tensor  # [talks, pieces, SIZE]
    times: Tensor  # [talks, pieces, 3]: start and end in seconds, and the dip at the start
    profile: Tensor  # [talks, prints, SIZE]
    others: Tensor  # [talks, prints, SIZE]: those that the wearer has disowned


def _network(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


class Attribution(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.boundary = _network(8, 16, 1)
        self.start = _network(LIKENESS + 10, 2 * STATE, STATE)
        self.pairs = nn.ModuleList(_network(9, PAIR, 1) for _ in range(ROUNDS - 1))
        self.updates = nn.ModuleList(
            _network(3 * STATE + 2 * LIKENESS + 3, 2 * STATE, STATE) for _ in range(ROUNDS)
        )
        self.verdict = nn.Linear(STATE, 1)

    def forward(self, prints: Tensor, times: Tensor, profile: Tensor, others: Tensor) -> Tensor:
        return self.judge(Evidence(prints[None], times[None], profile[None], others[None]))[0][0].sigmoid()

    def judge(self, evidence: Evidence) -> tuple[Tensor, list[Tensor]]:
        """Logits [talks, pieces], and each round's chances that two pieces share a speaker."""
        prints, times, profile, _ = evidence
        voices, seconds, known = prints[..., :VOICE], times[..., 1:2] - times[..., :1], _present(profile)
        count = known.sum(1, keepdim=True)
        usual = (profile * known).sum(1, keepdim=True) / count
        manner = prints[..., VOICE:] - usual[..., VOICE:]
        # Effort makes a voice louder but no nearer, so a quiet wearer is not taken for a distant partner.
        manner = torch.cat([manner, manner[..., 2:] - manner[..., 1:2]], 2)
        efforts = profile[..., VOICE + 1 : VOICE + 2] - usual[..., VOICE + 1 : VOICE + 2]
        about = (
            usual[..., :VOICE].norm(dim=2, keepdim=True),
            usual[..., VOICE : VOICE + 2],
            (efforts.square() * known).sum(1, keepdim=True) / count,
            count.clamp(max=60).log() / 4,
        )
        own = [manner, _likeness(voices, evidence), seconds, torch.cat(about, 2) + 0 * seconds]
        state = self.start(torch.cat(own, 2))

        before, earlier = (torch.cat([part[:, :1], part[:, :-1]], 1) for part in (times, prints))
        pause = (times[..., :1] - before[..., 1:2]).clamp(0, 8)
        steps = (prints - earlier)[..., VOICE:].abs()
        cues = [(pause > 0.01).float(), pause.sqrt(), times[..., 2:] / 2, steps, seconds]
        cues.append((voices * earlier[..., :VOICE]).sum(2, keepdim=True))
        passed = functional.softplus(self.boundary(torch.cat(cues, 2))).cumsum(1)
        same = run = (-(passed - passed.mT).abs()).exp()

        groupings = []
        for number, update in enumerate(self.updates):
            weights = torch.stack([same, 1 - same]) * seconds.mT
            totals = weights.sum(3, keepdim=True)
            weights = weights / (totals + 0.05)
            pooled = functional.normalize(weights @ voices, dim=3)
            sides = [
                torch.cat(side, 2)
                for side in zip(_likeness(pooled, evidence), weights @ state, totals.log1p() / 2, strict=True)
            ]
            state = state + update(
                torch.cat([state, *sides, (pooled[0] * pooled[1]).sum(2, keepdim=True)], 2)
            )
            if number < ROUNDS - 1:
                traits = torch.cat([weights[0] @ manner, self.verdict(state).tanh()], 2)
                sizes = totals[0].log1p()
                alike = torch.stack([pooled[0] @ pooled[0].mT, run, sizes.minimum(sizes.mT), same], 3)
                gaps = (traits[:, :, None] - traits[:, None]).abs()
                groupings.append(same := self.pairs[number](torch.cat([alike, gaps], 3))[..., 0].sigmoid())
        return self.verdict(state)[..., 0], groupings


def _present(prints: Tensor) -> Tensor:
    return (prints.abs().sum(-1, keepdim=True) > 0).float()


def _likeness(voices: Tensor, evidence: Evidence) -> Tensor:
    """Of unit voices [..., pieces, VOICE]: to the profile, to its closest part, and to disowned speech."""
    profile, others = evidence.profile[..., :VOICE], evidence.others[..., :VOICE]
    closest = [(SHARPNESS * voices @ known.mT).exp() @ known for known in (profile, others)]
    centres = (functional.normalize(centre, dim=-1) for centre in (profile.sum(-2, keepdim=True), *closest))
    found = [(voices * centre).sum(-1, keepdim=True) for centre in centres]
    told = _present(evidence.others).amax(-2, keepdim=True) + 0 * found[0]
    return 2 * torch.cat([*found, told * (found[2] - found[1]), told / 2], -1)


def to_graph(network: Attribution) -> bytes:
    generator = torch.Generator().manual_seed(0)

    def case(pieces: int, known: int, others: int) -> tuple[Tensor, ...]:
        prints = functional.normalize(torch.rand(pieces + known + others, SIZE, generator=generator) - 0.3)
        starts = torch.arange(pieces) + 0.5 * (torch.arange(pieces) // 3)
        times = torch.stack([starts, starts + 1, -torch.rand(pieces, generator=generator)], 1)
        return prints[:pieces], times, prints[pieces:-others], prints[-others:] * (others > 1)

    inputs = dict(zip(Evidence._fields, case(7, 11, 5), strict=True))
    data = graphs.convert(network, inputs, ["chances"], *inputs)
    graphs.verify("attribution", data, network, [case(1, 1, 1), case(2, 30, 1), case(48, 300, 9)])
    return data

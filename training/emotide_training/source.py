"""Training the SNN and its head on the source corpora."""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.preprocessing import StandardScaler
from tqdm import trange

from emotide.adaptation import PairSampler
from emotide.audio import Floats
from emotide.bundle.manifest import SLOTS
from emotide_training.siamese import PairLoss, Siamese

STEPS, PAIRS, RATE = 2_000, 128, 1e-3
# In standard deviations. Without it the network learns the source's clips by heart, and adapts worse.
NOISE = 0.7


def fit(
    features: Floats,
    labels: Sequence[str],
    classes: Sequence[str],
    *,
    pair_loss: PairLoss = "cross-entropy",
    supervised: bool = True,
    noise: float = NOISE,
    seed: int = 0,
    steps: int = STEPS,
) -> Siamese:
    """Pairs ignore who is speaking, and draw every class equally often."""
    torch.manual_seed(seed)
    network = Siamese(features.shape[1], pair_loss, supervised)
    scaler = StandardScaler().fit(features)
    network.mean.copy_(torch.from_numpy(scaler.mean_))
    network.scale.copy_(torch.from_numpy(scaler.scale_))

    targets = np.array([classes.index(label) for label in labels])
    one_hot = torch.eye(SLOTS)[targets]
    context, inputs = network.prepare(torch.as_tensor(features, dtype=torch.float32), one_hot)
    network.trained.copy_(one_hot.amax(0))
    network.centres.copy_(one_hot.T @ inputs / one_hot.sum(0).clamp(min=1)[:, None])
    sampler = PairSampler(targets, None, np.random.default_rng(seed))
    lefts, rights = sampler.draw(np.ones(len(targets), np.float32), (steps, PAIRS))
    optimiser = torch.optim.Adam(network.parameters(), RATE, fused=True)
    for step in trange(steps, desc="training", unit="step", disable=None, leave=False):
        left, right = lefts[step], rights[step]
        optimiser.zero_grad()
        noisy = [inputs[side] + noise * torch.randn(PAIRS, inputs.shape[1]) for side in (left, right)]
        network.loss(context, network.trained, noisy[0], noisy[1], one_hot[left], one_hot[right]).backward()
        optimiser.step()
    return network.eval()

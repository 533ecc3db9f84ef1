import numpy as np
import pytest
import torch

from emotide import adaptation, load_model
from emotide.bundle.manifest import SLOTS
from emotide_training import source


@pytest.fixture(scope="module")
def blobs():
    labels = np.arange(300) % 3
    return (np.random.default_rng(0).normal(size=(300, 8)) + 4 * np.eye(8)[labels]).astype(np.float32), labels


@pytest.mark.parametrize("loss", ["cross-entropy", "distance"])
def test_either_loss_brings_a_class_together_without_supervision(blobs, loss):
    values, labels = blobs
    network = source.fit(
        values, ["abc"[i] for i in labels], "abc", pair_loss=loss, supervised=False, steps=300
    )
    embedded = network.embed(network.prepare(torch.tensor(values), torch.eye(SLOTS)[labels])[1]).detach()
    distances, same = torch.cdist(embedded, embedded), torch.tensor(labels[:, None] == labels)
    assert distances[same].mean() < distances[~same].mean() / 2.5


def test_the_offset_stands_in_only_until_every_class_has_a_report(blobs):
    values, labels = blobs
    network = source.fit(values, ["abc"[i] for i in labels], "abc", steps=1)
    wearer, one_hot = torch.tensor(values) + 5 * network.scale, torch.eye(SLOTS)[labels]
    assert network.prepare(wearer[::3], one_hot[::3])[0][SLOTS:].numpy() == pytest.approx(5, abs=0.1)
    assert not network.prepare(wearer, one_hot)[0][SLOTS:].any()


def test_a_lone_report_moves_the_shipped_network_towards_its_label():
    model = load_model("is09")
    clip = model.features(model.test_signal)[None]
    before = adaptation.adapt(model, clip[:0], []).predict(clip)[0]
    least = before.argmin()
    assert adaptation.adapt(model, clip, [model.classes[least]]).predict(clip)[0, least] > 2 * before[least]

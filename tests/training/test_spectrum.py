import numpy as np
import pytest
import torch

from emotide_training.spectrum import FRAME, HOP, Power, frames


@pytest.mark.parametrize("shape", [(400,), (1_039,), (2, 1_040)])
@pytest.mark.parametrize("points", [400, 512])
def test_the_power_of_frames_is_the_ffts(shape, points):
    samples = np.random.default_rng(0).standard_normal(shape, np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(samples, FRAME, -1)[..., ::HOP, :]
    power = Power(points)(frames(torch.from_numpy(samples)))
    np.testing.assert_allclose(power, np.abs(np.fft.rfft(windows, points)) ** 2, rtol=1e-4, atol=1e-3)

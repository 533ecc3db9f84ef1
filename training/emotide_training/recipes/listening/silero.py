"""Silero's speech detector, with its convolutions as matrix products: three times quicker on its frames."""

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from emotide.listening.speech import NO_MEMORY, ROW
from emotide_export import graphs
from emotide_export.pretrained import package_file
from emotide_export.recurrent import Recurrent

HOP = 128  # samples, and half a window


def makers_graph() -> bytes:
    return package_file("silero-vad", "silero_vad/data/silero_vad_16k_sequence.onnx").read_bytes()


class Silero(nn.Module):
    """Rows [N, 576] and the LSTM's memory -> probabilities [N] and the memory after them."""

    cosines: Tensor
    sines: Tensor

    def __init__(self) -> None:
        super().__init__()
        stored = onnx.load_from_string(makers_graph()).graph.initializer
        weights = {item.name: torch.tensor(onnx.numpy_helper.to_array(item)) for item in stored}
        # The window is symmetric about its middle sample, so folding a frame there halves the products.
        cosines, sines = weights["stft.forward_basis_buffer"][:, 0, HOP:].T.chunk(2, 1)
        self.register_buffer("cosines", torch.cat([cosines[:1] / 2, cosines[1:]]), persistent=False)
        self.register_buffer("sines", sines.contiguous(), persistent=False)
        self.encoder = nn.ModuleList(
            _linear(weights[f"encoder.{i}.weight"], weights[f"encoder.{i}.bias"], taps)
            # The last two layers are so short that their outer taps meet only padding.
            for i, taps in enumerate([(0, 1, 2), (0, 1, 2), (1, 2), (1,)])
        )
        self.output = _linear(weights["output.weight"], weights["output.bias"], (0,))
        self.lstm = Recurrent(128, 128)
        self.lstm.load_onnx(*(value for name, value in weights.items() if "LSTM" in name))

    def forward(self, rows: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        states, hidden, cell = self.lstm.run(self.encode(rows)[:, None], hidden, cell)
        return self.output(states.relu()).sigmoid().flatten(), hidden, cell

    def encode(self, rows: Tensor) -> Tensor:
        late = torch.cat([rows[:, HOP:], rows[:, ROW - 65 : ROW - 1].flip(1)], 1).reshape(-1, 4, HOP)
        early = rows[:, 1 : 4 * HOP + 1].reshape(-1, 4, HOP).flip(2)
        real, imaginary = (late + early) @ self.cosines, (late - early) @ self.sines
        padded = functional.pad((real * real + imaginary * imaginary).sqrt(), (0, 0, 1, 1))
        first = self.encoder[0](torch.cat([padded[:, :-2], padded[:, 1:-1], padded[:, 2:]], 2)).relu()
        padded = functional.pad(first.flatten(1), (128, 0))
        second = self.encoder[1](torch.stack([padded[:, :384], padded[:, 256:]], 1)).relu()
        return self.encoder[3](self.encoder[2](second.flatten(1)).relu()).relu()


def to_graph(network: Silero) -> bytes:
    network.lstm.freeze()
    rows = 0.1 * torch.randn(40, ROW, generator=torch.Generator().manual_seed(0))
    hidden, cell = torch.from_numpy(NO_MEMORY.copy()), torch.from_numpy(NO_MEMORY.copy())
    inputs = {"rows": rows[:9], "hidden": hidden, "cell": cell}
    data = graphs.convert(network, inputs, ["probabilities", "next_hidden", "next_cell"], "rows")
    graphs.verify("speech", data, network, [(rows[:1], hidden, cell), (rows, hidden + 0.1, cell - 0.1)])
    return data


def _linear(kernel: Tensor, bias: Tensor, taps: tuple[int, ...]) -> nn.Linear:
    weight = kernel[:, :, taps].transpose(1, 2).flatten(1)
    layer = nn.Linear(weight.shape[1], weight.shape[0])
    layer.weight.data, layer.bias.data = weight, bias
    return layer

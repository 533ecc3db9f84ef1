"""An LSTM layer that exports as ONNX's own operator. Torch's exporter freezes the sequence's length."""

import torch
from torch import Tensor, nn


class Recurrent(nn.LSTM):
    """[frames, batch, size] and the memory -> [frames, batch, hidden] and the memory after them."""

    into: Tensor
    within: Tensor
    biases: Tensor

    def run(self, sequence: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if not torch.onnx.is_in_onnx_export():
            states, (hidden, cell) = self(sequence, (hidden, cell))
            return states, hidden, cell
        frames, batch, _ = sequence.shape
        states, hidden, cell = torch.onnx.ops.symbolic_multi_out(
            "LSTM",
            (sequence, self.into, self.within, self.biases, None, hidden, cell),
            {"hidden_size": self.hidden_size},
            dtypes=[torch.float32] * 3,
            shapes=[(frames, 1, batch, self.hidden_size), hidden.shape, cell.shape],
            version=18,
        )
        return states[:, 0], hidden, cell

    def freeze(self) -> None:
        """Lay the weights out as ONNX wants them. Call before exporting."""
        into, within, *biases = (_reorder(value.detach(), (0, 3, 1, 2)) for value in self.parameters())
        for name, value in ("into", into), ("within", within), ("biases", torch.cat(biases)):
            self.register_buffer(name, value[None], persistent=False)

    def load_onnx(self, into: Tensor, within: Tensor, biases: Tensor) -> None:
        for parameter, value in zip(
            self.parameters(), (into[0], within[0], *biases[0].chunk(2)), strict=True
        ):
            parameter.data = _reorder(value, (0, 2, 3, 1))


def _reorder(gates: Tensor, order: tuple[int, ...]) -> Tensor:
    """Torch's gates are input, forget, cell, output; ONNX's are input, output, forget, cell."""
    return gates.unflatten(0, (4, -1))[list(order)].flatten(0, 1)

"""Training in bfloat16."""

import torch


def half_precision(device: torch.device) -> torch.autocast:
    """Only where the hardware has it: emulated, it is far slower than full precision."""
    if device.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16, torch.cuda.is_bf16_supported(False))
    return torch.autocast("cpu", torch.bfloat16, bool(torch.cpu.get_capabilities().get("avx512_bf16")))

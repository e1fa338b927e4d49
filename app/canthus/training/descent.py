"""Gradient descent for the networks that recipes may ask for. This needs the `torch` extra."""

import torch
from torch import nn


class Descent:
    """AdamW, its rate rising briefly and then falling to zero over `steps`."""

    def __init__(self, network: nn.Module, steps: int, rate: float, decay: float) -> None:
        self._network = network
        matrices = [p for p in network.parameters() if p.ndim > 1]
        others = [p for p in network.parameters() if p.ndim <= 1]
        groups = [
            {"params": matrices, "weight_decay": decay},
            {"params": others, "weight_decay": 0},
        ]
        self._optimiser = torch.optim.AdamW(groups, rate, betas=(0.9, 0.98), fused=True)
        self._schedule = torch.optim.lr_scheduler.LambdaLR(
            self._optimiser,
            lambda step: max(min((step + 1) / (0.04 * steps + 1), 1 - step / (steps + 1)), 0),
        )
        # Half precision doubles the speed where the CPU has it, and crawls where it does not.
        self._half = bool(torch.cpu._is_avx512_bf16_supported())

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", torch.bfloat16, self._half):
            outputs: torch.Tensor = self._network(*inputs)
        return outputs.float()

    def step(self, loss: torch.Tensor) -> None:
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()
        self._schedule.step()

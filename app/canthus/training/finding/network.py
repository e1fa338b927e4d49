"""The verifier as a trainable network. This needs the `torch` extra."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from canthus.arrays import Floats
from canthus.pipeline.layers import Convolution
from canthus.training.descent import Descent
from canthus.training.recipe import VerifierRecipe

OUTPUTS = 5
BATCH = 256
# Of the moves in x and y, log size and roll, beside the score's log loss.
_FIT_WEIGHTS = (3.0, 3.0, 2.0, 1.5)


class VerifierNetwork:
    def __init__(self, recipe: VerifierRecipe, seed: int) -> None:
        torch.manual_seed(seed)
        layers: list[nn.Module] = []
        channels = 1
        for side, stride, outputs in recipe.layers:
            layers += [
                nn.Conv2d(channels, outputs, side, stride, bias=False),
                nn.BatchNorm2d(outputs),
                nn.ReLU(inplace=True),
            ]
            channels = outputs
        self._network = nn.Sequential(*layers, nn.Conv2d(channels, OUTPUTS, 1))
        self._network.to(memory_format=torch.channels_last)
        self._descent = Descent(self._network, recipe.samples // BATCH, rate=6e-3, decay=0.05)

    def step(self, frames: Floats, targets: Floats, weights: Floats) -> None:
        """Learn from (n, side, side) frames; `targets` and their `weights` are (n, OUTPUTS)."""
        inputs = torch.from_numpy(frames)[..., None].permute(0, 3, 1, 2)
        wanted, weight = torch.from_numpy(targets), torch.from_numpy(weights)
        outputs = self._descent.forward(inputs).flatten(1)
        score = functional.binary_cross_entropy_with_logits(
            outputs[:, 0], wanted[:, 0], weight[:, 0]
        )
        fit = functional.smooth_l1_loss(outputs[:, 1:], wanted[:, 1:], reduction="none", beta=0.03)
        self._descent.step(score + (fit * weight[:, 1:] * torch.tensor(_FIT_WEIGHTS)).sum(1).mean())

    def layers(self) -> tuple[Convolution, ...]:
        """Return the present network, each normalisation folded into its convolution."""
        modules, layers = list(self._network.eval()), []
        for index in range(0, len(modules), 3):
            convolution, *rest = modules[index : index + 3]
            assert isinstance(convolution, nn.Conv2d)
            if rest:
                convolution = nn.utils.fuse_conv_bn_eval(convolution, rest[0])
            assert convolution.bias is not None
            weights = np.transpose(convolution.weight.detach().numpy(), (2, 3, 1, 0))
            bias = convolution.bias.detach().numpy()
            layers.append(Convolution.of(weights, bias, convolution.stride[0], rectify=bool(rest)))
        self._network.train()
        return tuple(layers)

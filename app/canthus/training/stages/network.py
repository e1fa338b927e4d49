"""A refinement's regressor as a small network. This needs the `torch` extra."""

from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from canthus.arrays import Floats
from canthus.kernels.regression import SHAPE_GAIN
from canthus.pipeline.layers import Dense
from canthus.training.descent import Descent
from canthus.training.progress import Progress
from canthus.training.recipe import NetworkRecipe
from canthus.training.stages.regression import BYTE, Table

_BATCH = 256
_SURVEY = 4096


class _Network(nn.Module):  # type: ignore[misc]
    """A layer of its own for each point's descriptor, then layers over them all and the shape."""

    def __init__(self, described: int, each: int, count: int, recipe: NetworkRecipe) -> None:
        super().__init__()
        # All points start alike, which makes the first steps agree on what an edge is.
        self.shared = nn.Parameter(torch.randn(1, each, recipe.local) / each**0.5)
        self.own = nn.Parameter(torch.zeros(described, each, recipe.local))
        self.bias = nn.Parameter(torch.zeros(described * recipe.local))
        widths = [described * recipe.local + 2 * count, *recipe.hidden]
        self.hidden = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(widths))
        self.last = nn.Linear(widths[-1], 3 * count)
        self.last.weight.data *= 0.1
        self.dropout = recipe.dropout

    def activations(self, looks: torch.Tensor, shapes: torch.Tensor) -> list[torch.Tensor]:
        """Return the input of each layer after the local one, for (n, described, each) looks."""
        local = torch.bmm(looks.transpose(0, 1), self.shared + self.own).transpose(0, 1)
        local = functional.relu(local + self.bias.view(local.shape[1:]).to(local.dtype))
        if self.training:
            seen = torch.rand(*local.shape[:2], 1) >= self.dropout
            local = local * (seen / (1 - self.dropout)).to(local.dtype)
        values = [torch.cat((local.flatten(1), shapes.to(local.dtype)), dim=1)]
        for layer in self.hidden:
            values.append(functional.relu(layer(values[-1])))
        return values

    def forward(self, looks: torch.Tensor, shapes: torch.Tensor) -> torch.Tensor:
        outputs: torch.Tensor = self.last(self.activations(looks, shapes)[-1])
        return outputs


def network_layers(
    table: Table, described: int, recipe: NetworkRecipe, seed: int, progress: Progress
) -> tuple[Dense, tuple[Dense, ...]]:
    """Return the local layer and the others, trained on the mean distance to the truth."""
    torch.manual_seed(seed)
    rows, count = table.moves.shape
    looks = torch.from_numpy(table.descriptors).view(rows, described, -1)
    shapes, moves = (torch.from_numpy(p.view(np.float32)) for p in (table.shapes, table.moves))
    weights = torch.from_numpy(table.weights / table.weights.mean())
    look_centre, shape_centre = looks[:_SURVEY].float().mean(0), shapes.mean(0)
    look_gain = 1 / float((looks[:_SURVEY] - look_centre).std())
    unit = float(np.median(np.abs(table.moves)))

    def inputs(chosen: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return looks[chosen].float().sub_(look_centre).mul_(look_gain), (
            shapes[chosen] - shape_centre
        ) * SHAPE_GAIN

    network = _Network(described, looks.shape[2], count, recipe)
    batches = [b for _ in range(recipe.epochs) for b in torch.randperm(rows).split(_BATCH)]
    descent = Descent(network, len(batches), rate=recipe.rate, decay=recipe.decay)
    for batch in progress.each(batches):
        outputs = descent.forward(*inputs(batch))
        misses = (outputs[:, : 2 * count] - moves[batch] / unit).view(-1, count, 2)
        lengths = (misses.square().sum(2) + 0.01).sqrt()
        # The log of the expected length is learned as the scale of an exponential distribution.
        doubt = outputs[:, 2 * count :]
        surprise = doubt + lengths.detach() * torch.exp(-doubt)
        descent.step((lengths * weights[batch]).mean() + 0.2 * surprise.mean())

    with torch.no_grad():
        means = [
            a.mean(0).numpy()
            for a in network.eval().activations(*inputs(torch.arange(min(rows, _SURVEY))))
        ]
    local = Dense.of(
        _array(network.shared + network.own) * (look_gain * BYTE),
        _array(network.bias),
        look_centre.numpy() / BYTE,
        rectify=True,
    )
    layers: list[Dense] = []
    for layer, mean in zip((*network.hidden, network.last), means, strict=True):
        assert isinstance(layer, nn.Linear)
        matrix = _array(layer.weight).T.copy()
        bias = _array(layer.bias) + mean @ matrix
        if not layers:
            mean[-2 * count :] += shape_centre.numpy() * SHAPE_GAIN
        if layer is network.last:
            matrix[:, : 2 * count] *= unit
            bias[: 2 * count] *= unit
        layers.append(Dense.of(matrix[None], bias, mean, rectify=layer is not network.last))
    return local, tuple(layers)


def _array(tensor: torch.Tensor) -> Floats:
    return np.asarray(tensor.detach())

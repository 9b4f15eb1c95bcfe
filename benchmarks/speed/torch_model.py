"""A network of the space `radio` as a PyTorch module, with channels first.

It has the function and the initial distribution of `training.model`. Where a layer is not the
stock one, the stock one measured slower on one core.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.speed import torch_signals
from bonsma_hpc.networks import layers, signal_layers
from bonsma_hpc.networks.network import Network
from bonsma_hpc.networks.shapes import Shape

_LEAST_VARIANCE = 1e-4
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": lambda source: source,
    "relu": torch.relu_,
    "selu": torch.selu,
    "sigmoid": torch.sigmoid_,
    "tanh": torch.tanh_,
}
_MERGES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "add": torch.add,
    "multiply": torch.mul,
    "gate": lambda source, gate: source * gate[..., None],
    "concat_channels": lambda *sources: torch.cat(sources, dim=1),
}


class TorchModel(nn.Module):
    """Maps (n, 2, length) frames to logits."""

    def __init__(self, network: Network, scale_input: bool) -> None:
        super().__init__()
        self.scale_input = scale_input
        self.inputs = [node.inputs for node in network.nodes]
        self.nodes = nn.ModuleList(
            _module(node.layer, network.footprints[node.inputs[0]].shape) for node in network.nodes
        )

    def forward(self, frames: Tensor) -> Tensor:
        if self.scale_input:
            frames = frames * (frames * frames).mean((1, 2), keepdim=True).clamp(1e-24).rsqrt()
        tensors = [frames]
        for node, inputs in zip(self.nodes, self.inputs, strict=True):
            tensors.append(node(*[tensors[source] for source in inputs]))
        return tensors[-1]


def _module(layer: layers.Layer, source: Shape) -> nn.Module:
    match layer:
        case signal_layers.FilterBank():
            return torch_signals.FilterBank(layer)
        case signal_layers.Products():
            return torch_signals.Products(layer)
        case signal_layers.Lines():
            return torch_signals.Lines(layer, source.length)
        case layers.Conv(padding="same", initial_weights=None):
            return Conv(layer, source)
        case layers.DepthwiseConv(kernel, stride=1) if kernel % 2:
            return Depthwise(kernel, source.channels)
        case layers.Dense(initial_weights=None):
            return Dense(layer, source.channels)
        case layers.Norm(affine):
            return nn.BatchNorm1d(source.channels, eps=1e-3, affine=affine)
        case layers.Pool() if source.length == 1:
            return nn.Identity()
        case layers.Pool("average"):
            return torch_signals.RunMeans(2)
        case layers.Pool("max"):
            return Function(_larger_of_pairs)
        case layers.Fold(period):
            return Fold(min(period, source.length), source.length)
        case layers.Merge(mode) if mode in _MERGES:
            return Function(_MERGES[mode])
        case layers.GlobalPool("average"):
            return Function(lambda x: x.mean(-1))
        case layers.GlobalPool("max"):
            return Function(lambda x: x.max(-1).values)
        case layers.GlobalPool("moments"):
            return Function(_moments)
    raise TypeError(f"the space radio has no {layer}")


class Function(nn.Module):
    def __init__(self, function: Callable[..., Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *sources: Tensor) -> Tensor:
        return self.function(*sources)


class Conv(nn.Module):
    def __init__(self, conv: layers.Conv, source: Shape) -> None:
        super().__init__()
        inputs, outputs = conv.branch_inputs(source.channels), conv.filters * conv.branches
        # Xavier's scale is that of one branch.
        limit = math.sqrt(6 / (conv.kernel * (inputs + conv.filters)))
        self.weight = _uniform(limit, outputs, inputs, conv.kernel)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.stride, self.groups = conv.stride, conv.branches if conv.grouped else 1
        self.is_pointwise = conv.kernel == self.stride == self.groups == 1
        span = (conv.footprint(source).shape.length - 1) * conv.stride + conv.kernel
        self.padding, self.more_after = divmod(max(0, span - source.length), 2)
        self.activation = _ACTIVATIONS[conv.activation]

    def forward(self, source: Tensor) -> Tensor:
        if self.is_pointwise:
            weights = self.weight.squeeze(2).expand(len(source), -1, -1)
            return self.activation(torch.baddbmm(self.bias[:, None], weights, source))
        if self.more_after:
            source = functional.pad(source, (0, 1))
        options = self.stride, self.padding, 1, self.groups
        return self.activation(functional.conv1d(source, self.weight, self.bias, *options))


class Depthwise(nn.Module):
    def __init__(self, kernel: int, channels: int) -> None:
        super().__init__()
        self.weight = _uniform(math.sqrt(3 / kernel), channels, 1, kernel)

    def forward(self, source: Tensor) -> Tensor:
        channels, _, kernel = self.weight.shape
        if torch.compiler.is_compiling():  # The compiler fuses this with its neighbours.
            padded, length = functional.pad(source, [kernel // 2] * 2), source.shape[-1]
            return sum(padded[..., at : at + length] * self.weight[..., at] for at in range(kernel))
        # oneDNN is faster at this with channels last, even with the two copies.
        image = source.unsqueeze(2).contiguous(memory_format=torch.channels_last)
        options = {"padding": (0, kernel // 2), "groups": channels}
        return functional.conv2d(image, self.weight.unsqueeze(2), **options).squeeze(2).contiguous()


class Fold(nn.Module):
    """As a matrix product: the gradient of a mean over periods is not vectorised."""

    def __init__(self, period: int, length: int) -> None:
        super().__init__()
        periods, rest = divmod(length, period)
        means = torch.eye(period).repeat(periods, 1) / periods
        self.matrix = functional.pad(means, (0, 0, 0, rest))

    def forward(self, source: Tensor) -> Tensor:
        return source @ self.matrix


class Dense(nn.Module):
    def __init__(self, dense: layers.Dense, inputs: int) -> None:
        super().__init__()
        self.weight = _uniform(math.sqrt(6 / (inputs + dense.units)), dense.units, inputs)
        self.bias = nn.Parameter(torch.zeros(dense.units))
        self.activation = _ACTIVATIONS[dense.activation]

    def forward(self, source: Tensor) -> Tensor:
        return self.activation(functional.linear(source, self.weight, self.bias))


def _uniform(limit: float, *shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-limit, limit))


def _larger_of_pairs(source: Tensor) -> Tensor:
    if source.shape[-1] % 2:
        source = source[..., :-1]
    return source.unflatten(-1, (-1, 2)).max(-1).values


def _moments(source: Tensor) -> Tensor:
    """Three times as fast as `var_mean`."""
    mean = source.mean(-1, keepdim=True)
    centred = source - mean
    variance = (centred * centred).mean(-1)
    return torch.cat([mean.squeeze(-1), (variance + _LEAST_VARIANCE).sqrt()], dim=1)

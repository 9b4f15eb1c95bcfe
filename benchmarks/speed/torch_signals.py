"""The signal layers in PyTorch. A complex signal is a pair of (n, signals, length) tensors."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bonsma_hpc.networks import signal_layers
from bonsma_hpc.networks.signal_layers import ORDERS, Spectrum

Pair = tuple[Tensor, Tensor]

_TINY, _LEAST_POWER, _TAP_SCALE = 1e-6, 1e-4, 0.25
# With fewer entries than this, a product with the Fourier matrix is faster than an FFT.
_LARGEST_MATRIX = 16_384
_RUN_BLOCK = 32


class Filtered(NamedTuple):
    """What the products and the lines both need, so that it is computed once."""

    signal: Pair
    """At unit power."""
    energy: Tensor
    power: Tensor
    """Before scaling."""


class FilterBank(nn.Module):
    def __init__(self, bank: signal_layers.FilterBank) -> None:
        super().__init__()
        cut_offs = np.geomspace(min(1.3 / bank.kernel, 0.175), 0.35, bank.filters)
        times = np.arange(bank.kernel) - bank.kernel // 2
        taps = np.sinc(2 * np.outer(cut_offs, times)) * np.hamming(bank.kernel)
        half = (taps / taps.sum(axis=1, keepdims=True))[:, : bank.kernel // 2 + 1]
        self.half_taps = nn.Parameter(torch.tensor(half / _TAP_SCALE, dtype=torch.float32))

    def forward(self, frames: Tensor) -> Filtered:
        """Shifted copies and a matrix product are faster than any form of `conv1d`."""
        count, _, length = frames.shape
        half = self.half_taps * _TAP_SCALE
        taps = torch.cat([half, half[:, :-1].flip(1)], dim=1)
        padded = functional.pad(frames.transpose(0, 1), [taps.shape[1] // 2] * 2)
        copies = padded.unfold(2, length, 1)
        if torch.compiler.is_compiling():  # The compiler makes one loop of this, with no copies.
            both = (copies[:, :, None] * taps[..., None]).sum(3)
        else:
            both = torch.bmm(taps.expand(2 * count, -1, -1), copies.contiguous().flatten(0, 1))
        i, q = both.view(2, count, -1, length).unbind()
        energy = _energy((i, q))
        power = energy.mean(-1, keepdim=True)
        gain = (power + _TINY**2).rsqrt()
        return Filtered((i * gain, q * gain), energy * gain.square() + _TINY, power[..., 0])


class Products(nn.Module):
    def __init__(self, layer: signal_layers.Products) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, source: Filtered) -> Tensor:
        products, (i, q) = self.layer.products, source.signal
        if "discriminator" in products or "lag" in products:
            shift = self.layer.lag, -self.layer.lag
            earlier_i, earlier_q = functional.pad(i, shift), functional.pad(q, shift)
            turn = torch.addcmul(q * earlier_i, i, earlier_q, value=-1)
        channels = []
        for product in products:
            if product == "amplitude":
                channels.append(source.energy.sqrt())
            elif product == "discriminator":
                channels.append(turn.abs())
            elif product == "lag":
                channels += [torch.addcmul(i * earlier_i, q, earlier_q), turn]
            else:
                a, b, c, d = i[:, 1:], q[:, 1:], i[:, :-1], q[:, :-1]
                channels += [torch.addcmul(a * c, b, d), torch.addcmul(b * c, a, d, value=-1)]
        return torch.cat(channels, dim=1)


class Lines(nn.Module):
    def __init__(self, layer: signal_layers.Lines, length: int) -> None:
        super().__init__()
        self.lines = layer.lines
        self.highest = nn.ModuleDict(
            {x: HighestLine(layer.spectrum(x, length)) for x in layer.lines if x != "power"}
        )
        self.order = max(ORDERS.get(line, 1) for line in layer.lines)

    def forward(self, source: Filtered) -> Tensor:
        raised = {1: source.signal}
        if self.order >= 2:
            raised[2] = _squared(raised[1])
        if self.order >= 4:
            limiter = source.energy.reciprocal()
            raised[4] = _squared((raised[2][0] * limiter, raised[2][1] * limiter))
        if self.order >= 8:
            raised[8] = _squared(raised[4])
        heights = []
        for line in self.lines:
            if line == "power":
                heights.append((source.power + _LEAST_POWER).log())
            elif line == "symbol_rate":
                straying = (source.energy.sqrt() - 1).square()
                heights.append(self.highest[line](straying - straying.mean(-1, keepdim=True)))
            else:
                heights.append(self.highest[line](*raised[ORDERS[line]]))
        return torch.cat(heights, dim=1)


class HighestLine(nn.Module):
    def __init__(self, spectrum: Spectrum) -> None:
        super().__init__()
        self.segments, self.points = spectrum.segments, spectrum.points
        self.samples = spectrum.points * spectrum.decimation
        self.average = RunMeans(spectrum.decimation)
        self.fft_size, rest = divmod(round(1 / spectrum.bin_width), spectrum.decimation)
        self.by_fft = spectrum.constants > _LARGEST_MATRIX and not rest
        if self.by_fft:
            self.bins = torch.tensor(spectrum.bins) % self.fft_size
        else:
            angles = np.outer(np.arange(self.points), spectrum.bins) * spectrum.decimation
            turns = np.exp(-2j * np.pi * spectrum.bin_width * angles)
            rows = [[turns.real, turns.imag], [-turns.imag, turns.real]][: spectrum.parts]
            self.matrix = torch.tensor(np.block(rows), dtype=torch.float32)

    def forward(self, *parts: Tensor) -> Tensor:
        count, signals, length = parts[0].shape
        if (used := self.segments * self.samples) < length:
            parts = tuple(part[..., :used] for part in parts)
        segments = [self.average(x).reshape(-1, self.segments, self.points) for x in parts]
        power = self._by_fft(segments) if self.by_fft else self._by_matrix(segments)
        return (power / (self.segments * self.points**2) + _TINY).sqrt().view(count, signals)

    def _by_matrix(self, parts: list[Tensor]) -> Tensor:
        spectrum = torch.cat(parts, dim=-1) @ self.matrix
        return _summed(_energy(spectrum.chunk(2, dim=-1))).max(-1).values

    def _by_fft(self, parts: list[Tensor]) -> Tensor:
        if len(parts) == 1:
            spectrum = torch.view_as_real(torch.fft.rfft(parts[0], self.fft_size))
        else:
            spectrum = torch.view_as_real(torch.fft.fft(torch.complex(*parts), self.fft_size))
        # Only the highest bin has a gradient.
        powers = _summed(_energy(spectrum.detach().unbind(-1)))
        peak = self.bins[powers.index_select(1, self.bins).max(-1).indices]
        line = spectrum.gather(2, peak.view(-1, 1, 1, 1).expand(-1, self.segments, 1, 2))
        return line.square().sum((1, 2, 3))


class RunMeans(nn.Module):
    """The mean of each `run` samples. A product takes a quarter of the time of `avg_pool1d`."""

    def __init__(self, run: int) -> None:
        super().__init__()
        self.run = run
        self.matrix = torch.kron(torch.eye(max(1, _RUN_BLOCK // run)), torch.ones(run, 1) / run)

    def forward(self, source: Tensor) -> Tensor:
        if self.run == 1:
            return source
        block = len(self.matrix)
        if source.shape[-1] % block:
            return functional.avg_pool1d(source, self.run)
        if torch.compiler.is_compiling():
            return source.unflatten(-1, (-1, self.run)).mean(-1)
        return (source.reshape(-1, block) @ self.matrix).view(*source.shape[:-1], -1)


def _summed(by_segment: Tensor) -> Tensor:
    return by_segment.sum(1) if by_segment.shape[1] > 1 else by_segment.squeeze(1)


def _energy(signal: tuple[Tensor, ...]) -> Tensor:
    i, q = signal
    return torch.addcmul(i * i, q, q)


def _squared(signal: Pair) -> Pair:
    i, q = signal
    return (i + q) * (i - q), 2 * i * q

"""A filter bank: half of each filter's taps for training, and a stock convolution for keeping."""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from bonsma_hpc.networks.signal_layers import FilterBank
from bonsma_hpc.training.backend import Tensor
from bonsma_hpc.training.branch_conv import convolve_taps
from bonsma_hpc.training.complex_layers import FoldedLayer

# In cycles a sample. The narrowest cut-off that a kernel can have is about this over its taps.
_WIDEST_CUT_OFF, _NARROWEST_CUT_OFF_TAPS = 0.35, 1.3
# Taps are small beside other weights, and a step of the usual size would wreck a low-pass.
_TAP_SCALE = 0.25


def filter_bank(bank: FilterBank, frames: Tensor, name: str, fused: bool) -> Tensor:
    """Always in float32: the invariants that follow multiply its rounding errors by up to 8."""
    if fused:
        return SymmetricFilters(bank, name=name, dtype="float32")(frames)
    stock = layers.DepthwiseConv1D(
        bank.kernel, 1, "same", bank.filters, use_bias=False, name=name, dtype="float32"
    )
    stock.build(frames.shape)
    _assign_taps(stock, low_passes(bank))
    return stock(frames)


def low_passes(bank: FilterBank) -> np.ndarray:
    """(kernel, filters) windowed sincs of unit gain, narrowest first."""
    cut_offs = np.geomspace(
        min(_NARROWEST_CUT_OFF_TAPS / bank.kernel, _WIDEST_CUT_OFF / 2),
        _WIDEST_CUT_OFF,
        bank.filters,
    )
    times = np.arange(bank.kernel) - bank.kernel // 2
    taps = np.sinc(2 * np.outer(times, cut_offs)) * np.hamming(bank.kernel)[:, None]
    return np.asarray(taps / taps.sum(axis=0), np.float32)


class SymmetricFilters(FoldedLayer):
    def __init__(self, bank: FilterBank, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.bank = bank

    def build(self, shape: tuple[int, ...]) -> None:
        half = low_passes(self.bank)[: self.bank.kernel // 2 + 1] / _TAP_SCALE
        self.half = self.add_weight(shape=half.shape, initializer=keras.initializers.Constant(half))

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*shape[:-1], 2 * self.bank.filters)

    def call(self, frames: Tensor) -> Tensor:
        # A full convolution with zeros between I and Q has the faster gradient.
        apart = np.kron(np.eye(2), np.ones(self.bank.filters)).astype(np.float32)
        return convolve_taps(frames, ops.tile(self._taps()[:, None], (1, 2, 2)) * apart, 1)

    def copy_into(self, plain: keras.Model) -> None:
        _assign_taps(plain.get_layer(self.name), self._taps())

    def copy_from(self, plain: keras.Model) -> None:
        (taps,) = plain.get_layer(self.name).get_weights()
        self.half.assign(taps[: self.half.shape[0], 0] / _TAP_SCALE)

    def _taps(self) -> Tensor:
        half = self.half * _TAP_SCALE
        return ops.concatenate([half, ops.flip(half[:-1], axis=0)])


def _assign_taps(stock: layers.DepthwiseConv1D, taps: Tensor) -> None:
    stock.kernel.assign(ops.stack([taps, taps], axis=1))

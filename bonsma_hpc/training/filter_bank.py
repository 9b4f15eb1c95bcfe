"""A filter bank: half of each filter's taps for training, and a stock convolution for keeping."""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from bonsma_hpc.networks.signal_layers import FilterBank
from bonsma_hpc.training.backend import Tensor, rows_at
from bonsma_hpc.training.complex_layers import FoldedLayer

# In cycles a sample. The narrowest cut-off that a kernel can have is about this over its taps.
_WIDEST_CUT_OFF, _NARROWEST_CUT_OFF_TAPS = 0.35, 1.3
# Taps are small beside other weights, and a step of the usual size would wreck a low-pass.
_TAP_SCALE = 0.25
_SHORTEST_BLOCK = 8


def stock_filters(bank: FilterBank, frames: Tensor, name: str) -> Tensor:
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
    """On (time, 2, n) tensors. Give it float32: the invariants multiply its rounding by up to 8."""

    def __init__(self, bank: FilterBank, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.bank = bank

    def build(self, shape: tuple[int, ...]) -> None:
        half = low_passes(self.bank)[: self.bank.kernel // 2 + 1] / _TAP_SCALE
        self.half = self.add_weight(shape=half.shape, initializer=keras.initializers.Constant(half))

    def call(self, frames: Tensor) -> Tensor:
        """A banded matrix filters a block of samples at a time, from a window around it."""
        length, (filters, taps) = frames.shape[0], (self.bank.filters, self.bank.kernel)
        block = max(_SHORTEST_BLOCK, taps // 4)
        starts, window = np.arange(0, length, block), np.arange(block + taps - 1)
        spare = -length % block
        padded = ops.pad(frames, ((taps // 2, taps // 2 + spare), (0, 0), (0, 0)))
        windows = ops.reshape(rows_at(padded, np.add.outer(window, starts)), (len(window), -1))
        among_zeros = ops.pad(self._taps(), ((block - 1, block - 1), (0, 0)))
        band = rows_at(among_zeros, np.add.outer(window, np.arange(block)[::-1]))
        filtered = ops.matmul(ops.transpose(ops.reshape(band, (len(window), -1))), windows)
        filtered = ops.reshape(filtered, (block, filters, len(starts), 2, -1))
        in_order = ops.transpose(filtered, (2, 0, 3, 1, 4))
        whole = ops.reshape(in_order, (length + spare, 2 * filters, -1))
        return whole[:length] if spare else whole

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

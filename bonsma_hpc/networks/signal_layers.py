"""Layers that know about radio signals: no carrier phase changes what a network of them answers.

A tensor of complex signals has their real parts in the first half of its channels, as a frame has.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from bonsma_hpc.networks.shapes import BaseLayer, Footprint, Shape, require_complex, require_i_and_q

Product = Literal["amplitude", "discriminator", "lag", "cross"]
Line = Literal["power", "carrier", "square", "fourth", "eighth", "symbol_rate"]
VIEWS: tuple[str, ...] = ("iq", *get_args(Product), *get_args(Line))

ORDERS: dict[Line, int] = {"carrier": 1, "square": 2, "fourth": 4, "eighth": 8}
LONGEST_SEGMENT = 1024

# For a sample of each signal. A square root or a quotient counts as one.
_SCALING_MACS, _SQUARING_MACS, _LIMITING_MACS = 4, 3, 4
_PRODUCT_MACS: dict[Product, int] = {"amplitude": 2, "discriminator": 2, "lag": 4, "cross": 4}
# Frequencies for each natural bin. A line between two natural bins would lose a third.
_OVERSAMPLING = 2
# Averaging neighbours first shrinks the matrix, and this keeps the loss within 7%.
_HIGHEST_CYCLES, _FEWEST_POINTS = 0.2, 16


@dataclass(frozen=True)
class FilterBank(BaseLayer):
    """Real, symmetric filters, each applied to I and Q alike, so that they commute with rotation.

    They start as low-passes of different widths. Each gives one complex signal.
    """

    filters: int
    kernel: int
    kind: Literal["filter_bank"] = "filter_bank"

    def footprint(self, source: Shape) -> Footprint:
        require_i_and_q(source)
        if self.kernel % 2 == 0:
            raise ValueError(f"kernel must be odd, not {self.kernel}")
        shape = Shape(source.length, 2 * self.filters)
        macs = self.kernel * shape.channels * shape.length
        return Footprint(shape, self.filters * (self.kernel // 2 + 1), macs)


@dataclass(frozen=True)
class Products(BaseLayer):
    """Real functions of each complex signal z, at unit power, that rotation does not change.

    The amplitude is |z|, and the lag product is z[t] times the conjugate of z[t - lag]. The
    discriminator is the size of that product's imaginary part. A cross product is one signal times
    the conjugate of the one before it.
    """

    products: tuple[Product, ...]
    lag: int = 1
    kind: Literal["products"] = "products"

    @property
    def uses(self) -> Sequence[str]:
        return self.products

    def footprint(self, source: Shape) -> Footprint:
        require_complex(source)
        _require_distinct("products", self.products)
        signals = source.channels // 2
        if "cross" in self.products and signals < 2:
            raise ValueError("cross products need two signals or more: put a filter_bank first")
        counts = {product: signals - (product == "cross") for product in self.products}
        channels = sum(n * (2 if p in ("lag", "cross") else 1) for p, n in counts.items())
        macs = _SCALING_MACS * signals + sum(_PRODUCT_MACS[p] * n for p, n in counts.items())
        return Footprint(Shape(source.length, channels), 0, macs * source.length)


class Spectrum(NamedTuple):
    """Part of a signal's power spectrum, averaged over segments, as a product with a matrix."""

    segments: int
    points: int
    """In each segment."""
    decimation: int
    """The samples that are averaged into a point."""
    parts: int
    """1 for a real signal, and 2 for a complex one."""
    bins: range
    bin_width: float
    """In cycles a sample."""

    @property
    def constants(self) -> int:
        """The entries of the matrix."""
        return self.parts * self.points * 2 * len(self.bins)

    @property
    def macs(self) -> int:
        return self.segments * (self.constants + 2 * len(self.bins))


@dataclass(frozen=True)
class Lines(BaseLayer):
    """Measures each complex signal over the whole frame. It has no weights, and ends the time axis.

    The power is logarithmic. Each of the others is the height of the highest spectral line of some
    function of z, the signal at unit power, among the frequencies at which one can lie.
    """

    lines: tuple[Line, ...]
    offset: float = 0.01
    """The largest frequency offset, in cycles a sample."""
    samples_per_symbol: tuple[float, float] = (2.5, 10.0)
    segment: int = 256
    """A longer frame is cut into segments, so that the cost is in proportion to its length."""
    kind: Literal["lines"] = "lines"
    ends_time = True

    @property
    def uses(self) -> Sequence[str]:
        return self.lines

    def footprint(self, source: Shape) -> Footprint:
        require_complex(source)
        self._check()
        signals = source.channels // 2
        order = max(ORDERS.get(line, 1) for line in self.lines)
        per_sample = _SCALING_MACS + _SQUARING_MACS * int(math.log2(order))
        per_sample += _LIMITING_MACS * ((order > 2) + ("symbol_rate" in self.lines))
        spectra = [self.spectrum(line, source.length) for line in self.lines if line != "power"]
        macs = per_sample * source.length + sum(spectrum.macs for spectrum in spectra)
        constants = sum(spectrum.constants for spectrum in spectra)
        return Footprint(Shape(1, signals * len(self.lines)), 0, signals * macs, constants)

    def spectrum(self, line: Line, length: int) -> Spectrum:
        segments = math.ceil(length / self.segment)
        samples = length // segments
        turn = _OVERSAMPLING * samples
        if line == "symbol_rate":
            shortest, longest = self.samples_per_symbol
            bins = range(math.floor(turn / longest), math.ceil(turn / shortest) + 1)
            return Spectrum(segments, samples, 1, 1, bins, 1 / turn)
        highest = min(ORDERS[line] * self.offset, 0.5)
        most = max(1, min(int(_HIGHEST_CYCLES / highest), samples // _FEWEST_POINTS))
        decimation = 1 << (most.bit_length() - 1)
        reach = math.ceil(highest * turn)
        bins = range(-reach, reach + 1)
        return Spectrum(segments, samples // decimation, decimation, 2, bins, 1 / turn)

    def _check(self) -> None:
        _require_distinct("lines", self.lines)
        if not 1e-6 <= self.offset <= 0.5:
            raise ValueError(f"offset must be 1e-06 to 0.5 cycles a sample, not {self.offset}")
        if not 2 <= self.samples_per_symbol[0] <= self.samples_per_symbol[1]:
            raise ValueError("samples_per_symbol must be [low, high], from 2 up")
        if self.segment > LONGEST_SEGMENT:
            raise ValueError(f"segment must be at most {LONGEST_SEGMENT}, not {self.segment}")


def _require_distinct(field: str, names: Sequence[str]) -> None:
    if not names or len(set(names)) < len(names):
        raise ValueError(f"{field} must list at least one, and none twice")

"""Which parts of a window of samples are silence: the receiver's noise, or a squelch's zeros.

The quietest level is no proof of silence, since AM, OOK and a fading signal have quiet moments
too. It counts as the noise floor only where it lasts, looks like noise, and ends abruptly.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.complex64]
Mask = NDArray[np.bool_]
Levels = NDArray[np.float64]

CELL = 16
"""Samples that are measured together."""
SHORTEST_PAUSE = 256

# The edges of a pause are known to a cell each.
_PAUSE_CELLS = SHORTEST_PAUSE // CELL - 2
# Cells are tested for twice the floor's power, which is a burst at 0 dB, against the floor's own.
# The log-likelihood ratio is zero at this multiple of the floor.
THRESHOLD = 2 * math.log(2)
# The log-likelihood ratio that starts or ends a burst. Noise reaches it once in about e^22 cells.
_EVIDENCE = 22.0
_FEWEST_CELLS = 3
# Dips of a keyed signal, whose lengths are geometric, pass this many times their mean almost never.
_PAUSE_OVER_DIP, _FEWEST_DIPS = 12, 6
_LONG_PAUSE_CELLS = 1024 // CELL
# Around a fade the power is a parabola, which rises 1.32 times over the widths that are compared.
_ABRUPT_RISE = math.log(1.45)
_MOST_DOUBT = math.log(5)
_DRIFT, _MOST_REFINEMENTS = 0.1, 2


class Floor(NamedTuple):
    """The receiver's own output."""

    dc: complex
    power: float
    """Without the DC term."""
    spread: float = 1.0
    """The variance of a cell's power, over what white noise would give. Filtered noise has more."""


class Cells:
    def __init__(self, samples: Samples) -> None:
        """`samples` are a whole number of cells."""
        self.samples = samples.reshape(-1, CELL)
        precise = self.samples.astype(np.complex128)
        self.means = np.einsum("ij->i", precise) / CELL
        parts = precise.view(np.float64)
        self.powers: Levels = np.einsum("ij,ij->i", parts, parts) / CELL
        self.zeros = self.powers == 0
        self.squelched = ~_without_short_gaps(~self.zeros, _PAUSE_CELLS)

    def powers_about(self, dc: complex) -> Levels:
        return np.asarray(self.powers - 2 * (self.means * dc.conjugate()).real + abs(dc) ** 2)

    def without_impulses(self, quiet: Mask) -> Mask:
        usual = np.median(self.powers[quiet][:: 1 + len(quiet) // 256])
        return quiet & (self.powers <= 8 * usual) if usual else quiet

    def floor_of(self, quiet: Mask) -> Floor:
        quiet = self.without_impulses(quiet)
        dc = complex(self.means[quiet].mean())
        powers = self.powers_about(dc)[quiet]
        # A constant, such as a squelch's output in unsigned samples, has only rounding errors.
        power = max(float(powers.mean()), 1e-12 * abs(dc) ** 2, 1e-100)
        return Floor(dc, power, min(max(CELL * float(powers.var()) / power**2, 1), CELL))


def _on_air(cells: Cells, floor: Floor | None) -> Mask:
    if floor is None:
        loud = on = ~cells.zeros
    else:
        excess = np.where(cells.zeros, 0, cells.powers_about(floor.dc)) / floor.power - THRESHOLD
        loud = excess > 0
        evidence = np.minimum(excess * CELL / 2 / floor.spread, 1.01 * _EVIDENCE / _FEWEST_CELLS)
        on = _rises(evidence)
    on = _without_short_gaps(on, _PAUSE_CELLS)
    dips = np.diff(runs(on & ~loud))
    if len(dips) >= _FEWEST_DIPS:
        on = _without_short_gaps(on, _PAUSE_OVER_DIP * float(dips.mean()))
    return on


def judge(cells: Cells, known: Floor | None) -> tuple[Floor | None, Mask]:
    """The floor, and for each cell whether it belongs to a burst.

    The floor is what these cells show, or else the `known` one unless they contradict it.
    """
    on = _on_air(cells, known)
    if known and (quiet := ~on & ~cells.squelched).sum() >= _PAUSE_CELLS:
        if math.isinf(doubt := _doubt(cells, quiet)):
            known, on = None, _on_air(cells, None)
        elif doubt < _ABRUPT_RISE:
            before, known = known, cells.floor_of(quiet)
            if math.isclose(before.power, known.power, rel_tol=_DRIFT):
                return known, on
    return _new_floor(cells) or (known, on)


def _new_floor(cells: Cells) -> tuple[Floor, Mask] | None:
    if (floor := _quietest(cells)) is None:
        return None
    on = _on_air(cells, floor)
    for _ in range(_MOST_REFINEMENTS):
        if (quiet := ~on & ~cells.squelched).all() or not quiet.any():
            return None
        before, floor = floor, cells.floor_of(quiet)
        on = _on_air(cells, floor)
        if math.isclose(before.power, floor.power, rel_tol=_DRIFT):
            break
    rise = _rise_at_edges(cells, on, floor) - _ABRUPT_RISE
    return (floor, on) if rise > 0 and rise > _doubt(cells, ~on & ~cells.squelched) else None


def runs(mask: Mask) -> NDArray[np.intp]:
    """A row for each stretch of true values: its start and its stop."""
    padded = np.concatenate([[False], mask, [False]])
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)


def _mask_of(stretches: NDArray[np.intp], length: int) -> Mask:
    edges = np.concatenate([[0], stretches.ravel(), [length]])
    return np.repeat(np.arange(len(edges) - 1) % 2 == 1, np.diff(edges))


def _without_short_gaps(on: Mask, shortest: float) -> Mask:
    """A gap at either end may go on beyond it, so it need not be as long."""
    gaps = runs(~on)
    at_end = (gaps[:, 0] == 0) | (gaps[:, 1] == len(on))
    needed = np.where(at_end, min(_FEWEST_CELLS, len(on)), shortest)
    return ~_mask_of(gaps[gaps[:, 1] - gaps[:, 0] >= needed], len(on))


def _rises(evidence: Levels) -> Mask:
    """Where the summed evidence climbs from a trough to a peak: the likeliest two-state path."""
    total = np.concatenate([[0], np.cumsum(evidence)])
    turns = np.append(runs(evidence > 0), len(evidence))
    edges, rising, extreme, extreme_at = [], False, 0.0, 0
    for at, value in zip(turns.tolist(), total[turns].tolist(), strict=True):
        reversal = extreme - value if rising else value - extreme
        if reversal > _EVIDENCE:
            edges.append(extreme_at)
            rising = not rising
        if not 0 <= reversal <= _EVIDENCE:
            extreme, extreme_at = value, at
    if rising:
        edges.append(extreme_at)
    return _mask_of(np.array(edges, np.intp), len(evidence))


def _averaged(values: NDArray[Any], width: int) -> Levels:
    return np.convolve(values, np.full(width, 1 / width), "valid")


def _quietest(cells: Cells) -> Floor | None:
    """The lowest level that lasts as long as a pause. Squelched cells say nothing of the noise."""
    width = _PAUSE_CELLS
    if len(cells.powers) <= width:
        return None
    powers = _averaged(cells.powers, width)
    means = _averaged(cells.means.real, width) + 1j * _averaged(cells.means.imag, width)
    variances = powers - abs(means) ** 2
    squelched = cells.squelched[: 1 - width] | cells.squelched[width - 1 :]
    if squelched.all():
        return None
    variances[squelched] = np.inf
    lowest = max(float(variances.min()), 0)
    # With few bits, a carrier can vary less than the noise does. That shows where there is no DC.
    weakest = np.where(squelched, np.inf, powers).argmin()
    is_common = (powers <= 1.3 * powers[weakest]).sum() > 0.2 * (variances <= 1.5 * lowest).sum()
    if is_common and variances[weakest] >= 0.8 * powers[weakest]:
        lowest = float(variances[weakest])
    # A steady carrier varies as little as silence does, but it is far from the DC term.
    steady = variances <= 1.5 * lowest + 1e-12 * powers
    dc = complex(means[np.where(steady, powers, np.inf).argmin()])
    if abs(dc) ** 2 > lowest:  # There is a DC spike, which a carrier can cancel for a moment.
        usual = complex(np.median(means[steady].real), np.median(means[steady].imag))
        dc = complex(means[np.where(steady, abs(means - usual), np.inf).argmin()])
    near = steady & (abs(means - dc) ** 2 <= 0.2 * lowest + 1e-12 * powers)
    quiet = np.zeros(len(cells.powers), bool)
    quiet[: -width + 1] = near
    quiet[width - 1 :] |= near
    quiet[(first := int(near.argmax())) : first + width] = True
    return cells.floor_of(quiet)


def _rise_at_edges(cells: Cells, on: Mask, floor: Floor) -> float:
    """The log of the ratio of powers on the two sides of the pauses' edges, less two standard
    errors. Each side is measured over a quarter of the pause's length."""
    edges = np.flatnonzero(on[1:] != on[:-1]) + 1
    lengths = np.diff(np.concatenate([[0], edges, [len(on)]]))
    before, after, starts = lengths[:-1], lengths[1:], on[edges]
    pause = np.where(starts, before, after)
    widths = np.minimum(np.clip(pause // 4, 4, 64), np.minimum(before, after))
    telling = ~cells.squelched[edges - starts]
    if not telling.any() or pause[telling].max() < _PAUSE_CELLS:
        return 0
    total = np.concatenate([[0], np.cumsum(cells.powers_about(floor.dc))])
    sides = np.array([total[edges] - total[edges - widths], total[edges + widths] - total[edges]])
    earlier, later = np.log(np.maximum(sides / widths, floor.power / 2))
    rises = np.where(starts, later - earlier, earlier - later)[telling]
    error = math.sqrt(2 * floor.spread / (CELL * widths[telling].sum()))
    return float(np.average(rises, weights=widths[telling])) - 2 * error


def _doubt(cells: Cells, quiet: Mask) -> float:
    """How much more the power must rise at the edges, since the quiet cells may hold a signal.

    Noise is steady and fills the band. Behind a channel filter it does not, but it is Gaussian.
    """
    if not quiet.any():
        return math.inf
    longest, quiet = np.diff(runs(quiet)).max(), cells.without_impulses(quiet)
    samples = cells.samples[np.flatnonzero(quiet)[:512]].astype(np.complex128)
    dc = complex(samples.mean())
    samples -= dc
    spectrum = np.sort((abs(np.fft.fft(samples)) ** 2).sum(axis=0))
    if not spectrum.any():
        return 0
    # The strongest quarter of the band holds a quarter of white noise.
    share = spectrum[-CELL // 4 :].sum() / spectrum.sum()
    colour = max(0, share - 0.25 - 1 / math.sqrt(samples.size))
    if colour > 0.1:
        powers = abs(samples) ** 2
        is_gaussian = (powers**2).mean() > 1.8 * powers.mean() ** 2
        if not is_gaussian or longest < _LONG_PAUSE_CELLS:
            return math.inf
    # An average of eight independent cells has an eighth of their variance.
    levels = cells.powers_about(dc)[quiet]
    swing = 8 * _averaged(levels, min(8, len(levels))).var() / max(levels.var(), 1e-300)
    unsteadiness = max(0, swing - 1.2 - 3 / math.sqrt(len(levels)))
    return float(min(2 * colour + unsteadiness, _MOST_DOUBT))

"""Finds the bursts of a stream of samples, whether it comes from a file or from a radio."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .silence import CELL, THRESHOLD, Cells, Floor, Mask, Samples, judge

# The stream is settled a step at a time, in view of what lies around the step. Steps are counted
# from the first sample, so the answer does not depend on the blocks in which the stream arrives.
_STEP, _BEHIND, _AHEAD = 49_152, 8_192, 16_384
_EDGE_CELLS = 3


class BurstFinder:
    """A stream without silence is one burst. So is noise alone, since nothing shows it to be less.

    Places are counted in samples, from the first that was pushed.
    """

    def __init__(self) -> None:
        self.settled = 0
        """No burst that is yet to be returned starts before this, but for the one on the air."""
        self.on_air_since: int | None = None
        """The start of the burst that goes on at `settled`. If the stream began with a long time
        of noise, that is withdrawn when the first real burst shows it to be noise."""
        self._held: list[Samples] = []
        self._held_from = self._pushed = 0
        self._floor: Floor | None = None
        self._unjudged = np.zeros(3, complex)
        """The count, sum and energy of the cells on the air for which no floor was known."""

    @property
    def dc(self) -> complex:
        """The receiver's DC term in the latest silence, or 0 if the noise hides it."""
        floor = self._floor
        return floor.dc if floor and abs(floor.dc) ** 2 > floor.power / 2 else 0

    def push(self, samples: NDArray[Any]) -> list[range]:
        """Takes the next complex samples, and returns the bursts that are now known to be over."""
        block = np.array(samples, np.complex64)
        if not (finite := np.isfinite(block.view(np.float32))).all():
            block.view(np.float32)[~finite] = 0
        self._held.append(block)
        self._pushed += len(block)
        bursts = []
        while self._pushed > self.settled + _STEP + _AHEAD:
            bursts += self._settle(self.settled + _STEP, self.settled + _STEP + _AHEAD)
        return bursts

    def finish(self) -> list[range]:
        """The stream has ended. Returns the remaining bursts."""
        bursts = self._settle(self._pushed, self._pushed) if self._pushed > self.settled else []
        if self.on_air_since is not None:
            bursts.append(range(self.on_air_since, self._pushed))
            self.on_air_since = None
        return bursts

    def _settle(self, stop: int, horizon: int) -> list[range]:
        held = self._held[0] if len(self._held) == 1 else np.concatenate(self._held)
        window = held[: horizon - self._held_from]
        if missing := -len(window) % CELL:
            window = np.pad(window, (0, missing), "symmetric")
        cells = Cells(window)
        self._floor, on = judge(cells, self._floor)
        self._withdraw_noise()
        first, last = (math.ceil((at - self._held_from) / CELL) for at in (self.settled, stop))

        bursts = []
        states = np.concatenate([[self.on_air_since is not None], on[first:last]])
        for cell in (first + np.flatnonzero(states[1:] != states[:-1])).tolist():
            edge = min(max(self._held_from + self._edge(cells, on, cell), self.settled), stop)
            if self.on_air_since is None:
                self.on_air_since = edge
            else:
                bursts += [range(self.on_air_since, edge)] * (edge > self.on_air_since)
                self.on_air_since, self._unjudged[:] = None, 0
            self.settled = edge
        if self._floor is None and self.on_air_since is not None:
            own = slice(max(first, (self.on_air_since - self._held_from) // CELL), last)
            self._unjudged += len(on[own]), cells.means[own].sum(), cells.powers[own].sum()

        self.settled, kept_from = stop, max(self._held_from, stop - _BEHIND)
        self._held, self._held_from = [held[kept_from - self._held_from :]], kept_from
        return bursts

    def _withdraw_noise(self) -> None:
        count, total, energy = self._unjudged
        if self._floor is not None and count:
            mean = total / count
            power = (energy / count).real - abs(mean) ** 2 + abs(mean - self._floor.dc) ** 2
            if power < (1 + THRESHOLD) / 2 * self._floor.power:
                self.on_air_since = None
            self._unjudged[:] = 0

    def _edge(self, cells: Cells, on: Mask, cell: int) -> int:
        """The likeliest sample for a change of power near the start of `cell`."""
        if cell == 0 or on[cell] == on[cell - 1]:
            return cell * CELL
        first = max(0, cell - _EDGE_CELLS)
        samples = cells.samples[first : cell + _EDGE_CELLS].ravel().astype(complex)
        starts = bool(on[cell])
        if self._floor is None or cells.squelched[cell - starts]:
            present = np.flatnonzero(samples)
            return first * CELL + int(present[0] if starts else present[-1] + 1)
        levels = abs(samples - self._floor.dc) ** 2 / self._floor.power
        middle = (cell - first) * CELL
        burst = max(2.0, float((levels[middle:] if starts else levels[:middle]).mean()))
        evidence = np.minimum(levels * (1 - 1 / burst) - math.log(burst), 100)
        total = np.concatenate([[0], np.cumsum(evidence)])
        return first * CELL + int(total.argmin() if starts else total.argmax())

"""How long trials take, learnt from those that have run. It never touches a result."""

import heapq
from collections.abc import Iterable, Mapping, Sequence
from statistics import median

import numpy as np
from scipy.optimize import nnls

from bonsma_hpc.trials.trial import Result, Trial

_RECENT = 200
# A final model is also built again, saved, loaded and assessed.
_FINISHING_SETUPS, _FINISHING_STEPS = 2, 100
# Before anything is measured: about one CPU core, per step, per MAC and per activation.
_PRIOR = np.array([1e-3, 1e-10, 3e-9])


class CostModel:
    def __init__(self) -> None:
        self._timed: dict[str, tuple[Trial, Result]] = {}
        self._fit: tuple[float, np.ndarray] | None = None

    @property
    def is_measured(self) -> bool:
        return bool(self._timed)

    def has_timed(self, trial: Trial) -> bool:
        return trial.network.id in self._timed

    def observe(self, trial: Trial, result: Result) -> None:
        if result.step_seconds > 0:
            self._timed[trial.network.id] = trial, result
            self._fit = None

    def seconds(self, trial: Trial, steps_done: int = 0) -> float:
        steps = trial.recipe.steps - steps_done
        setups = 1
        if trial.recipe.final:
            steps, setups = steps + _FINISHING_STEPS, setups + _FINISHING_SETUPS
        self._fit = self._fit or self._refit()
        setup, weights = self._fit
        step = float(_features(trial) @ weights)
        if timed := self._timed.get(trial.network.id):
            # Its batches may have had another size then.
            step *= timed[1].step_seconds / float(_features(timed[0]) @ weights)
            setup = timed[1].setup_seconds
        return setups * setup + steps * step

    def makespan(
        self, trials: Iterable[Trial], workers: int, steps_done: Mapping[str, int] = {}
    ) -> float:
        """How long a batch takes if the longest trial always goes to the first free worker."""
        free_at = [0.0] * workers
        for seconds in sorted(
            (self.seconds(t, steps_done.get(t.key, 0)) for t in trials), reverse=True
        ):
            heapq.heapreplace(free_at, free_at[0] + seconds)
        return max(free_at)

    def pace(self, batch: Sequence[Trial], workers: int, lag: int) -> float:
        """What a batch adds to a search's time, if it may overlap with `lag` others."""
        if not lag:
            return self.makespan(batch, workers)
        return max(self.makespan(batch, 1) / workers, self.makespan(batch, workers) / (1 + lag))

    def _refit(self) -> tuple[float, np.ndarray]:
        recent = list(self._timed.values())[-_RECENT:]
        if not recent:
            return 1.0, _PRIOR
        # Scaled so that relative errors count, and by the prior so that columns are comparable.
        rows = np.array([_features(t) * _PRIOR / result.step_seconds for t, result in recent])
        if len(recent) > len(_PRIOR):
            scales = nnls(rows, np.ones(len(rows)))[0]
        else:
            scales = 1 / rows.sum(axis=1).mean()
        return median(result.setup_seconds for _, result in recent), _PRIOR * scales


def _features(trial: Trial) -> np.ndarray:
    network = trial.network
    frames = trial.recipe.batch_size
    return np.array([1.0, frames * network.macs, frames * network.activations])

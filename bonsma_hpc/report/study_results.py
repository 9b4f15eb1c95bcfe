"""A study's outcomes, arm by arm, and the tests between arms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.outcome import Outcome
from bonsma_hpc.runs.status import FrontMember, most_accurate
from bonsma_hpc.runs.study_record import read_outcome, read_study
from bonsma_hpc.settings.schema import Settings

SIGNIFICANCE = 0.05
Split = Literal["validation", "test"]


@dataclass(frozen=True)
class ArmResults:
    name: str
    settings: Settings
    outcomes: dict[int, Outcome]
    """By seed, for those that have finished."""
    seeds: list[int]

    @property
    def is_search(self) -> bool:
        return self.settings.network is None

    @property
    def winners(self) -> dict[int, FrontMember]:
        """Each seed's most accurate network on validation. A seed that failed has none."""
        found = {seed: outcome.front for seed, outcome in self.outcomes.items() if outcome.front}
        return {seed: most_accurate(front) for seed, front in found.items()}

    @property
    def best(self) -> FrontMember | None:
        winners = list(self.winners.values())
        return most_accurate(winners) if winners else None

    @property
    def hypervolumes(self) -> dict[int, float]:
        searches = self.outcomes if self.is_search else {}
        return {seed: outcome.tallies[-1].hypervolume for seed, outcome in searches.items()}

    def accuracies(self, split: Split) -> dict[int, float]:
        scores = {seed: getattr(won, f"{split}_accuracy") for seed, won in self.winners.items()}
        return {seed: score for seed, score in scores.items() if score is not None}


def read_arms(root: Path) -> list[ArmResults]:
    layout = Layout(root)
    study = read_study(layout)
    assert study, "not a study"
    arms = []
    for arm in study.arms:
        stored = {seed: read_outcome(layout, arm.seeded(seed)) for seed in study.seeds}
        found = {seed: outcome for seed, outcome in stored.items() if outcome}
        arms.append(ArmResults(arm.name, arm.settings, found, study.seeds))
    return arms


def search_rows(arms: Sequence[ArmResults]) -> list[dict[str, Any]]:
    """For each arm and seed: its most accurate network, and what the search took."""
    return [
        {"arm": arm.name, "seed": seed}
        | dict(winner)
        | dict(arm.outcomes[seed].tallies[-1])
        | {"seconds": arm.outcomes[seed].seconds}
        for arm in arms
        for seed, winner in arm.winners.items()
    ]


@dataclass(frozen=True)
class Contrast:
    """The first arm against another, paired by seed."""

    arm: str
    seeds: int
    lead: float
    """The first arm's mean, less the other's."""
    ranks_higher: bool
    """Whether the signed ranks favour the first arm, which one outlier can keep its mean from."""
    p_value: float
    corrected: float


def contrasts(
    arms: Sequence[ArmResults], measure: Callable[[ArmResults], Mapping[int, float]]
) -> list[Contrast]:
    first = measure(arms[0])
    leads = {
        # Rounded, so that equal counts of frames tie.
        arm.name: np.round([first[s] - x for s, x in measure(arm).items() if s in first], 12)
        for arm in arms[1:]
    }
    leads = {name: lead for name, lead in leads.items() if len(lead)}
    p_values = [signed_rank_p(lead) for lead in leads.values()]
    return [
        Contrast(
            name,
            len(lead),
            float(lead.mean()),
            bool(np.sign(lead) @ stats.rankdata(abs(lead)) > 0),
            p_value,
            corrected,
        )
        for (name, lead), p_value, corrected in zip(
            leads.items(), p_values, holm(p_values), strict=True
        )
    ]


def signed_rank_p(leads: NDArray[np.float64]) -> float:
    # With the ties left in, SciPy would take a normal approximation for a handful of pairs.
    decided = leads[leads != 0]
    return float(stats.wilcoxon(decided).pvalue) if len(decided) else 1.0


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    return list(map(float, np.minimum(1, np.maximum.accumulate(scaled))[np.argsort(order)]))


def seeds_needed(comparisons: int) -> int:
    """With n pairs, no two-sided p-value is below 2 / 2**n."""
    return int(np.ceil(np.log2(2 * comparisons / SIGNIFICANCE)))

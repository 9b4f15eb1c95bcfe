"""The paper's Tables III, IV and V, for the arms of a study."""

from collections.abc import Sequence
from statistics import mean, stdev

from bonsma_hpc.report.study_results import (
    SIGNIFICANCE,
    ArmResults,
    Contrast,
    Split,
    contrasts,
    seeds_needed,
)
from bonsma_hpc.report.typeset import Column, Table


def study_tables(arms: Sequence[ArmResults]) -> list[Table]:
    on_test = all(w.test_accuracy is not None for arm in arms for w in arm.winners.values())
    split: Split = "test" if on_test else "validation"
    return [_best(arms), _spread(arms, split), _cost(arms), _tests(arms, split)]


def _percent(fraction: float | None) -> float | None:
    return None if fraction is None else round(100 * fraction, 10)


def _summary(values: Sequence[float]) -> list[float | None]:
    deviation = stdev(values) if len(values) > 1 else None
    return [max(values), min(values), mean(values), deviation] if values else [None] * 4


def _summary_columns(measure: str, number_format: str) -> list[Column]:
    return [Column(f"{figure} {measure}", number_format) for figure in ("Max", "Min", "Mean", "SD")]


def _best(arms: Sequence[ArmResults]) -> Table:
    columns = [
        Column("Arm"),
        Column("Test accuracy (%)", ".2f"),
        Column("Validation accuracy (%)", ".2f"),
        Column("Parameters", ",d"),
        Column("MACs", ",d"),
        Column("Network"),
    ]
    rows = [
        [
            arm.name,
            _percent(best.test_accuracy),
            _percent(best.validation_accuracy),
            best.parameters,
            best.macs,
            best.name,
        ]
        if (best := arm.best)
        else [arm.name, *[None] * 5]
        for arm in arms
    ]
    note = "Of all its seeds, the arm's most accurate network on validation."
    shares = [arm.best.test_share if arm.best else None for arm in arms]
    if any(share is not None for share in shares):
        columns.append(Column("Test frames right (%)", ".2f"))
        rows = [[*row, _percent(share)] for row, share in zip(rows, shares, strict=True)]
        note += " The classes are unequal, and in an accuracy each counts equally."
    return Table("table-3", "Table III. Each arm's best network", note, columns, rows)


def _spread(arms: Sequence[ArmResults], split: Split) -> Table:
    columns = [
        Column("Arm"),
        Column("Seeds", "d"),
        *_summary_columns(f"{split} accuracy (%)", ".2f"),
        *_summary_columns("parameters", ",.0f"),
    ]
    rows = [
        [
            arm.name,
            len(arm.winners),
            *map(_percent, _summary(list(arm.accuracies(split).values()))),
            *_summary([winner.parameters for winner in arm.winners.values()]),
        ]
        for arm in arms
    ]
    note = (
        "Each seed's most accurate network on validation. A seed whose networks all diverged is "
        "not counted. SD is the sample standard deviation."
    )
    return Table("table-4", "Table IV. Accuracy and size over seeds", note, columns, rows)


def _cost(arms: Sequence[ArmResults]) -> Table:
    columns = [
        Column("Arm"),
        *_summary_columns("hypervolume", ".3f"),
        Column("Mean trainings", ",.0f"),
        Column("Mean work", ".2e"),
        Column("Mean worker-hours", ".3g"),
    ]
    rows = [
        [
            arm.name,
            *_summary(list(arm.hypervolumes.values())),
            mean(outcome.tallies[-1].trainings for outcome in outcomes),
            mean(outcome.tallies[-1].work for outcome in outcomes),
            mean(outcome.seconds for outcome in outcomes) / 3600,
        ]
        for arm in arms
        if arm.is_search and (outcomes := list(arm.outcomes.values()))
    ]
    note = (
        "The search alone, on validation, without the final training. An arm pays for each "
        "network that it asks for, even if another arm has trained it."
    )
    return Table("table-4b", "Table IV, continued. Hypervolume and cost", note, columns, rows)


def _tests(arms: Sequence[ArmResults], split: Split) -> Table:
    columns = [
        Column("Arm"),
        Column("Measure"),
        Column("Seeds", "d"),
        Column("Mean lead", "+.3f"),
        Column("p", ".3g"),
        Column("Holm's p", ".3g"),
        Column("Conclusion"),
    ]
    first = arms[0]
    families = [
        (f"{split} accuracy (points)", 100, contrasts(arms, lambda arm: arm.accuracies(split))),
        ("hypervolume", 1, contrasts(arms, lambda arm: arm.hypervolumes)),
    ]
    rows = [
        [
            contrast.arm,
            measure,
            contrast.seeds,
            scale * contrast.lead,
            contrast.p_value,
            contrast.corrected,
            _conclusion(contrast, first.name, len(family)),
        ]
        for measure, scale, family in families
        for contrast in family
    ]
    note = (
        f"Two-sided Wilcoxon signed-rank tests, paired by seed, at the {SIGNIFICANCE:g} level. "
        f"Holm's correction is over the arms, for each measure. The lead is that of {first.name}."
    )
    return Table("table-5", f"Table V. {first.name} against each other arm", note, columns, rows)


def _conclusion(contrast: Contrast, first: str, comparisons: int) -> str:
    if contrast.corrected <= SIGNIFICANCE:
        return f"{first if contrast.ranks_higher else contrast.arm} is better"
    if contrast.seeds < (needed := seeds_needed(comparisons)):
        return f"too few seeds; needs {needed}"
    return "no significant difference"

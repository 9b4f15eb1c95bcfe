"""The front, and how its networks do on the test split."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bonsma_hpc.report.figures import (
    COLOURS,
    FAINT,
    INK,
    MOST_VECTOR_MARKS,
    MUTED,
    SIZE_NAMES,
    log_axis,
    percent_axis,
)
from bonsma_hpc.report.reported_run import Pick, ReportedRun
from bonsma_hpc.settings.schema import Objective
from bonsma_hpc.trials.trial import Assessment, Score

_MOST_NUMBERED = 16
_MOST_CLASSES_WITH_FIGURES, _MOST_CLASSES_WITH_NAMES = 26, 40
_LONGEST_NAME = 20


def draw_front(run: ReportedRun, figure: Figure) -> None:
    objective = run.settings.search.objective
    other: Objective = "macs" if objective == "parameters" else "parameters"
    main, side = figure.subplots(1, 2, sharey=True, width_ratios=(3, 2))
    _draw_front_against(run, main, objective, joined=True)
    _draw_front_against(run, side, other, joined=False)
    main.set_ylabel("Accuracy")
    percent_axis(main)
    marks, labels = main.get_legend_handles_labels()
    figure.legend(marks, labels, loc="outside upper left", ncols=2 if len(labels) > 3 else 3)


def _draw_front_against(run: ReportedRun, axes: Axes, size: Objective, joined: bool) -> None:
    tried = [trial for trial in run.trials if trial.stage == "full" and not trial.diverged]
    axes.plot(
        [getattr(trial, size) for trial in tried],
        [trial.validation_accuracy for trial in tried],
        "o",
        color=FAINT,
        markeredgewidth=0,
        markersize=5,
        label="Validation, after the search's training",
        rasterized=len(tried) > MOST_VECTOR_MARKS,
    )
    sizes = [getattr(pick.member, size) for pick in run.front]
    heights = [pick.member.validation_accuracy for pick in run.front]
    tested = run.front_is_tested
    label = "Validation, after the final training" if tested else "Validation, on the front"
    points = np.array([sizes, heights])
    is_dominated = np.array([bool(pick.member.dominated_by) for pick in run.front])
    marks: dict[str, Any] = {"markersize": 6, "color": COLOURS[0]}
    axes.plot(*points[:, ~is_dominated], "o-" if joined else "o", label=label, **marks)
    if is_dominated.any():
        axes.plot(*points[:, is_dominated], "o", mfc="white", label="The same, dominated", **marks)
    if tested:
        tests = np.array([pick.member.test_accuracy for pick in run.front])
        bounds = np.array([pick.test_interval for pick in run.front]).T
        axes.errorbar(
            sizes,
            tests,
            np.abs(bounds - tests),
            fmt="D",
            color=COLOURS[1],
            elinewidth=1,
            label="Test, with its 95% interval",
        )
        heights = np.maximum(heights, bounds[1]).tolist()
    if len(run.front) <= _MOST_NUMBERED:
        for pick, x, y in zip(run.front, sizes, heights, strict=True):
            axes.annotate(str(pick.number), (x, y), (0, 6), textcoords="offset points", ha="center")
    axes.margins(y=0.1)
    axes.set_xlabel(SIZE_NAMES[size])
    log_axis(axes, "x")


def draw_by_snr(run: ReportedRun, figure: Figure) -> None:
    axes = figure.subplots()
    for pick, assessment in run.assessed:
        _draw_scores(axes, pick, [score.snr for score in assessment.by_snr], assessment.by_snr)
    axes.set_xlabel("SNR (dB)")
    _finish_scores(run, figure, axes)


def draw_offsets(run: ReportedRun, figure: Figure) -> None:
    axes = figure.subplot_mosaic("pt;ff" if run.has_time_shifts else "p;f", sharey=True)
    phase, frequency = axes["p"], axes["f"]
    for pick, assessment in run.assessed:
        degrees = [score.offset for score in assessment.by_phase]
        _draw_scores(phase, pick, degrees, assessment.by_phase)
        # Evenly spaced: the offsets grow by a factor of about three, but begin at zero.
        percents = [f"{100 * score.offset:g}" for score in assessment.by_frequency]
        _draw_scores(frequency, pick, percents, assessment.by_frequency)
        if samples := [score.offset for score in assessment.by_time_shift]:
            _draw_scores(axes["t"], pick, samples, assessment.by_time_shift)
            axes["t"].set_xlabel("Time shift (samples)")
    phase.set(xlabel="Phase offset (degrees)", xticks=range(0, 181, 45))
    frequency.set(xlabel="Frequency offset (% of the sample rate)", ylabel="Test accuracy")
    _finish_scores(run, figure, phase)


def _draw_scores(
    axes: Axes, pick: Pick, places: Sequence[float] | Sequence[str], scores: Sequence[Score]
) -> None:
    lap, colour = divmod(pick.number - 1, len(COLOURS))
    axes.plot(
        places,
        [score.accuracy for score in scores],
        ("o-", "s--", "^:")[lap % 3],
        color=COLOURS[colour],
        clip_on=False,
        label=f"{pick.number}: {pick.member.parameters:,}",
    )


def _finish_scores(run: ReportedRun, figure: Figure, axes: Axes) -> None:
    axes.axhline(1 / len(run.data.classes), color=MUTED, linewidth=1, linestyle=":", label="Chance")
    axes.set(ylabel="Test accuracy", ylim=(0, 1))
    percent_axis(axes)
    figure.legend(
        *axes.get_legend_handles_labels(),
        loc="outside right upper",
        title="Network: parameters",
        alignment="left",
        ncols=1 + len(run.picks) // _MOST_NUMBERED,
    )


def draw_confusion(run: ReportedRun, pick: Pick, assessment: Assessment, figure: Figure) -> None:
    counts, classes = np.array(assessment.confusion), run.data.classes
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    axes.grid(False)
    axes.spines[:].set_visible(False)
    axes.set(xlabel="Predicted class", ylabel="True class")
    axes.set_title(f"Network {pick.number}: % of each class's test frames", size=7.5, color=MUTED)
    font = min(8, 130 / len(classes))
    if len(classes) <= _MOST_CLASSES_WITH_NAMES:
        names = [_shortened(name) for name in classes]
        axes.tick_params(length=0, labelsize=min(8, 1.3 * font), labelcolor=INK)
        axes.set_yticks(range(len(names)), names)
        axes.set_xticks(
            range(len(names)), names, rotation=90, ha="right", va="center", rotation_mode="anchor"
        )
    if len(classes) <= _MOST_CLASSES_WITH_FIGURES:
        # Each figure takes time to draw, and a large matrix has many small ones.
        for row, column in np.argwhere(shares >= (0.005 if len(classes) <= 12 else 0.05)):
            axes.text(
                column,
                row,
                f"{100 * shares[row, column]:.0f}",
                ha="center",
                va="center",
                size=font,
                color="white" if shares[row, column] > 0.55 else INK,
                in_layout=False,
            )


def _shortened(name: str) -> str:
    """Without the middle, since long names tend to differ at their ends."""
    name, half = " ".join(name.split()), _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"

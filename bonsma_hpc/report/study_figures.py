"""The paper's Figures 5 to 8, and hypervolume against work, for the arms of a study."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from statistics import mean
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bonsma_hpc.report.figures import COLOURS, Plot, keep_figures, log_axis, percent_axis
from bonsma_hpc.report.study_results import ArmResults
from bonsma_hpc.runs.outcome import GenerationRecord
from bonsma_hpc.runs.reader import StoredRun
from bonsma_hpc.trials.trial import SnrScore

_DASHES = ("-", "--", ":", "-.")
_MARKERS = "osD^v<>"

Arms = Sequence[ArmResults]
Looks = dict[str, dict[str, Any]]
DrawArms = Callable[[Figure, Arms, Looks], None]


def study_figures(run: StoredRun, arms: Arms) -> dict[str, Plot]:
    styles = list(product(_DASHES, COLOURS))
    looks: Looks = {
        arm.name: dict(zip(("linestyle", "color"), styles[at % len(styles)], strict=True))
        | {"marker": _MARKERS[at % len(_MARKERS)]}
        for at, arm in enumerate(arms)
    }
    searches = [arm for arm in arms if arm.is_search and arm.outcomes]
    components = [arm for arm in searches if _encoding(arm) == _encoding(searches[0])]
    encodings = [arm for arm in searches if arm not in components[1:]]
    best = {arm.name: run.trial_of(arm.best) for arm in arms if arm.best}
    by_snr = {name: t.assessment.by_snr for name, t in best.items() if t and t.assessment}
    with_snrs = [arm for arm in arms if by_snr.get(arm.name)]
    plots: dict[str, Plot] = {}
    for name, draw, shown in (
        ("figure-5", _progress, components),
        ("figure-6", _convergence, components),
        ("figure-7", _progress, encodings),
        ("figure-8", partial(_by_snr, by_snr), with_snrs),
        ("hypervolume", _by_work, searches),
    ):
        draws = {name: partial(_with_legend, draw, shown, looks)} if shown else {}
        plots |= keep_figures(run.layout.report / f"{name}.pdf", draws, 3.6 + 0.05 * len(shown))
    return plots


def _with_legend(draw: DrawArms, arms: Arms, looks: Looks, figure: Figure) -> None:
    draw(figure, arms, looks)
    handles = [Line2D([], [], **looks[arm.name]) for arm in arms]
    figure.legend(handles, [arm.name for arm in arms], loc="outside lower center", ncols=4)


def _encoding(arm: ArmResults) -> tuple[str, str | None]:
    return arm.settings.algorithm, arm.settings.space.kind


def by_generation(arm: ArmResults, measure: Callable[[GenerationRecord], float]) -> list[float]:
    histories = [outcome.milestones for outcome in arm.outcomes.values() if outcome.milestones]
    return [
        mean(measure(history[min(at, len(history) - 1)]) for history in histories)
        for at in range(max(map(len, histories), default=0))
    ]


def _line(axes: Axes, points: dict[int, float], look: dict[str, Any]) -> None:
    axes.plot(list(points), list(points.values()), markevery=1 + len(points) // 12, **look)


def _generations_axis(axes: Axes, title: str) -> None:
    axes.set(title=title, xlabel="Generation")
    axes.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True, min_n_ticks=1))


def _progress(figure: Figure, arms: Arms, looks: Looks) -> None:
    measures: dict[str, Callable[[GenerationRecord], float]] = {
        "Mean accuracy": lambda m: mean(one.validation_accuracy for one in m.population),
        "Mean parameters": lambda m: mean(one.parameters for one in m.population),
        "Highest accuracy": lambda m: max(one.validation_accuracy for one in m.population),
    }
    panels = figure.subplots(1, len(measures))
    for axes, (title, measure) in zip(panels, measures.items(), strict=True):
        for arm in arms:
            _line(axes, dict(enumerate(by_generation(arm, measure))), looks[arm.name])
        _generations_axis(axes, title)
    percent_axis(panels[0])
    if any(outcome.milestones for arm in arms for outcome in arm.outcomes.values()):
        log_axis(panels[1], "y")
    percent_axis(panels[2])


def _convergence(figure: Figure, arms: Arms, looks: Looks) -> None:
    left, right = figure.subplots(1, 2)
    for arm in arms:
        moves: dict[int, list[float]] = {}
        for milestone in (m for outcome in arm.outcomes.values() for m in outcome.milestones):
            if milestone.hausdorff_distance is not None:
                moves.setdefault(milestone.generation, []).append(milestone.hausdorff_distance)
        _line(left, {generation: mean(own) for generation, own in moves.items()}, looks[arm.name])
        for last in next(iter(arm.outcomes.values())).milestones[-1:]:
            points = [(one.parameters, one.validation_accuracy) for one in last.population]
            look = looks[arm.name] | {"linestyle": "", "markersize": 7, "fillstyle": "none"}
            right.plot(*zip(*points, strict=True), **look)
    _generations_axis(left, "Hausdorff distance from the generation before")
    right.set(title="Accuracy of the last population", xlabel="Parameters")
    if right.lines:
        log_axis(right, "x")
    percent_axis(right)


def _by_snr(by_snr: dict[str, list[SnrScore]], figure: Figure, arms: Arms, looks: Looks) -> None:
    axes = figure.subplots()
    for arm in arms:
        scores = by_snr[arm.name]
        axes.plot([s.snr for s in scores], [s.accuracy for s in scores], **looks[arm.name])
    axes.set(title="Test accuracy", xlabel="SNR (dB)")
    percent_axis(axes)


def _by_work(figure: Figure, arms: Arms, looks: Looks) -> None:
    axes = figure.subplots()
    for arm in arms:
        histories = [outcome.tallies for outcome in arm.outcomes.values()]
        # From where every seed has a front, so that no mean holds a zero for "not yet".
        start = max(next((t.work for t in h if t.hypervolume), h[-1].work) for h in histories)
        works = sorted({t.work for history in histories for t in history if t.work >= start})
        volumes = [
            [history[at - 1].hypervolume for at in np.searchsorted(spent, works, "right")]
            for history, spent in ((h, [t.work for t in h]) for h in histories)
        ]
        axes.step(works, np.mean(volumes, axis=0), where="post", markevery=[-1], **looks[arm.name])
    axes.set(title="Hypervolume on validation", xlabel="Work")
    axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))

"""The search, generation by generation."""

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bonsma_hpc.report.figures import COLOURS, MUTED, SIZE_NAMES, log_axis, percent_axis
from bonsma_hpc.report.reported_run import ReportedRun


def draw_search(run: ReportedRun, figure: Figure) -> None:
    (accuracy, size), (volume, distance) = figure.subplots(2, 2, sharex=True)
    objective = run.settings.search.objective
    _draw_population(run, accuracy, "validation_accuracy", "Validation accuracy")
    percent_axis(accuracy)
    accuracy.legend(loc="lower right", ncols=2)
    _draw_population(run, size, objective, SIZE_NAMES[objective])
    log_axis(size, "y")
    _draw_measure(run, volume, "hypervolume", "Hypervolume of the front so far")
    _draw_measure(
        run, distance, "hausdorff_distance", "Hausdorff distance from the last population"
    )
    distance.set_ylim(0, 1.1 * distance.get_ylim()[1])
    for axes in (volume, distance):
        axes.set_xlabel("Generation")
        axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))


def _draw_population(run: ReportedRun, axes: Axes, name: str, title: str) -> None:
    numbers = [stored.generation for stored in run.generations]
    values = [[getattr(member, name) for member in stored.population] for stored in run.generations]
    low, median, high = np.transpose([np.quantile(each, (0, 0.5, 1)) for each in values])
    axes.plot(numbers, median, "o-", label="Median")
    # Its edge keeps the range of a lone generation visible.
    axes.fill_between(numbers, low, high, color=COLOURS[0], alpha=0.16, label="Range")
    axes.set_title(f"{title} of the population")


def _draw_measure(run: ReportedRun, axes: Axes, name: str, title: str) -> None:
    known = [stored for stored in run.generations if getattr(stored, name) is not None]
    axes.plot([s.generation for s in known], [getattr(s, name) for s in known], "o-")
    axes.set_title(title)
    if not known:
        axes.set_yticks([])
        axes.text(0.5, 0.5, "None recorded", color=MUTED, ha="center", transform=axes.transAxes)

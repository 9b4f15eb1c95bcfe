"""What each worker did, with the run's jobs laid end to end."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from bonsma_hpc.report.figures import COLOURS, INK, MOST_VECTOR_MARKS, MUTED, WIDTH
from bonsma_hpc.report.reported_run import ReportedRun
from bonsma_hpc.runs.events import JobStarted, TrainerFailed, TrialEnded
from bonsma_hpc.trials.trial import Stage

_STAGES: dict[Stage, tuple[str, str]] = {
    "short": ("Short training", "#9fcdea"),
    "full": ("Search training", COLOURS[0]),
    "final": ("Final training", COLOURS[2]),
}
# A result is stamped when it reaches the master, a little after its training ends.
_OVERLAP_SECONDS = 0.25
_MOST_LABELS = 24


class Bar(NamedTuple):
    start: float
    end: float
    stage: Stage


@dataclass
class Timeline:
    """In seconds of running time."""

    bars: dict[int, list[Bar]] = field(default_factory=lambda: defaultdict(list))
    faults: list[tuple[float, int]] = field(default_factory=list)
    """When, and on which worker."""
    restarts: list[float] = field(default_factory=list)
    length: float = 0.0


def read_timeline(run: ReportedRun) -> Timeline:
    timeline, origin = Timeline(), run.events[0].time
    for event in run.events:
        now = event.time - origin
        match event:
            case JobStarted():
                origin = event.time - timeline.length
                for trainer in event.workers:  # One that stays idle has its row too.
                    timeline.bars.setdefault(trainer.worker, [])
                if timeline.length:
                    timeline.restarts.append(timeline.length)
            case TrialEnded() if event.stage:
                timeline.bars[event.worker].append(Bar(now - event.seconds, now, event.stage))
                timeline.length = max(timeline.length, now)
            case TrainerFailed() if event.key:
                timeline.bars.setdefault(event.worker, [])
                timeline.faults.append((now, event.worker))
                timeline.length = max(timeline.length, now)
    return timeline


def _lanes(bars: list[Bar]) -> list[list[Bar]]:
    """A worker has as many as it ran trainings at once."""
    lanes: list[list[Bar]] = []
    for bar in sorted(bars):
        free = next((lane for lane in lanes if lane[-1].end <= bar.start + _OVERLAP_SECONDS), None)
        if free:
            free.append(bar)
        else:
            lanes.append([bar])
    return lanes


def draw_timeline(run: ReportedRun, figure: Figure) -> None:
    timeline = read_timeline(run)
    unit, seconds = ("hours", 3600) if timeline.length > 3 * 3600 else ("minutes", 60)
    rows = {worker: row for row, worker in enumerate(sorted(timeline.bars))}
    figure.set_size_inches(WIDTH, 1.1 + 0.25 * min(len(rows), _MOST_LABELS))
    axes = figure.subplots()

    boxes = defaultdict(list)
    for worker, bars in timeline.bars.items():
        lanes = _lanes(bars)
        for place, lane in enumerate(lanes):
            top, bottom = (rows[worker] - 0.4 + 0.8 * at / len(lanes) for at in (place, place + 1))
            for bar in lane:
                left, right = bar.start / seconds, bar.end / seconds
                boxes[bar.stage].append(
                    [(left, top), (right, top), (right, bottom), (left, bottom)]
                )
    crowded = max(map(len, timeline.bars.values())) > 200
    for stage, (label, colour) in _STAGES.items():
        if boxes[stage]:
            trainings = PolyCollection(boxes[stage], facecolors=colour, edgecolors="white")
            trainings.set(label=label, linewidth=0 if crowded else 0.5)
            trainings.set_rasterized(len(run.trials) > MOST_VECTOR_MARKS)
            axes.add_collection(trainings)
    if timeline.faults:
        places = [(when / seconds, rows[worker]) for when, worker in timeline.faults]
        axes.plot(*zip(*places, strict=True), "X", color=COLOURS[1], ms=7, label="Fault")
    if timeline.restarts:
        starts = [when / seconds for when in timeline.restarts]
        axes.vlines(starts, -0.6, len(rows), INK, "dashed", linewidth=1, label="A new job")

    labelled = list(rows)[:: math.ceil(len(rows) / _MOST_LABELS)]
    axes.set_yticks([rows[worker] for worker in labelled], map(str, labelled), color=MUTED)
    axes.set(xlabel=f"Running time ({unit})", ylabel="Worker", ylim=(len(rows) - 0.4, -0.6))
    axes.set_xlim(0, 1.01 * max(timeline.length, 1) / seconds)
    axes.grid(False, axis="y")
    figure.legend(loc="outside upper left", ncols=5)

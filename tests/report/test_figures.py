from dataclasses import replace

import numpy as np
import pytest
from made_up_run import MadeUpRun, dense_network, finished_search
from matplotlib.figure import Figure

from bonsma_hpc.networks.layers import AmplitudePhase, Conv, Dense, Lstm
from bonsma_hpc.report.figures import log_axis
from bonsma_hpc.report.front_figures import draw_confusion, draw_front
from bonsma_hpc.report.network_drawing import describe, draw_network
from bonsma_hpc.report.reported_run import ReportedRun
from bonsma_hpc.report.timeline import draw_timeline, read_timeline
from bonsma_hpc.trials.trial import Assessment, OffsetScore


def stored(run):
    return ReportedRun(run.root)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return stored(finished_search(tmp_path_factory.mktemp("run"))[0])


def test_a_layer_is_described_by_what_differs_from_its_defaults():
    assert (
        describe(Conv(8, 5, "relu", 2, True))
        == "Conv: filters 8, kernel 5, relu, branches 2, grouped"
    )
    assert (
        describe(Dense(3, "tanh", (0.12345, 1))) == "Dense: units 3, tanh, initial weights 0.123/1"
    )
    assert describe(Lstm(4, last_step_only=True)) == "Lstm: units 4, last step only"
    assert describe(AmplitudePhase()) == "Amplitude phase"


def test_a_drawing_has_every_connection_and_no_other():
    network, figure = dense_network(4, layers=14), Figure()
    draw_network(network, figure)
    boxes, arcs = figure.axes[0].collections
    tops = [box.vertices[:, 1].min() for box in boxes.get_paths()]
    drawn = [tuple(np.searchsorted(tops, arc[[0, -1], 1]) - 1) for arc in arcs.get_segments()]
    drawn += [(at - 1, at) for at in np.searchsorted(tops, figure.axes[0].lines[0].get_ydata())]
    wanted = [(source, at) for at, node in enumerate(network.nodes, 1) for source in node.inputs]
    assert len(network.nodes) > 100 and sorted(drawn) == sorted(wanted)


@pytest.mark.parametrize("sizes", [(345, 345), (520, 900), (90, 600), (80, 2e7)])
def test_a_log_axis_has_a_few_labels_whatever_its_range(sizes):
    axes = Figure().subplots()
    axes.plot(sizes, (0, 1))
    log_axis(axes, "x")
    low, high = axes.get_xlim()
    assert 2 <= sum(low <= tick <= high for tick in axes.get_xticks()) <= 9


def test_a_fall_within_chance_is_not_blamed_on_phase(finished):
    def relies(frames):
        scores = [OffsetScore(offset=0, correct=frames * n // 10, frames=frames) for n in (8, 7)]
        return replace(finished.best, assessment=Assessment(by_phase=scores)).relies_on_phase

    assert relies(2000) and not relies(50)


def test_the_front_keeps_budgets_and_splits_apart(finished):
    draw_front(finished, figure := Figure())
    (search, final, dominated, test), labels = figure.axes[0].get_legend_handles_labels()
    heights = [list(line.get_ydata()) for line in (search, final, dominated, test[0])]
    assert heights == [[0.5, 0.6], [0.8], [0.7], [0.75, 0.9]]
    kinds = [label.split(",")[0] for label in labels]
    assert kinds == ["Validation", "Validation", "The same", "Test"]


def test_a_confusion_matrix_has_a_row_for_each_true_class(finished):
    draw_confusion(finished, *finished.assessed[0], figure := Figure())
    assert figure.axes[0].images[0].get_array()[0].tolist() == [0.75, 0.25, 0]


def test_the_timeline_leaves_out_the_wait_between_jobs(finished):
    timeline = read_timeline(finished)
    assert timeline.bars[1] == [(10, 60, "short"), (70, 120, "full"), (140, 190, "final")]
    assert (timeline.faults, timeline.restarts) == ([(130, 2)], [130])


def test_trainings_that_share_a_worker_do_not_cover_each_other(tmp_path):
    run = MadeUpRun(tmp_path)
    run.start()
    for end in (60, 70, 110):
        run.train(dense_network(2), 0.5, time=end)
    draw_timeline(stored(run), figure := Figure())
    boxes = [path.get_extents() for path in figure.axes[0].collections[0].get_paths()]
    assert [box.padded(-1e-6).count_overlaps(boxes) for box in boxes] == [1, 1, 1]
    assert len({box.y0 for box in boxes}) == 2

import numpy as np
import pytest
from scipy import stats

from bonsma_hpc.report.intervals import accuracy_interval
from bonsma_hpc.trials.scoring import Marks, score, score_by_snr


def test_a_constant_answer_gets_chance_however_common_its_class():
    classes = np.repeat([0, 1], [990, 10])
    found = score(Marks(classes == 0, classes))
    assert (found.accuracy, found.share) == (0.5, 0.99)
    assert found.effective_frames == pytest.approx(4 / (1 / 990 + 1 / 10))
    rows, _ = score_by_snr(np.arange(1000.0) % 2, Marks(classes == 0, classes))
    assert [row.accuracy for row in rows] == [0.5, 0.5]


def test_equal_classes_of_independent_frames_get_the_plain_share_and_wilson_s_interval():
    found = score(Marks(np.arange(90) < 70, np.arange(90) % 3, np.arange(90)))
    assert (found.accuracy, found.class_mean, found.effective_frames) == (70 / 90, None, None)
    wilson = stats.binomtest(70, 90).proportion_ci(method="wilson")
    assert accuracy_interval(found.accuracy, found.frames) == pytest.approx(tuple(wilson))


@pytest.mark.parametrize("recordings", [2, 4, 11, 100])
@pytest.mark.parametrize("shape", [(0.2, 0.4), (0.9, 0.1), (8, 2), (800, 200)])
def test_an_interval_covers_the_accuracy_on_new_recordings(recordings, shape):
    """Each recording has an accuracy of its own, from a beta distribution."""
    rng, truth = np.random.default_rng(0), shape[0] / sum(shape)
    groups = np.arange(recordings).repeat(64)
    intervals = []
    for _ in range(300):
        hits = rng.random(len(groups)) < rng.beta(*shape, recordings)[groups]
        found = score(Marks(hits, recordings=groups))
        intervals.append(accuracy_interval(found.accuracy, found.effective_frames))
    low, high = np.transpose(intervals)
    assert ((low <= truth) & (truth <= high)).mean() > 0.92
    if recordings == 100:  # Nor is it needlessly wide.
        spread = np.sqrt(stats.beta(*shape).var() + truth * (1 - truth) / 64) / 10
        assert np.mean(high - low) < 2 * 2 * 1.96 * spread

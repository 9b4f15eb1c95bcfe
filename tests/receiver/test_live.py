import numpy as np
import pytest

from benchmarks.streams import modulated, noise, scattered, with_bursts
from bonsma_hpc.receiver.bursts import BurstFinder
from bonsma_hpc.receiver.live import LiveClassifier
from bonsma_hpc.receiver.rule import TOO_SHORT, Rule


def by_power(frames):
    is_strong = (frames**2).sum(axis=2).mean(axis=1) > 100
    return np.eye(2, dtype=np.float32)[is_strong.astype(int)]


def run(samples, cuts=(), **options):
    live = LiveClassifier(by_power, Rule(("weak", "strong")), 128, **options)
    reports, passed = [], []
    for block in [*np.split(samples, cuts), None]:
        new, released = live.finish() if block is None else live.push(block)
        assert all(report.start >= sum(map(len, passed)) for report in new)
        reports += new
        passed.append(released)
    assert np.array_equal(np.concatenate(passed), samples.astype(np.complex64))
    return reports


@pytest.mark.parametrize("blocks", [0, 7, 500])
def test_the_reports_are_the_finders_bursts_and_the_samples_pass_unchanged(blocks):
    rng = np.random.default_rng(0)
    bursts, count = scattered(rng, 20, (500, 30_000), (1000, 20_000))
    samples = with_bursts(rng, count, bursts, [10, 30] * 10)
    reports = run(samples, np.sort(rng.integers(0, count, blocks)))
    finder = BurstFinder()
    found = finder.push(samples) + finder.finish()
    assert [(r.start, r.length) for r in reports] == [(b.start, len(b)) for b in found]
    assert [report.answer.label for report in reports] == ["weak", "strong"] * 10


def test_a_signal_without_end_is_reported_in_parts():
    rng = np.random.default_rng(0)
    samples = 20 * modulated(rng, "QPSK", 192_050) + noise(rng, 192_050)
    reports = run(samples, range(1000, 192_050, 1000), longest=64_000)
    assert [(r.start, r.length) for r in reports] == [
        (0, 64_000),
        (64_000, 64_000),
        (128_000, 64_050),
    ]


def test_a_burst_shorter_than_a_frame_is_unknown_and_no_samples_give_nothing():
    samples = with_bursts(np.random.default_rng(0), 4000, [range(2000, 2100)], 30)
    assert [report.answer for report in run(samples)] == [TOO_SHORT]
    assert run(np.zeros(0)) == run(np.zeros(100_000)) == []

import numpy as np
import pytest

from bonsma_hpc.data.sources.recordings.tuner import Band, stop_bands, tune

NEIGHBOURS = stop_bands(Band(0.19, 0.21), np.array([(0.25, 0.3), (0.28, 0.35), (-0.1, -0.1)]))


def tone(frequency):
    return np.exp(2j * np.pi * frequency * np.arange(6000))


def recording(samples):
    return lambda start, stop: samples[start:stop], len(samples)


def test_the_neighbours_go_and_all_else_stays():
    mixed = sum(map(tone, (0.245, -0.4, 0.25, 0.29, -0.1)))
    tuned = tune(*recording(mixed), 0, range(1000, 5000), 0.2, NEIGHBOURS)
    assert tuned == pytest.approx((tone(0.045) + tone(-0.6))[1000:5000], abs=5e-3)


def test_frames_do_not_depend_on_how_they_are_read():
    noise = recording(np.random.default_rng(0).normal(size=6000) + 0j)
    pieces = [tune(*noise, 0, range(at, at + 2000), 0.1, NEIGHBOURS) for at in (0, 2000, 4000)]
    assert np.concatenate(pieces) == pytest.approx(tune(*noise, 0, range(6000), 0.1, NEIGHBOURS))

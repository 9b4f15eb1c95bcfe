import numpy as np
import pytest

from bonsma_hpc.training.assessment import assess, detune
from bonsma_hpc.training.batches import Part


def constant_frames(count):
    """Class 0 sits at +1 and class 1 at -1."""
    labels = np.arange(count, dtype=np.int32) // 2 % 2
    frames = np.zeros((count, 16, 2), np.float32)
    frames[..., 0] = 1 - 2 * labels[:, None]
    return Part(frames, labels, np.arange(count))


def sign_detector(part, alter):
    frames = part.frames(np.arange(len(part)))
    return ((alter(frames) if alter else frames)[..., 0].mean(axis=1) < 0).astype(np.int32)


def test_offsets_move_a_carrier_both_ways_by_what_is_asked():
    moved = detune(np.tile(np.float32([1, 0]), (2, 101, 1)), degrees=30, cycles=0.01)
    up, down = moved.view(np.complex64)[..., 0]
    assert np.angle(up[50], deg=True) == pytest.approx(30)
    np.testing.assert_allclose(np.angle(up[1:] / up[:-1]), 2 * np.pi * 0.01, rtol=1e-4)
    np.testing.assert_allclose(down, up.conj())


def test_a_sign_detector_fails_where_theory_says():
    found = assess(sign_detector, constant_frames(5000), None, 2)
    by_phase = {score.offset: score.accuracy for score in found.by_phase}
    assert (by_phase[0], by_phase[67.5], by_phase[112.5], by_phase[180]) == (1, 1, 0, 0)
    # The mean of a turning frame is a sinc, which is negative from 1/16 to 2/16 of the rate.
    assert [score.accuracy for score in found.by_frequency[-2:]] == [1, 0]
    assert {score.frames for score in found.by_phase + found.by_frequency} == {2048}
    assert found.by_snr == []


def test_rows_are_true_classes_and_each_snr_has_its_own_score():
    test = constant_frames(8)
    snrs = np.where(test.all_labels, -2.5, 10.0)
    found = assess(lambda part, alter: np.zeros(8, np.int32), test, snrs, 3)
    assert found.confusion == [[4, 0, 0], [4, 0, 0], [0, 0, 0]]
    assert [(s.snr, s.correct, s.frames) for s in found.by_snr] == [(-2.5, 0, 4), (10, 4, 4)]
    assert found.snr_bin is None


def test_continuous_snrs_are_binned():
    found = assess(sign_detector, constant_frames(400), np.linspace(-10.95, 28.95, 400), 2)
    assert found.snr_bin == 2
    assert [(s.snr, s.frames) for s in found.by_snr] == [(snr, 20) for snr in range(-10, 30, 2)]


def test_a_detector_of_one_instant_fails_when_frames_are_shifted():
    test = constant_frames(400)
    pulse = np.cos(np.pi * (np.arange(32) - 16) / 3.5)
    test = Part(test.all_frames[:, :1] * np.float32(pulse)[:, None], test.all_labels, test.rows)

    def sample_the_middle(part, alter):
        frames = part.frames(np.arange(len(part)))
        return ((alter(frames) if alter else frames)[:, 16, 0] < 0).astype(np.int32)

    found = assess(sample_the_middle, test, None, 2).by_time_shift
    # The pulse changes sign 1.75 samples from its peak, and an eighth of the frame is 4.
    expected = dict.fromkeys((0, 0.25, 0.5, 0.75, 1, 1.5), 1) | dict.fromkeys((2, 3, 4), 0)
    assert {score.offset: score.accuracy for score in found} == expected

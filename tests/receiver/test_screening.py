"""The promised rates, on noise and signals that are made otherwise than the screen's decoys."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

from bonsma_hpc.receiver.rule import Rule
from bonsma_hpc.receiver.screening import Examples, fit_screen
from bonsma_hpc.signals.field import FIELD_CHANNEL, FieldSet

LENGTH, BURST = 128, 1280
FIELD = FieldSet(frame_length=LENGTH)


def white(rng, count, length=BURST):
    return rng.normal(size=(count, length)) + 1j * rng.normal(size=(count, length))


def low_passed(samples, share):
    return signal.fftconvolve(samples, signal.firwin(63, share)[None], "same", axes=1)


def ofdm(rng, count):
    carriers = np.zeros((count, BURST // 80, 64), complex)
    carriers[..., np.r_[1:27, 38:64]] = 1j ** rng.integers(4, size=(*carriers.shape[:2], 52))
    symbols = np.fft.ifft(carriers, norm="ortho")
    return np.concatenate([symbols[..., -16:], symbols], axis=-1).reshape(count, -1)


def as_frames(samples):
    return np.ascontiguousarray(samples, np.complex64).view(np.float32).reshape(-1, LENGTH, 2)


def field_frames(rng, classes, snrs, count, length=LENGTH):
    field = replace(FIELD, frame_length=length)
    cells = [(label, snr) for label in range(len(classes)) for snr in snrs]
    frames = [field.draw_frames(rng, classes[at], snr, count, FIELD_CHANNEL) for at, snr in cells]
    return np.concatenate(frames), *np.repeat(cells, count, axis=0).T


def fitted(frames, labels, snrs=None):
    def examples(rows):
        known = None if snrs is None else snrs[rows].astype(float)
        return Examples(frames[rows].__getitem__, labels[rows], known)

    held_out = np.arange(len(labels)) % 5 == 0
    return fit_screen(examples(~held_out), examples(held_out), LENGTH)


def refused(screen, stretches, frames_each=BURST // LENGTH):
    rule = Rule(("any",), screen=screen)
    frames = stretches.reshape(-1, LENGTH, 2) if stretches.ndim == 3 else as_frames(stretches)
    evidence = rule.evidence(frames, np.ones((len(frames), 1), np.float32))
    totals = evidence.reshape(-1, frames_each, evidence.shape[1]).sum(axis=1)
    return np.mean([answer.reason is not None for answer in rule.answers(totals)])


@pytest.fixture(scope="module")
def screen():
    return fitted(*field_frames(np.random.default_rng(1), FIELD.classes, range(-6, 19, 4), 120))


@pytest.mark.parametrize(
    "receiver",
    [
        lambda noise: noise * 1e-9,
        lambda noise: noise * 3e4,
        lambda noise: low_passed(noise, 0.8) + 0.4,
        lambda noise: np.round(3 * low_passed(noise, 0.8) + 1.4 - 0.3j) + 0.5 + 0.5j,
        lambda noise: np.round(0.5 * low_passed(noise, 0.6)),
    ],
    ids=["faint", "loud", "filtered", "8 bits", "below one step"],
)
def test_noise_is_refused(screen, receiver):
    noise = receiver(white(np.random.default_rng(2), 300))
    assert refused(screen, noise) >= 0.99
    assert refused(screen, noise, frames_each=1) >= 0.99


@pytest.mark.parametrize("snr", [0, 10, 30])
def test_real_bursts_pass(screen, snr):
    bursts, *_ = field_frames(np.random.default_rng(3), FIELD.classes, [snr], 40, BURST)
    assert refused(screen, bursts) <= 0.02


@pytest.mark.parametrize("kind", ["OFDM", "OOK", "tone"])
def test_other_signals_are_mostly_refused(screen, kind):
    rng = np.random.default_rng(4)
    clean = {
        "OFDM": ofdm(rng, 100),
        "OOK": rng.integers(2, size=(100, BURST // 8)).repeat(8, axis=1) * 2**0.5,
        "tone": np.exp(2j * np.pi * rng.uniform(-0.05, 0.05, (100, 1)) * np.arange(BURST)),
    }[kind]
    assert refused(screen, clean + 0.09 * white(rng, 100)) >= 0.8


@pytest.mark.slow
def test_a_class_that_is_like_a_decoy_keeps_its_bursts():
    rng = np.random.default_rng(5)

    def classes(count):
        tones = np.exp(2j * np.pi * rng.uniform(-0.02, 0.02, (count, 1)) * np.arange(BURST))
        keyed = rng.integers(2, size=(count, BURST // 8)).repeat(8, axis=1)
        return [clean + 0.1 * white(rng, count) for clean in (tones, keyed, ofdm(rng, count))]

    screen = fitted(as_frames(np.concatenate(classes(60))), np.arange(3).repeat(600))
    assert max(refused(screen, bursts) for bursts in classes(100)) <= 0.02
    assert refused(screen, white(rng, 200)) >= 0.99


@pytest.mark.slow
def test_a_class_of_noise_is_named_and_not_refused():
    rng = np.random.default_rng(6)
    frames, labels, _ = field_frames(rng, FIELD.classes, [10], 200)
    noise = as_frames(white(rng, 20))
    screen = fitted(np.concatenate([frames, noise]), np.append(labels, [11] * len(noise)))
    assert screen.noise_like == [11]
    assert refused(screen, white(rng, 200)) <= 0.02


@pytest.mark.slow
def test_frames_far_below_the_noise_do_not_teach_it_to_pass_noise():
    """RadioML's SNRs, in a file that does not state them."""
    rng = np.random.default_rng(7)
    frames, labels, _ = field_frames(rng, FIELD.classes, range(-20, 19, 2), 40)
    assert refused(fitted(frames, labels), white(rng, 300)) >= 0.99


@pytest.mark.slow
def test_a_screen_from_one_weak_capture_a_class_passes_strong_ones():
    rng = np.random.default_rng(8)
    field = replace(FIELD, samples_per_symbol=(4, 4), frame_length=32 * LENGTH)

    def captures(snr, count=1):
        drawn = [field.draw_frames(rng, name, snr, count, FIELD_CHANNEL) for name in field.classes]
        return np.concatenate(drawn).reshape(-1, LENGTH, 2)

    labels = np.arange(len(field.classes)).repeat(32)
    training, validation = (Examples(captures(z).__getitem__, labels, None, labels) for z in (4, 2))
    screen = fit_screen(training, validation, LENGTH)
    assert refused(screen, captures(14, 15), frames_each=32) <= 0.02
    assert refused(screen, white(rng, 200)) >= 0.99

"""A network with no invariance of its own, trained on frames locked in phase and symbol timing."""

import numpy as np
import pytest

from bonsma_hpc.networks.layers import Conv, GlobalPool, Norm
from bonsma_hpc.networks.network import NetworkBuilder
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.training.batches import Batches, Part
from bonsma_hpc.training.fused import FusedModel
from bonsma_hpc.training.learner import MOST_STEPS_PER_CALL, Learner
from bonsma_hpc.trials.recipes import Recipes

pytestmark = pytest.mark.slow

FRAME, BURST, SAMPLES_PER_SYMBOL = 128, 256, 8
CONSTELLATIONS = (
    np.array([-1, 1]),
    np.array([-3, -1, 1, 3]) / np.sqrt(5),
    np.exp(2j * np.pi * (np.arange(4) + 0.5) / 4),
    (np.array([-3, -1, 1, 3]) + 1j * np.array([[-3], [-1], [1], [3]])).ravel() / np.sqrt(10),
)
PHASES = [(degrees, 0) for degrees in (20, 45, 90, 160)]
SHIFTS = [(0, samples) for samples in (0.5, 2.3, 4, -3, 13.5)]


def receive(seed, count, degrees=0, delay=0):
    """Frames cut from longer bursts of raised-cosine pulses: at any offset, the same bursts."""
    rng, labels = np.random.default_rng(seed), np.arange(count, dtype=np.int32) % 4
    impulses = np.zeros((count, BURST), complex)
    for label, points in enumerate(CONSTELLATIONS):
        shape = count // 4, BURST // SAMPLES_PER_SYMBOL
        impulses[labels == label, ::SAMPLES_PER_SYMBOL] = rng.choice(points, shape)
    cycles = np.fft.fftfreq(BURST)
    excess = np.clip((np.abs(cycles) * SAMPLES_PER_SYMBOL - 0.25) / 0.5, 0, 1)
    pulse = SAMPLES_PER_SYMBOL * (1 + np.cos(np.pi * excess)) / 2
    noise = rng.normal(0, 0.05, (count, BURST, 2)) @ [1, 1j]
    offset = np.exp(1j * np.radians(degrees) - 2j * np.pi * cycles * delay)
    bursts = np.fft.ifft((np.fft.fft(impulses) * pulse + np.fft.fft(noise)) * offset)
    frames = bursts[:, 64 : 64 + FRAME]
    return np.stack([frames.real, frames.imag], axis=-1).astype(np.float32), labels


def trained(locked):
    """Gives the test accuracy at a phase and a delay."""
    builder = NetworkBuilder(FRAME)
    for layer in (Conv(24, 8, "relu", stride=8), Norm(), Conv(24, 3, "relu"), Norm()):
        builder.add(layer)
    builder.add(GlobalPool("average"))
    settings = resolve({"training": {"locked": locked}, "final": {"steps": 4000}})
    recipe = Recipes(settings, FRAME, 20_000, ("negation",), "float32").final
    train = Part(*receive(0, 20_000), np.arange(20_000))
    learner = Learner(FusedModel(builder.finish(4), recipe), recipe, Batches(train, recipe))
    state = learner.initial_state()
    for step in range(0, recipe.steps, MOST_STEPS_PER_CALL):
        state = learner.advance(state, step, MOST_STEPS_PER_CALL)

    def accuracy(degrees, delay):
        frames, labels = receive(1, 8000, degrees, delay)
        return np.mean(np.asarray(learner.logits(state, frames)).argmax(axis=1) == labels)

    return accuracy


def test_by_default_it_loses_at_most_two_points_at_any_phase_or_shift():
    accuracy = trained(locked=False)
    as_trained = accuracy(0, 0)
    assert as_trained > 0.95
    assert min(accuracy(*offset) for offset in [*PHASES, *SHIFTS, (70, 5.5)]) >= as_trained - 0.02


def test_trained_for_a_locked_receiver_it_collapses():
    accuracy = trained(locked=True)
    assert accuracy(0, 0) > 0.95
    for offsets in (PHASES, SHIFTS):
        assert min(accuracy(*offset) for offset in offsets) < 0.65

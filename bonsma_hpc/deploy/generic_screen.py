"""A screen against noise for a model that has none, fitted on the field set and the paper's."""

from dataclasses import replace
from functools import cache

import numpy as np

from bonsma_hpc.keys import generator_for
from bonsma_hpc.receiver.decoys import with_noise
from bonsma_hpc.receiver.features import at_unit_power
from bonsma_hpc.receiver.rule import MOST_SCORE, Screen
from bonsma_hpc.receiver.screening import Examples, fit_screen
from bonsma_hpc.signals.modulations import MODULATORS
from bonsma_hpc.signals.sets import BASELINE_CLASSES
from bonsma_hpc.signals.transmitters import Transmitters

_SAMPLES_PER_CLASS, _FEWEST_PER_CLASS = 25_000, 10


@cache
def generic_screen(frame_length: int) -> Screen:
    """It passes every other signal, since the model's classes may be any."""
    rng = generator_for("generic screen")
    each = max(_FEWEST_PER_CLASS, _SAMPLES_PER_CLASS // frame_length)
    sent = [Transmitters().send(rng, name, each, frame_length) for name in BASELINE_CLASSES]
    sent += [MODULATORS[name](rng, each, frame_length, 4) for name in BASELINE_CLASSES]
    labels = np.arange(len(sent)).repeat(each)
    snrs = rng.uniform(-2, 20, len(labels))
    signal = with_noise(rng, at_unit_power(np.concatenate(sent)), 10 ** (-snrs[:, None] / 10))
    frames = signal.astype(np.complex64)[..., None].view(np.float32)
    examples = Examples(frames.__getitem__, labels, snrs)
    screen = fit_screen(examples, examples, frame_length)
    return replace(
        screen,
        least_for_one=(screen.least_for_one[0], -2 * MOST_SCORE),
        least_for_many=(screen.least_for_many[0], -2 * MOST_SCORE),
    )

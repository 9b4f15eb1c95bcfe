"""Where a finished model is right and wrong: by SNR, by class, and under offsets."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.training.augmentation import Frames, delayed, turned
from bonsma_hpc.training.batches import Labels, Part
from bonsma_hpc.trials.recipes import MOST_SHIFTED_SHARE
from bonsma_hpc.trials.scoring import score, score_by_snr
from bonsma_hpc.trials.trial import Assessment, OffsetScore

PHASE_OFFSETS = tuple(22.5 * step for step in range(9))
FREQUENCY_OFFSETS = (0.0, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 1e-1)
TIME_SHIFTS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0)
_OFFSET_FRAMES = 2048

Alteration = Callable[[Frames], Frames]
Predict = Callable[[Part, Alteration | None], Labels]
"""Gives a class for each of a part's frames, which it first alters, a batch at a time."""


def assess(
    predict: Predict, test: Part, snrs: NDArray[np.float64] | None, classes: int
) -> Assessment:
    """`snrs` has one value for each frame of `test`."""
    labels, predicted = test.labels(), predict(test, None)
    confusion = np.zeros((classes, classes), int)
    np.add.at(confusion, (labels, predicted), 1)
    marks = test.marks(predicted)
    assessment = Assessment(overall=score(marks), confusion=confusion.tolist())
    if snrs is not None:
        assessment.by_snr, assessment.snr_bin = score_by_snr(snrs, marks)

    sample = test.at_most(_OFFSET_FRAMES)

    def under(offset: float, alter: Alteration) -> OffsetScore:
        return OffsetScore(offset=offset, **dict(score(sample.marks(predict(sample, alter)))))

    assessment.by_phase = [under(x, partial(detune, degrees=x)) for x in PHASE_OFFSETS]
    assessment.by_frequency = [under(x, partial(detune, cycles=x)) for x in FREQUENCY_OFFSETS]
    shifts = (x for x in TIME_SHIFTS if x <= MOST_SHIFTED_SHARE * test.all_frames.shape[1])
    assessment.by_time_shift = [under(x, partial(shift, samples=x)) for x in shifts]
    return assessment


def shift(frames: Frames, samples: float) -> Frames:
    """Even frames come later by `samples`, and odd ones earlier."""
    return delayed(frames, samples * _alternating(frames))


def detune(frames: Frames, degrees: float = 0.0, cycles: float = 0.0) -> Frames:
    """Even frames go up in phase and in frequency, and odd ones down."""
    return turned(frames, degrees / 360 * _alternating(frames), cycles * _alternating(frames))


def _alternating(frames: Frames) -> NDArray[np.float64]:
    return np.resize([1.0, -1.0], len(frames))

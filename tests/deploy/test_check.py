"""An export's check, where one class is rare."""

import numpy as np
import pytest

from bonsma_hpc.deploy.calibration import _choose_every_class
from bonsma_hpc.deploy.check import compare, require_faithful
from bonsma_hpc.deploy.metadata import About
from bonsma_hpc.deploy.runtimes import Classifier
from bonsma_hpc.errors import BadInput


def test_int8_that_loses_a_rare_class_is_refused():
    about = About(
        network="a", classes=("a", "b"), frame_length=1, sample_rate=None, scales_input=True
    )
    labels = np.repeat([0, 1], [99, 1])
    frames = np.eye(2, dtype=np.float32)[labels, None]
    right = Classifier(about, lambda frames: frames[:, 0])
    constant = Classifier(about, lambda frames: np.tile([1.0, 0.0], (len(frames), 1)))
    agreement = compare(right, constant, frames, labels)
    assert agreement.accuracies == (1, 0.5)
    with pytest.raises(BadInput, match=r"from 100\.0% to 50\.0%"):
        require_faithful(agreement, int8=True)


def test_rare_classes_are_among_the_frames():
    labels = np.repeat([0, 1, 2], [100_000, 6, 400])
    rows = _choose_every_class(np.arange(len(labels)) % 2 == 0, labels, 300)
    assert np.bincount(labels[rows]).tolist() == [247, 3, 50]
    assert (rows % 2 == 0).all() and (np.diff(rows) > 0).all()

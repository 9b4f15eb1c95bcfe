"""A second file that serves as the test split."""

from dataclasses import replace

import numpy as np

from bonsma_hpc.data.dataset import DataSet
from bonsma_hpc.data.names import find_name, suggestion
from bonsma_hpc.data.rates import same_rate
from bonsma_hpc.data.sources.source import import_option
from bonsma_hpc.errors import BadInput


def require_same_sampling(training: DataSet, test: DataSet) -> None:
    if test.frame_length != training.frame_length:
        shorter = min(test.frame_length, training.frame_length)
        raise BadInput(
            f"{test.path} has frames of {test.frame_length} samples, and {training.path} of "
            f"{training.frame_length}. Cut the longer with "
            f"{import_option(f'--frame-length {shorter}')}."
        )
    rates = training.sample_rate, test.sample_rate
    if rates[0] and rates[1] and not same_rate(*rates):
        raise BadInput(
            f"{test.path} was sampled at {rates[1]:,.10g} Hz, and {training.path} at "
            f"{rates[0]:,.10g} Hz. Resample one of them."
        )


def require_same_classes(training: DataSet, test: DataSet) -> None:
    for one, other in ((test, training), (training, test)):
        for name in one.classes:
            if find_name(name, other.classes) is None:
                raise BadInput(
                    f"{one.path} has the class {name!r}, and {other.path} does not. "
                    f"{suggestion(name, other.classes)} Give a class the same name in both, or "
                    "leave it out with --exclude-class."
                )


def joined(training: DataSet, test: DataSet) -> DataSet:
    """The test frames follow the others, and take their labels by name."""
    labels = np.array(
        [training.classes.index(find_name(name, training.classes) or name) for name in test.classes]
    )
    snrs = None
    if training.snrs is not None and test.snrs is not None:
        snrs = np.concatenate([training.snrs, test.snrs])
    return replace(
        training,
        labels=np.concatenate([training.labels, labels[test.labels]]),
        snrs=snrs,
        groups=np.concatenate([own := training.recordings(), own.max() + 1 + test.recordings()]),
        pieces=training.pieces + test.pieces,
    )

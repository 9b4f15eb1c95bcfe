"""The frames of a source, with labels or without, as a model takes them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from bonsma_hpc.data.dataset import DataSet, as_dataset
from bonsma_hpc.data.importing import cut_frames
from bonsma_hpc.data.rates import same_rate
from bonsma_hpc.data.sources.detect import open_source
from bonsma_hpc.data.sources.source import UNLABELLED, Reading
from bonsma_hpc.errors import BadInput


def open_frames(
    path: Path, frame_length: int, reading: Reading | None = None, cut: bool = False
) -> DataSet:
    """Every frame, for a model that takes `frame_length` samples. `cut` divides longer ones."""
    reading = replace(reading or Reading(), frame_length=frame_length, needs_labels=False)
    dataset = as_dataset(path, open_source(path, reading))
    if dataset.frame_length < frame_length or (dataset.frame_length > frame_length and not cut):
        parts = dataset.frame_length // frame_length
        remedy = f"Give --cut to cut each into {parts:,}." if parts else "Give longer ones."
        raise BadInput(
            f"{path} has frames of {dataset.frame_length} samples, and the model takes "
            f"{frame_length}. {remedy}\nIt was read as: {'; '.join(dataset.found)}"
        )
    dataset = cut_frames(dataset, frame_length)
    # A long capture has millions of frames, and what nothing reads should take no memory.
    labels = dataset.labels if dataset.classes else np.broadcast_to(UNLABELLED, dataset.frames)
    return replace(dataset, labels=labels, groups=None)


def require_rate(source: DataSet, trained: float | None) -> None:
    found = source.sample_rate
    if not found or not trained or same_rate(found, trained):
        return
    resampling = f"If they last as long in seconds, give --resample-to {trained:.10g}. "
    raise BadInput(
        f"{source.path} has {found:,.10g} samples a second, and the model was trained at "
        f"{trained:,.10g}. If its symbols are as many samples long as those in training, give "
        f"--any-rate. {resampling if source.bursts is not None else ''}".rstrip()
    )

"""The frames of a source, with labels or without, as a model takes them."""

from pathlib import Path

from bonsma_hpc.data.dataset import DataSet, as_dataset
from bonsma_hpc.data.sources.detect import open_source
from bonsma_hpc.data.sources.source import Reading, import_option
from bonsma_hpc.errors import BadInput


def open_frames(path: Path, frame_length: int) -> DataSet:
    """Every frame, with a label or without, for a model that takes `frame_length` samples."""
    source = open_source(path, Reading(frame_length=frame_length, needs_labels=False))
    if source.frame_length != frame_length:
        cut = f"Cut them with {import_option(f'--frame-length {frame_length}')}."
        remedy = cut if source.frame_length > frame_length else "Give longer ones."
        raise BadInput(
            f"{path} has frames of {source.frame_length} samples, and the model takes "
            f"{frame_length}. {remedy}"
        )
    return as_dataset(path, source)

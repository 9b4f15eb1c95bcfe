"""Tells the layouts apart, and hands a source to its reader."""

import re
from collections.abc import Collection
from pathlib import Path

from bonsma_hpc.data.layout import refuse_past_limits
from bonsma_hpc.data.names import listed
from bonsma_hpc.data.sources import cell_arrays, mathworks, sigmf_recordings
from bonsma_hpc.data.sources.containers import MAT5, identify
from bonsma_hpc.data.sources.folder import Folder
from bonsma_hpc.data.sources.named_arrays import read_named_arrays
from bonsma_hpc.data.sources.sigmf_paths import files_of, is_sigmf
from bonsma_hpc.data.sources.source import LayoutError, Reading, Source, blaming
from bonsma_hpc.errors import BadInput

# The options that some layouts have no use for.
_OPTIONS = (
    "frames_from",
    "labels_from",
    "snrs_from",
    "label_file",
    "snr_file",
    "axes",
    "class_names",
)


def open_source(path: Path, reading: Reading) -> Source:
    try:
        with blaming(path):
            refuse_past_limits(frame_length=reading.frame_length or 0)
            source = _open_folder(path, reading) if path.is_dir() else _open_file(path, reading)
            refuse_past_limits(
                frames=source.frames, frame_length=source.frame_length, classes=len(source.classes)
            )
    except BadInput as error:
        if reading.from_flags or not re.search(r"\s--[a-z]{2}", str(error)):
            raise
        raise BadInput(
            f"{error} Such options belong to `bonsma data import`: run that, and give its result."
        ) from error
    if reading.no_snrs:
        source.snrs = None
    return source


def _open_file(path: Path, reading: Reading) -> Source:
    if path.exists() and not path.is_file():
        raise LayoutError("it is not a regular file. Give a file or a folder.")
    if is_sigmf(path):
        _refuse_options(reading)
        return sigmf_recordings.read_recordings(path, [path], reading)
    if path.suffix.lower() == ".csv" and path.exists():
        raise LayoutError("a CSV file can hold only the labels. Give the file with the frames.")

    container = identify(path)
    with container.open(path, reading.progress) as arrays:
        if cell_arrays.is_radioml_2016(arrays):
            _refuse_options(reading, but=["axes"])
            return cell_arrays.read_radioml_2016(path, container, arrays, reading)
        if cell_arrays.is_authors(arrays):
            _refuse_options(reading)
            return cell_arrays.read_authors(path, container, arrays)
        if container == MAT5 and "frame" in arrays and mathworks.FILE_NAME.fullmatch(path.name):
            _refuse_options(reading, but=["class_names"])
            return mathworks.read_frame_files(path, [path], reading)
        return read_named_arrays(path, container, arrays, reading)


def _open_folder(path: Path, reading: Reading) -> Source:
    folder = Folder(path)
    source, used, why_not = _read_folder(folder, reading)
    source.left_out += folder.left_out({*used, *filter(None, [reading.label_file])}, why_not)
    return source


def _read_folder(folder: Folder, reading: Reading) -> tuple[Source, Collection[Path], str]:
    """The source, the files that it uses, and why the others are left out."""
    path, files = folder.path, folder.files
    recordings = [file for file in files if is_sigmf(file)]
    frames = [file for file in files if mathworks.FILE_NAME.fullmatch(file.name)]
    arrays = [file for file in files if file.suffix == ".npy"]
    if recordings and frames:
        raise LayoutError(
            f"it holds both SigMF recordings, in {recordings[0].parent}, and MathWorks' frames, "
            f"in {frames[0].parent}. Give a folder with one kind."
        )
    if recordings:
        _refuse_options(reading)
        used = {file for recording in recordings for file in files_of(recording)}
        return sigmf_recordings.read_recordings(path, recordings, reading), used, "not SigMF"
    if frames:
        _refuse_options(reading, but=["class_names"])
        source = mathworks.read_frame_files(path, frames, reading)
        return source, frames, "not named frame<CLASS><number>.mat"
    if len(arrays) == 1:
        with blaming(arrays[0]):
            return _open_file(arrays[0], reading), arrays, "beside the frames"
    raise LayoutError(
        "it is a folder without SigMF recordings or frame<CLASS><number>.mat files. Give one file; "
        f"it holds {listed(map(folder.name_of, files), 8)}."
    )


def _refuse_options(reading: Reading, but: Collection[str] = ()) -> None:
    for name in _OPTIONS:
        if name not in but and getattr(reading, name):
            raise LayoutError(f"--{name.replace('_', '-')} does not apply to it. Leave that out.")

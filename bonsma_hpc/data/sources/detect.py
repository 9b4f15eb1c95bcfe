"""Tells the layouts apart, and hands a source to its reader."""

import re
from collections.abc import Collection
from pathlib import Path

from bonsma_hpc.data.layout import refuse_past_limits
from bonsma_hpc.data.names import listed
from bonsma_hpc.data.sources.arrays import cell_arrays, mathworks, roles, torchsig
from bonsma_hpc.data.sources.arrays.class_folders import read_class_folders
from bonsma_hpc.data.sources.arrays.containers import HDF5, NPY_FOLDER, SUFFIXES, identify
from bonsma_hpc.data.sources.arrays.named_arrays import read_named_arrays
from bonsma_hpc.data.sources.folder import Folder
from bonsma_hpc.data.sources.recordings import capture_tuning, raw_files, sigmf_recordings
from bonsma_hpc.data.sources.recordings.raw_captures import read_captures
from bonsma_hpc.data.sources.recordings.sigmf_paths import files_of, holds_only_answers, is_sigmf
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
_FOR_CAPTURES = set(_OPTIONS) - {"frames_from", "snr_file", "axes"}
_FOR_RECORDINGS = ("signal_at", "resample", "resample_to", "sample_type", "keep_silence")


def open_source(path: Path, reading: Reading) -> Source:
    capture_tuning.check_tuning(reading)
    try:
        with blaming(path):
            refuse_past_limits(frame_length=reading.frame_length or 0)
            source = _open_folder(path, reading) if path.is_dir() else _open_file(path, reading)
            if source.bursts is None:
                _settle_frames(source, reading)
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


def _settle_frames(source: Source, reading: Reading) -> None:
    for name in _FOR_RECORDINGS:
        if getattr(reading, name):
            flag = f"--{name.replace('_', '-')}"
            raise LayoutError(f"{flag} is for recordings, and it holds frames. Leave that out.")
    source.sample_rate = capture_tuning.recorded_rate(source.sample_rate, reading)


def _open_file(path: Path, reading: Reading) -> Source:
    if path.exists() and not path.is_file():
        raise LayoutError("it is not a regular file. Give a file or a folder.")
    if is_sigmf(path):
        _refuse_options(reading)
        return sigmf_recordings.read_recordings(path, [path], reading)
    if path.suffix.lower() == ".csv" and path.exists():
        raise LayoutError("a CSV file can hold only the labels. Give the file with the frames.")
    if raw_files.is_capture(path, reading):
        _refuse_options(reading, but=_FOR_CAPTURES)
        return read_captures(path, [path], [], reading)
    return _open_arrays(path, reading)


def _open_arrays(path: Path, reading: Reading) -> Source:
    container = NPY_FOLDER if path.is_dir() else identify(path)
    if container == HDF5 and torchsig.is_torchsig(path):
        _refuse_options(reading, but=set(_OPTIONS) - {"frames_from"})
        return torchsig.read_torchsig(path, reading)
    with container.open(path, reading.progress) as arrays:
        if cell_arrays.is_radioml_2016(arrays):
            _refuse_options(reading, but=["axes"])
            return cell_arrays.read_radioml_2016(path, container, arrays, reading)
        if cell_arrays.is_authors(arrays):
            _refuse_options(reading)
            return cell_arrays.read_authors(path, container, arrays, reading)
        if container.is_matlab and "frame" in arrays and mathworks.FILE_NAME.fullmatch(path.name):
            _refuse_options(reading, but=["class_names"])
            return mathworks.read_frame_files(path, [path], reading)
        has_options = any(getattr(reading, name) for name in _OPTIONS if name != "axes")
        if not has_options and cell_arrays.is_named_by_class(arrays):
            return cell_arrays.read_named_by_class(path, container, arrays, reading)
        return read_named_arrays(path, container, arrays, reading)


def _open_folder(path: Path, reading: Reading) -> Source:
    folder = Folder(path, follows_links=not reading.as_before_format_4)
    source, used, why_not = _read_folder(folder, reading)
    tables = {file.resolve() for file in (source.label_file, reading.snr_file) if file}
    named = {table.name for table in tables}
    beside = [file for file in folder.files if file.name in named and file.resolve() in tables]
    source.left_out += folder.left_out({*used, *beside}, why_not)
    return source


def _read_folder(folder: Folder, reading: Reading) -> tuple[Source, Collection[Path], str]:
    """The source, the files that it uses, and why the others are left out."""
    path, files = folder.path, [file for file in folder.files if not holds_only_answers(file)]
    recordings = [file for file in files if is_sigmf(file)]
    frames = [file for file in files if mathworks.FILE_NAME.fullmatch(file.name)]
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
    if captures := raw_files.captures_among(files, reading):
        _refuse_options(reading, but=_FOR_CAPTURES)
        tables = [file for file in files if file.parent == path and file.suffix.lower() == ".csv"]
        return read_captures(path, captures, tables, reading), captures, "not captures"
    return _read_folder_of_arrays(folder, reading)


def _read_folder_of_arrays(
    folder: Folder, reading: Reading
) -> tuple[Source, Collection[Path], str]:
    path, files = folder.path, folder.files
    arrays = [file for file in files if file.suffix.lower() in SUFFIXES]
    npys = [file for file in arrays if file.suffix == ".npy"]
    has_table = any(file.suffix.lower() == ".csv" for file in files)
    below = [file for file in arrays if file.parent != path]
    is_by_class = len({file.relative_to(path).parts[0] for file in below}) > 1
    if len(arrays) == 1 or (len(npys) == 1 and (has_table or not is_by_class)):
        with blaming(file := (npys or arrays)[0]):
            return _open_file(file, reading), [file], "beside the frames"
    if is_by_class:
        _refuse_options(reading, but=["frames_from", "snrs_from", "axes"])
        source = read_class_folders(path, below, reading, _open_arrays)
        return source, below, "not arrays in a class's folder"
    names = [file.stem for file in npys if file.parent == path]
    are_related = any(roles.called_alike(roles.LABELS, names, n) for n in names[: roles.MOST_SETS])
    are_classes = sum(map(roles.is_modulation, names)) > 1
    if are_related or are_classes or roles.called(roles.LABELS, names):
        used = [file for file in npys if file.parent == path]
        return _open_arrays(path, reading), used, "not .npy"
    raise LayoutError(
        "it is a folder of no known layout. Give one file, or put the files of each class in a "
        "folder of its name, with --sample-type if they are raw samples; "
        f"it holds {listed(map(folder.name_of, files), 8)}."
    )


def _refuse_options(reading: Reading, but: Collection[str] = ()) -> None:
    for name in _OPTIONS:
        if name not in but and getattr(reading, name):
            raise LayoutError(f"--{name.replace('_', '-')} does not apply to it. Leave that out.")

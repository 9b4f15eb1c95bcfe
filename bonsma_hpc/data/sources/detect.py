"""Tells the layouts apart, and hands a source to its reader."""

from pathlib import Path

from bonsma_hpc.data.names import listed
from bonsma_hpc.data.sources import cell_arrays, mathworks, sigmf_recordings
from bonsma_hpc.data.sources.containers import MAT5, identify
from bonsma_hpc.data.sources.named_arrays import read_named_arrays
from bonsma_hpc.data.sources.source import LayoutError, Reading, Source, blaming

_FOR_NAMED_ARRAYS = ("frames_from", "labels_from", "snrs_from", "label_file", "axes", "class_names")


def open_source(path: Path, reading: Reading) -> Source:
    with blaming(path):
        source = _open_folder(path, reading) if path.is_dir() else _open_file(path, reading)
    if reading.no_snrs:
        source.snrs = None
    return source


def _open_file(path: Path, reading: Reading) -> Source:
    is_sigmf = path.suffix in (sigmf_recordings.META, sigmf_recordings.DATA)
    meta = (
        path.with_suffix(sigmf_recordings.META)
        if is_sigmf
        else Path(f"{path}{sigmf_recordings.META}")
    )
    if meta.exists() and (is_sigmf or not path.exists()):
        _refuse_options(reading)
        return sigmf_recordings.read_recordings(path, [meta], reading)
    if path.exists() and not path.is_file():
        raise LayoutError("it is not a regular file. Give a file or a folder.")
    if path.suffix.lower() == ".csv" and path.exists():
        raise LayoutError("a CSV file can hold only the labels. Give the file with the frames.")

    container = identify(path)
    with container.open(path, reading.progress) as arrays:
        if cell_arrays.is_radioml_2016(arrays):
            _refuse_options(reading, but="axes")
            return cell_arrays.read_radioml_2016(path, container, arrays, reading)
        if cell_arrays.is_authors(arrays):
            _refuse_options(reading)
            return cell_arrays.read_authors(path, container, arrays)
        if container == MAT5 and "frame" in arrays and mathworks.FILE_NAME.fullmatch(path.name):
            _refuse_options(reading, but="class_names")
            return mathworks.read_frame_files(path, [path], reading)
        return read_named_arrays(path, container, arrays, reading)


def _open_folder(path: Path, reading: Reading) -> Source:
    files = sorted(
        file
        for file in path.rglob("*")
        if not any(part.startswith(".") for part in file.relative_to(path).parts)
    )
    metas = [file for file in files if file.suffix == sigmf_recordings.META]
    frames = [file for file in files if mathworks.FILE_NAME.fullmatch(file.name)]
    arrays = [file for file in files if file.suffix == ".npy"]
    if metas and frames:
        raise LayoutError(
            f"it holds both SigMF recordings, in {metas[0].parent}, and MathWorks' frames, in "
            f"{frames[0].parent}. Give a folder with one kind."
        )
    if metas:
        _refuse_options(reading)
        return sigmf_recordings.read_recordings(path, metas, reading)
    if frames:
        _refuse_options(reading, but="class_names")
        return mathworks.read_frame_files(path, frames, reading)
    if len(arrays) == 1:
        return open_source(arrays[0], reading)
    raise LayoutError(
        "it is a folder without SigMF recordings or frame<CLASS><number>.mat files. Give one file; "
        f"it holds {listed([str(file.relative_to(path)) for file in files[:8]])}."
    )


def _refuse_options(reading: Reading, but: str = "") -> None:
    for name in _FOR_NAMED_ARRAYS:
        if name != but and getattr(reading, name):
            raise LayoutError(f"--{name.replace('_', '-')} does not apply to it. Leave that out.")

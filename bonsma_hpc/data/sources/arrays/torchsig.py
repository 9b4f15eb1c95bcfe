"""TorchSig 2's HDF5 files, with an array in `data` and a group in `metadata` for each signal."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from bonsma_hpc.data.layout import refuse_past_limits
from bonsma_hpc.data.names import tally
from bonsma_hpc.data.sources.arrays import roles
from bonsma_hpc.data.sources.arrays.array_like import Arrays, Stack, as_text
from bonsma_hpc.data.sources.arrays.containers import Container
from bonsma_hpc.data.sources.arrays.hdf5_files import open_file
from bonsma_hpc.data.sources.arrays.labels import values_of
from bonsma_hpc.data.sources.arrays.named_arrays import read_named_arrays
from bonsma_hpc.data.sources.source import LayoutError, Progress, Reading, Source

_GROUPS = ("data", "metadata", "index", "component_signals")
_PARENT = "parent_metadata_id"
_Fields = dict[str, str]
"""Each field of a signal's metadata, and the key of the group that holds it."""


def is_torchsig(path: Path) -> bool:
    with open_file(path) as file:
        links = [file.get(name, getlink=True) for name in _GROUPS[:2]]
        if not all(isinstance(link, h5py.HardLink) for link in links):
            return False
        data, metadata = file["data"], file["metadata"]
        if not (isinstance(data, h5py.Group) and isinstance(metadata, h5py.Group)):
            return False
        first = next(iter(data), None)
        return first is not None and isinstance(metadata.get(first), h5py.Group)


def read_torchsig(path: Path, reading: Reading) -> Source:
    with open_file(path) as file:
        keys, mixtures = _signals(file)
        inherited: dict[str, _Fields] = {}
        signals = [
            _fields(file, key, inherited) | _fields(file, component, inherited)
            for key, component in keys.items()
        ]
        names = set().union(*signals)
        # Where a signal has both, its class's name says more than its number.
        labels = {"class_name"} & names or roles.called(roles.LABELS, names)
        wanted = {*labels, *roles.called(roles.SNRS | roles.SAMPLE_RATES | roles.GROUPS, names)}
        wanted |= {reading.labels_from, reading.snrs_from} & names
        arrays = {name: _column(file, name, signals) for name in sorted(wanted)}
        arrays["data"] = _stack(file, list(keys))
        source = read_named_arrays(path, _TORCHSIG, arrays, reading)
        rest = [as_text(name) for name in (*file, *file.attrs) if name not in _GROUPS]
    source.left_out += tally(mixtures, "signal", "with several components or none")
    source.left_out += tally(sorted(names - wanted), "field", "of the signals' metadata")
    source.left_out += tally(rest, "item", "beside the signals")
    return source


@contextmanager
def _open_frames(path: Path, _: Progress) -> Iterator[Arrays]:
    with open_file(path) as file:
        yield {"data": _stack(file, list(_signals(file)[0]))}


_TORCHSIG = Container("HDF5 in TorchSig's layout, with an array for each signal", _open_frames)


def _signals(file: h5py.File) -> tuple[dict[str, str], list[str]]:
    """The key of each signal's one component, or else its own; and the other signals."""
    lists = _members(file, "component_signals")
    components = {key: _keys_in(lists, key) for key in lists}
    if index := _members(file, "index"):
        keys = [key for place in sorted(index, key=_as_counted) for key in _keys_in(index, place)]
    else:
        parts = {part for own in components.values() for part in own}
        keys = sorted(set(file["data"]) - parts, key=_as_counted)
    # Where signals are made of components, one without any is only noise.
    parts_of = {key: components.get(key, []) if components else [key] for key in keys}
    mixtures = [key for key, own in parts_of.items() if len(own) != 1]
    single = {key: own[0] for key, own in parts_of.items() if len(own) == 1}
    if not single:
        raise LayoutError(
            "each of its signals mixes several, so none has one class. Have TorchSig make one "
            "signal in each: num_signals_min and num_signals_max of 1."
        )
    return single, mixtures


def _members(file: h5py.File, name: str) -> Any:
    return group if isinstance(group := file.get(name), h5py.Group) else {}


def _keys_in(group: h5py.Group, name: str) -> list[str]:
    if not isinstance(stored := group[name], h5py.Dataset) or stored.shape is None:
        raise LayoutError(f"{stored.name} does not hold the keys of signals, as TorchSig's does.")
    return list(map(str, values_of(stored)))


def _as_counted(key: str) -> tuple[int, str]:
    return len(key), key


def _stack(file: h5py.File, keys: list[str]) -> Stack:
    data = file["data"]

    def signal(place: int) -> h5py.Dataset:
        if not isinstance(stored := data.get(keys[place]), h5py.Dataset) or not stored.shape:
            raise LayoutError(f"data/{keys[place]} is no array of samples. Store one there.")
        return stored

    return Stack("data", len(keys), signal)


def _fields(file: h5py.File, key: str, known: dict[str, _Fields], depth: int = 0) -> _Fields:
    """A signal's own, over those of its generator and its data set."""
    refuse_past_limits(nesting=depth)
    if key not in known:
        own = _members(file, f"metadata/{key}")
        fields = dict.fromkeys(own, key)
        for parent in _keys_in(own, _PARENT) if fields.pop(_PARENT, None) else ():
            fields = _fields(file, parent, known, depth + 1) | fields
        known[key] = fields
    return known[key]


def _column(file: h5py.File, name: str, signals: list[_Fields]) -> Any:
    holders = [fields.get(name) for fields in signals]
    stored = ((key, file.get(f"metadata/{key}/{name}")) for key in set(holders) - {None})
    values = {key: item[()] for key, item in stored if getattr(item, "size", None) == 1}
    is_number = bool(roles.called(roles.SNRS, [name]))
    return np.fromiter((values.get(key, np.nan if is_number else "") for key in holders), object)

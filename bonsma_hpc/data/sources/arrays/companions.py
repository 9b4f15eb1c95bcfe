"""The arrays beside the frames: which holds what, and which are left unused."""

import math
from collections.abc import Collection
from pathlib import Path
from typing import Any

from bonsma_hpc.data.names import tally
from bonsma_hpc.data.sources.arrays import roles
from bonsma_hpc.data.sources.arrays.array_like import Arrays
from bonsma_hpc.data.sources.arrays.axes import readings
from bonsma_hpc.data.sources.arrays.python_files import load_npy
from bonsma_hpc.data.sources.source import LayoutError, blaming


class Companions:
    def __init__(self, arrays: Arrays, frames: str, is_chosen: bool) -> None:
        """`is_chosen` says that the user has picked the `frames`, perhaps from several."""
        self.arrays = {name: array for name, array in arrays.items() if name != frames}
        self._frames = frames
        self._used: set[str] = set()
        # With y_train beside X_train, snr_train belongs to it too.
        self._goes_by_likeness = is_chosen or bool(self._alike(roles.LABELS))
        rivals = [name for name in self.arrays if is_chosen and readings(self.arrays[name])]
        every_role = roles.LABELS | roles.SNRS | roles.GROUPS
        self._of_other_frames = {
            name
            for rival in rivals[: roles.MOST_SETS]
            for name in roles.called_alike(every_role, self.arrays, rival)
        } - set(self._alike(every_role))

    def _alike(self, spellings: frozenset[str]) -> list[str]:
        return roles.called_alike(spellings, self.arrays, self._frames)

    def called(self, spellings: frozenset[str]) -> list[str]:
        alike = self._alike(spellings) if self._goes_by_likeness else []
        return alike or self.plainly_called(spellings)

    def plainly_called(self, spellings: frozenset[str]) -> list[str]:
        return [n for n in roles.called(spellings, self.arrays) if n not in self._of_other_frames]

    def take(self, name: str) -> Any:
        self._used.add(name)
        return self.arrays[name]

    def add_file(self, path: Path) -> str:
        """Makes an .npy file one of the arrays, and returns its name."""
        with blaming(path):
            array, *more = load_npy(path).values() or [None]
            if more or array is None:
                raise LayoutError("it holds records. Save one array, with a value for each frame.")
        self.arrays[str(path)] = array
        return str(path)

    def left_out(self, frames: int, lacks_snrs: bool) -> list[str]:
        unused = [name for name in self.arrays if name not in self._used]
        snrs = [
            name
            for name in unused
            if lacks_snrs
            and roles.may_be_snrs(name)
            and math.prod(self.arrays[name].shape) in (1, frames)
        ]
        why = "perhaps the SNRs (`bonsma data import --snrs-from NAME` takes one)"
        return tally(snrs, "array", why) + unused_arrays(set(unused) - set(snrs))


def unused_arrays(names: Collection[Any]) -> list[str]:
    return tally(sorted(map(str, names)), "array", "not used")

"""Stand-ins that make whatever a file holds look like named arrays.

An array here has `shape`, `dtype` and slicing by a tuple, with its axes in the order that its
author saw. A member of a record is named `record.member`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.layout import refuse_past_limits
from bonsma_hpc.data.sources.source import LayoutError

Arrays = dict[Any, Any]
_IQ_FIELDS = {("real", "imag"), ("re", "im"), ("r", "i"), ("i", "q")}
_PLAIN = str | bytes | int | float | complex | np.generic


def as_text(value: object) -> str:
    return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()


def is_complex(array: Any) -> bool:
    """MATLAB stores a complex number as a pair of fields, and so does HDF5 for integers."""
    fields = array.dtype.names or ()
    return array.dtype.kind == "c" or (
        tuple(name.lower() for name in fields) in _IQ_FIELDS
        and all(array.dtype[name].kind in "iuf" for name in fields)
    )


class Unreadable:
    """Something that has a name, and cannot be used. It is refused only if it is needed."""

    shape = (1,)
    dtype = np.dtype(object)

    def __init__(self, name: str, what: str, remedy: str = "Store it as an array.") -> None:
        self.refusal = LayoutError(f"{name} is {what}. {remedy}")

    def __getitem__(self, _: object) -> NDArray[Any]:
        raise self.refusal


class Stack:
    """Arrays of one shape that are stored apart, as one whose first axis counts them."""

    def __init__(self, name: str, count: int, item: Callable[[int], Any]) -> None:
        self._name, self._item = name, item
        first = item(0)
        self.shape, self.dtype = (count, *_squeezed(first.shape)), first.dtype

    def __getitem__(self, key: tuple[Any, ...]) -> Any:
        places = range(self.shape[0])[key[0] if key else slice(None)]
        if isinstance(places, int):
            return self._checked(places)[key[1:]]
        return np.stack([self._checked(place)[key[1:]] for place in places])

    def _checked(self, place: int) -> Any:
        item = self._item(place)
        kind = self.dtype.kind
        is_alike = item.dtype == self.dtype or (kind in "ifc" and item.dtype.kind == kind)
        if _squeezed(item.shape) != self.shape[1:] or not is_alike:
            raise LayoutError(
                f"item {place} of {self._name} is {item.dtype} {item.shape}, and the first is "
                f"{self.dtype} {self.shape[1:]}. Give frames of one length and type."
            )
        return np.reshape(item[()], self.shape[1:])


def holds_many_numbers(array: Any) -> bool:
    """As a frame does, or a one-hot row, and a name or a label does not."""
    return (array.dtype.kind in "iufcb" or is_complex(array)) and bool(_squeezed(array.shape))


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)


class _Field:
    """A column of a table whose rows are records."""

    def __init__(self, table: Any, name: str) -> None:
        self._table, self._name = table, name
        self.shape, self.dtype = table.shape + table.dtype[name].shape, table.dtype[name].base

    def __getitem__(self, key: tuple[Any, ...]) -> Any:
        rows, within = key[: len(self._table.shape)], key[len(self._table.shape) :]
        return np.asarray(self._table[rows][self._name])[..., *within]


def members(name: str, value: Any, depth: int = 0, seen: set[int] | None = None) -> Iterator[Any]:
    """The named arrays in any value: a record has many, and a list of frames is one."""
    refuse_past_limits(nesting=depth)
    seen = set() if seen is None else seen
    if isinstance(value, Mapping):
        if id(value) in seen or not value:
            yield name, Unreadable(name, "an empty or a repeated dict")
            return
        seen.add(id(value))
        for key, item in value.items():
            yield from members(f"{name}.{as_text(key)}", item, depth + 1, seen)
    elif hasattr(value, "dtype") and value.dtype.names and not is_complex(value):
        for field in value.dtype.names:
            column = value[field] if isinstance(value, np.ndarray) else _Field(value, field)
            yield from members(f"{name}.{field}", column, depth + 1, seen)
    else:
        yield name, as_array(name, value)


def as_array(name: str, value: Any, depth: int = 0) -> Any:
    refuse_past_limits(nesting=depth)
    if isinstance(value, _PLAIN):
        return np.array([value])
    if isinstance(value, list | tuple | range):
        return _from_items(name, value, depth)
    if isinstance(value, np.ndarray) and value.dtype == object and value.size:
        is_list = len(_squeezed(value.shape)) == 1
        if is_list and holds_many_numbers(as_array(name, value.flat[0], depth + 1)):
            return _from_items(name, list(value.flat), depth)
    if hasattr(value, "shape"):
        return value
    return Unreadable(name, "neither an array, a list, a number nor text")


def _from_items(name: str, items: Sequence[Any], depth: int) -> Any:
    refuse_past_limits(frames=len(items))
    if all(isinstance(item, _PLAIN) for item in items):
        return np.array(items)
    if holds_many_numbers(as_array(name, items[0], depth + 1)):
        return Stack(name, len(items), lambda place: as_array(name, items[place], depth + 1))
    if all(isinstance(item, list | tuple) and len(item) == 2 for item in items):
        return np.fromiter((part for item in items for part in item), object).reshape(-1, 2)
    return np.fromiter(items, object)

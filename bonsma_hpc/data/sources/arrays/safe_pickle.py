"""Unpickles plain values and NumPy arrays, and nothing else.

No function that a pickle names is ever called. Not even NumPy's are, since they trust the state
that they are given: stand-ins collect it, and arrays are then built from checked bytes.
"""

import io
import pickle
import re
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.layout import refuse_past_limits
from bonsma_hpc.data.sources.arrays.array_like import as_text
from bonsma_hpc.data.sources.source import LayoutError, Progress
from bonsma_hpc.errors import CommandError

APPENDED = (
    "it holds several objects that were saved one after another. Load them in a loop, join them, "
    "and save the result as one."
)


def load_pickle(path: Path, progress: Progress) -> Any:
    with io.BufferedReader(_ReportingFile(path, progress), 1 << 20) as file:
        return unpickle(file)


def unpickle(file: IO[bytes]) -> Any:
    """Text from Python 2 comes back as bytes."""
    try:
        content = _built(_Unpickler(file, encoding="bytes").load(), 0, {})
    except (LayoutError, CommandError, MemoryError):
        raise
    except Exception as error:  # A damaged pickle can raise anything.
        raise LayoutError(
            f"the pickle is damaged or truncated ({error or type(error).__name__}). "
            "Copy or download it again."
        ) from error
    if file.read(64).strip(b"\0\r\n "):
        raise LayoutError(APPENDED)
    return content


class _ReportingFile(io.FileIO):
    def __init__(self, path: Path, progress: Progress) -> None:
        super().__init__(path)
        self._size = path.stat().st_size
        self._progress = progress

    def readinto(self, buffer: Any) -> int | None:
        count = super().readinto(buffer)
        self._progress(self.tell(), self._size)
        return count


class _Dtype:
    def __init__(self, code: str | bytes, *_: object) -> None:
        if not re.fullmatch(r"[biufcSUO]\d+", as_text(code)):
            raise LayoutError(f"it holds an array of type {code!r}. Store numbers or text.")
        self.dtype = np.dtype("O" if as_text(code)[0] == "O" else as_text(code))

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(as_text(state[1]))  # type: ignore[arg-type]


class _Array:
    array: NDArray[Any]

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, dtype, is_fortran, content = state[-4:]
        self.array = _filled(content, dtype, shape, "F" if is_fortran else "C")


def _filled(content: Any, dtype: _Dtype, shape: Any, order: Any) -> NDArray[Any]:
    if len(shape) > 2:
        refuse_past_limits(frames=max(shape))
    if dtype.dtype.hasobject:
        return np.fromiter(content, object).reshape(shape)
    return np.frombuffer(content, dtype.dtype).reshape(shape, order=order)


def _from_buffer(content: Any, dtype: _Dtype, shape: Any, order: Any, axes: Any = None) -> _Array:
    holder = _Array()
    holder.array = _filled(content, dtype, shape, "C" if axes else order)
    if axes:
        holder.array = holder.array.transpose(axes)
    return holder


def _scalar(dtype: _Dtype, content: bytes) -> Any:
    return np.frombuffer(content, dtype.dtype).item()


def _latin1(text: str, _: str) -> bytes:
    return text.encode("latin1")


_STAND_INS = {
    "numpy.dtype": _Dtype,
    "numpy.ndarray": _Array,
    "numpy.core.multiarray._reconstruct": _Array,
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _from_buffer,
    "_codecs.encode": _latin1,
    "collections.OrderedDict": dict,
    "collections.defaultdict": lambda *_: {},
    "builtins.complex": complex,
    "builtins.range": range,
    "builtins.bytes": lambda: b"",
    # What makes a defaultdict's values is named, and never needed. Nor is a set.
    **{f"builtins.{name}": lambda *_: None for name in ("list", "dict", "set", "int", "float")},
}
_PYTHON_2_NAMES = {"xrange": "range", "long": "int"}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        usual = module.replace("numpy._core.", "numpy.core.").replace("__builtin__", "builtins")
        stand_in = _STAND_INS.get(f"{usual}.{_PYTHON_2_NAMES.get(name, name)}")
        if stand_in is None:
            raise LayoutError(
                f"the pickle asks for {f'{module}.{name}'!r}, which could run code, so it was "
                "not loaded. Give one that holds only a dict of NumPy arrays."
            )
        # A fresh function, since a pickle can set attributes on whatever it is handed.
        return lambda *arguments: stand_in(*arguments)  # type: ignore[operator]


def _built(value: Any, depth: int, seen: dict[int, Any]) -> Any:
    """`value` with arrays in place of their stand-ins. What it holds twice is built once."""
    if not isinstance(value, _Array | dict | list | tuple):
        return value
    refuse_past_limits(nesting=depth)
    if id(value) not in seen:
        if isinstance(value, dict):
            built: Any = {key: _built(item, depth + 1, seen) for key, item in value.items()}
        elif not isinstance(value, _Array):
            built = type(value)(_built(item, depth + 1, seen) for item in value)
        elif (built := value.array).dtype.hasobject:
            items = (_built(item, depth + 1, seen) for item in built.flat)
            built = np.fromiter(items, object).reshape(built.shape)
        seen[id(value)] = built
    return seen[id(value)]

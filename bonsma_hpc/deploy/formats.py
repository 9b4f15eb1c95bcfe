"""The kinds of model file, and the packages that each needs."""

from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path

from bonsma_hpc.errors import BadInput


class Format(StrEnum):
    KERAS = ".keras"
    ONNX = ".onnx"
    LITERT = ".tflite"
    C_HEADER = ".h"


_TO_RUN = {Format.ONNX: ["onnxruntime"], Format.LITERT: ["ai_edge_litert"]}
_TO_WRITE = {Format.ONNX: ["onnx", "tf2onnx"]}


def runnable_format(written: Format) -> Format:
    """A C header holds a LiteRT model."""
    return Format.LITERT if written == Format.C_HEADER else written


def usable_format(path: Path, writing: bool) -> Format:
    if path.suffix not in [known for known in Format if writing or known != Format.C_HEADER]:
        header = " For a C array, end it in .h." if writing else ""
        raise BadInput(f"{path}: the name of a model must end in .keras, .onnx or .tflite.{header}")
    found = Format(path.suffix)
    needed = _TO_RUN.get(runnable_format(found), []) + (_TO_WRITE.get(found, []) if writing else [])
    if missing := [package for package in needed if not find_spec(package)]:
        raise BadInput(
            f"{found} files need the export extra ({', '.join(missing)} not found). "
            "In your clone of bonsma-hpc, run: pip install '.[export]'"
        )
    return found

"""Opens an ONNX file from `bonsma export`."""

import json
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime

from .receiver.rule import Rule

_NEWEST_VERSION = 3


class Model(NamedTuple):
    call: Callable[[np.ndarray], np.ndarray]
    rule: Rule
    frame_length: int


def open_model(file: str) -> Model:
    path = Path(file).expanduser()
    if not path.is_file():
        raise ValueError(
            f"There is no model file {path.absolute()}. Make one with `bonsma export`."
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # The other cores are the other blocks'.
    try:
        session = onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    except Exception as error:  # The runtime has no narrower class for all its errors.
        raise ValueError(f"{path} is no ONNX model. Give a .onnx from `bonsma export`.") from error
    if not (text := session.get_modelmeta().custom_metadata_map.get("bonsma")):
        raise ValueError(f"{path} has no class names. Use a model made by `bonsma export`.")
    about = json.loads(text)
    if about["format_version"] > _NEWEST_VERSION:
        raise ValueError(f"{path} was exported by a newer bonsma-hpc. Install its block.")
    if (rule := Rule.of(about)).screen is None:
        warnings.warn(
            f"{path} is from an earlier release, and gives a class even to noise. Export it again "
            "from its run.",
            stacklevel=2,
        )
    return Model(
        lambda frames: session.run(None, {"frames": frames})[0], rule, about["frame_length"]
    )

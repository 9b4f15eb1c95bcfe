"""Runs a model file on the CPU, in its own stock runtime and loading no other."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.deploy.formats import Format, usable_format
from bonsma_hpc.deploy.metadata import ONNX_KEY, About, parse_about, read_zip_member
from bonsma_hpc.deploy.quiet import quietly
from bonsma_hpc.deploy.trained import trained_in
from bonsma_hpc.errors import BadInput
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.reader import StoredRun

Floats = NDArray[np.float32]
Call = Callable[[Floats], Floats]

_SAMPLES_PER_BATCH = 32_768


@dataclass(frozen=True)
class Classifier:
    about: About
    call: Call

    def probabilities(self, frames: Floats) -> Floats:
        """From (n, frame_length, 2) to (n, classes), in batches that bound the memory."""
        size = max(1, _SAMPLES_PER_BATCH // self.about.frame_length)
        batches = (frames[start : start + size] for start in range(0, len(frames), size))
        return np.concatenate([self.call(np.ascontiguousarray(batch)) for batch in batches])


def open_model(path: Path, may_set_environment: bool = True) -> Classifier:
    """An exported file, or one in a run's `models` folder.

    A user's own process keeps its environment, and so its back end and its GPUs.
    """
    opener = _OPENERS[usable_format(path, writing=False)]
    if may_set_environment and path.suffix == Format.KERAS:
        _choose_tensorflow_on_cpu()
    if not path.is_file():
        raise BadInput(f"There is no model file {path}. Make one with `bonsma export`.")
    try:
        with quietly():
            about, call = opener(path)
    except (ImportError, BadInput):
        raise
    except Exception as error:  # The runtimes share no narrower class.
        cause = str(error).strip().partition("\n")[0]
        raise BadInput(f"{path} cannot be loaded ({cause}). Export it again.") from error
    if about is None:
        run = Layout(path.resolve().parent.parent)
        if path.suffix != Format.KERAS or not run.record.exists():
            raise BadInput(
                f"{path} has no class names. Use a model made by `bonsma export`, or copy it "
                "again if it is truncated."
            )
        about = trained_in(StoredRun(run.root), path).about
    return Classifier(about, call)


def load_keras_model(path: Path) -> Any:
    _choose_tensorflow_on_cpu()
    return _load_keras(path)


def _choose_tensorflow_on_cpu() -> None:
    # The converters need TensorFlow, whichever back end did the training.
    os.environ.update(
        KERAS_BACKEND="tensorflow", CUDA_VISIBLE_DEVICES="-1", TF_CPP_MIN_LOG_LEVEL="3"
    )


def _load_keras(path: Path) -> Any:
    import keras

    return keras.saving.load_model(path, compile=False)


def _open_keras(path: Path) -> tuple[About | None, Call]:
    return read_zip_member(path), _load_keras(path).predict_on_batch


def _open_onnx(path: Path) -> tuple[About | None, Call]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # By default it pins a thread to every core, including those that Slurm has not given us.
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    text = session.get_modelmeta().custom_metadata_map.get(ONNX_KEY)
    about = parse_about(text, path) if text else None
    return about, lambda frames: session.run(None, {"frames": frames})[0]


def _open_litert(path: Path) -> tuple[About | None, Call]:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_content=path.read_bytes(), num_threads=1)
    interpreter.allocate_tensors()
    source = interpreter.get_input_details()[0]["index"]
    result = interpreter.get_output_details()[0]["index"]

    def one(frame: Floats) -> Any:
        interpreter.set_tensor(source, frame[None])
        interpreter.invoke()
        return interpreter.get_tensor(result)[0]

    return read_zip_member(path), lambda frames: np.array([one(frame) for frame in frames])


_OPENERS = {Format.KERAS: _open_keras, Format.ONNX: _open_onnx, Format.LITERT: _open_litert}

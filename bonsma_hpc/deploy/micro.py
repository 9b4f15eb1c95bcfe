"""What a LiteRT model needs in TFLite Micro, the runtime for microcontrollers."""

import pickle
import subprocess
import tempfile
from dataclasses import dataclass, replace
from importlib.util import find_spec

import numpy as np

from bonsma_hpc.cluster.host import python_running
from bonsma_hpc.deploy.check import FLOAT_TOLERANCE
from bonsma_hpc.deploy.runtimes import Classifier, Floats

# The two runtimes round integers differently, so their errors are alike only in size.
_ROUNDING_FACTOR = 3
_MOST_SECONDS = 600
_SPELLINGS = {"BATCH_MATMUL": "BatchMatMul", "PADV2": "PadV2"}


class _Fault(Exception):
    """TFLite Micro cannot run the model, or runs it wrongly."""


@dataclass(frozen=True)
class MicroRun:
    """Measured with TFLite Micro's reference kernels on this CPU."""

    arena: int
    """The bytes of RAM in which it loads and runs."""
    seconds_per_frame: float
    frames: int
    same_labels: float
    """The share of those frames that get the label which LiteRT gives them."""


@dataclass(frozen=True)
class MicroNeeds:
    flash: int
    """The model's bytes, without the JSON that a .tflite file has at its end."""
    operators: tuple[str, ...]
    """As `MicroMutableOpResolver` spells them after "Add"."""
    run: MicroRun | None = None
    """None after a fault, and where the package tflite-micro is not installed."""
    fault: str | None = None
    """Why TFLite Micro cannot run the model."""


def micro_needs(
    content: bytes, frames: Floats, trained: Classifier, litert: Classifier
) -> MicroNeeds:
    """`litert` is `content` in its usual runtime."""
    needs = MicroNeeds(len(content), _operators(content))
    if not find_spec("tflite_micro"):
        return needs
    try:
        return replace(needs, run=_checked_run(content, frames, trained, litert))
    except _Fault as fault:
        return replace(needs, fault=str(fault))


def _operators(content: bytes) -> tuple[str, ...]:
    from ai_edge_litert import schema_py_generated as schema

    names = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    model = schema.Model.GetRootAs(content)
    used = {names[model.OperatorCodes(n).BuiltinCode()] for n in range(model.OperatorCodesLength())}
    return tuple(sorted(_SPELLINGS.get(name, name.title().replace("_", "")) for name in used))


def _checked_run(
    content: bytes, frames: Floats, trained: Classifier, litert: Classifier
) -> MicroRun:
    arena, found, seconds = _run(content, frames)
    frames = frames[: len(found)] + np.float32(0)  # Exports read -0.0 as 0.0.
    expected, usual = trained.probabilities(frames), litert.probabilities(frames)
    error, usual_error = (np.abs(given - expected).max(axis=1).mean() for given in (found, usual))
    if not error <= _ROUNDING_FACTOR * usual_error + FLOAT_TOLERANCE:
        raise _Fault(f"its probabilities there are off by {error:.2g} on average")
    same_labels = float(np.mean(found.argmax(axis=1) == usual.argmax(axis=1)))
    return MicroRun(arena, seconds, len(found), same_labels)


def _run(content: bytes, frames: Floats) -> tuple[int, Floats, float]:
    with tempfile.TemporaryFile() as messages:
        try:
            child = subprocess.run(
                python_running("bonsma_hpc.deploy.micro_process"),
                input=pickle.dumps((content, frames)),
                stdout=subprocess.PIPE,
                stderr=messages,
                timeout=_MOST_SECONDS,
                check=True,
            )
        except subprocess.SubprocessError as error:
            messages.seek(0)
            lines = messages.read().decode(errors="replace").splitlines()
            faults = (line for line in lines if not line.startswith("[RecordingMicroAllocator]"))
            raise _Fault(next(faults, "it crashes or hangs").rstrip(".")) from error
    answer: tuple[int, Floats, float] = pickle.loads(child.stdout)
    return answer

"""Runs each engine of `trainer_speed` in a warm process, and keeps what it measures."""

import json
import multiprocessing
import os
import platform
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import numpy as np

import bonsma_hpc.training
from benchmarks.speed.timing import Timing
from bonsma_hpc.cluster.trainer_handle import trainer_environment
from bonsma_hpc.files import replacing
from bonsma_hpc.keys import digest
from bonsma_hpc.training.batches import Part
from bonsma_hpc.trials.trial import Trial

Engine = Literal["ours", "eager", "compiled"]

_engine: Any = None


class Engines(ExitStack):
    """No process meets a network twice, and each starts with empty caches when first needed."""

    def __init__(self, frames: Path, parts: tuple[np.ndarray, ...], warm_up: Trial) -> None:
        """`frames` is a NumPy file, and `parts` the labels and the two splits' rows."""
        super().__init__()
        self._frames, self._parts, self._warm_up = frames, parts, warm_up
        self._processes: dict[object, ProcessPoolExecutor] = {}
        os.environ.update(trainer_environment(None))  # Some of it acts only as a process starts.

    def sample(self, engine: Engine, trial: Trial) -> Timing:
        if engine == "ours":
            return self._kept(engine, trial.stage, trial.key, "sample", trial)
        # PyTorch does the same in a training of any length, so one sample serves them all.
        shapes = trial.recipe.batch_size, trial.recipe.max_validation_frames
        return self._kept(engine, shapes, trial.network.id, "sample", trial)

    def whole(self, engine: Engine, trial: Trial, *options: bool) -> Timing:
        return self._kept(engine, ("whole", trial.stage), trial.key, "whole", trial, *options)

    def matrix_product_gflops(self) -> float:
        return self._call("ours", ("whole", "short"), "matrix_product_gflops")

    def _kept(self, engine: Engine, series: object, key: str, *call: object) -> Timing:
        name = digest([_identity(engine), series, key])[:16]
        path = self._frames.with_suffix("") / f"{engine}-{name}.json"
        if not path.exists():
            timing = self._call(engine, series, *call)
            path.parent.mkdir(exist_ok=True)
            with replacing(path) as unfinished:
                unfinished.write_text(json.dumps(asdict(timing)))
        return Timing(**json.loads(path.read_text()))

    def _call(self, engine: Engine, series: object, *call: object) -> Any:
        if (engine, series) not in self._processes:
            caches = self.enter_context(tempfile.TemporaryDirectory())
            start = engine, caches, self._frames, self._parts, self._warm_up
            process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start, start)
            self._processes[engine, series] = self.enter_context(process)
        return self._processes[engine, series].submit(_serve, *call).result()


@cache
def _identity(engine: Engine) -> list[str]:
    """What, if it changes, has the engine measured afresh."""
    here = Path(__file__).parent
    if engine == "ours":
        libraries = "keras", os.environ["KERAS_BACKEND"]
        sources = [here / "our_engine.py", *Path(bonsma_hpc.training.__path__[0]).rglob("*.py")]
        added = sorted(_trainer_variables())
    else:
        libraries, sources, added = ("torch",), list(here.glob("torch_*.py")), []
    texts = [path.read_text("utf-8") for path in sorted(sources)]
    return [platform.node(), *map(version, libraries), *added, *texts]


def _trainer_variables() -> list[str]:
    prefixes = "TF_", "XLA_", "MALLOC_", "ONEDNN_"
    return [f"{name}={value}" for name, value in os.environ.items() if name.startswith(prefixes)]


def _start(
    engine: Engine, caches: str, path: Path, parts: tuple[np.ndarray, ...], warm_up: Trial
) -> None:
    global _engine
    tempfile.tempdir = caches
    os.environ.update(TMPDIR=caches, XDG_CACHE_HOME=caches, TORCHINDUCTOR_CACHE_DIR=caches)
    frames = np.asarray(np.load(path, mmap_mode="c"))
    frames.sum()  # Or the first network would pay for mapping the pages.
    labels, *splits = parts
    train, validation = (Part(frames, labels, rows) for rows in splits)
    if engine == "ours":
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        from benchmarks.speed.our_engine import OurEngine

        _engine = OurEngine(train, validation)
    else:
        from benchmarks.speed.torch_engine import TorchEngine

        _engine = TorchEngine(train, validation, engine == "compiled", warm_up)


def _serve(method: str, *arguments: object) -> object:
    return getattr(_engine, method)(*arguments)

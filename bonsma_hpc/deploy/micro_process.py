"""Runs a model in TFLite Micro. A process of its own, since that runtime can crash on a fault."""

import itertools
import os
import pickle
import re
import sys
import time
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tflite_micro import runtime

# Only the pages that a model touches take memory.
_AMPLE_ARENA = 1 << 29
_ARENA_STEP = 256
_MOST_SECONDS = 3.0


def run(content: bytes, frames: NDArray[np.float32]) -> tuple[int, NDArray[np.float32], float]:
    """The arena, the probabilities of as many frames as time allows, and a frame's CPU seconds."""
    arena, interpreter = _in_least_arena(content)
    probabilities, seconds = [], []
    for frame in frames:
        interpreter.set_input(frame[None], 0)
        start = time.thread_time()
        interpreter.invoke()
        seconds.append(time.thread_time() - start)
        probabilities.append(interpreter.get_output(0)[0])
        if sum(seconds) > _MOST_SECONDS:
            break
    return arena, np.array(probabilities), float(np.median(seconds))


def _in_least_arena(content: bytes) -> tuple[int, Any]:
    runtime.Interpreter.from_bytes(content, arena_size=_AMPLE_ARENA).print_allocations()
    # It reports only to standard error, which the parent has made a file.
    (used,) = re.findall(rb"Arena allocation total (\d+)", os.pread(2, os.fstat(2).st_size, 0))
    # Planning the arena can take more room than the plan does.
    for steps in itertools.count(int(used) // _ARENA_STEP + 1):
        with suppress(RuntimeError):
            arena = steps * _ARENA_STEP
            return arena, runtime.Interpreter.from_bytes(content, arena_size=arena)
    raise AssertionError("the ample arena was enough")


if __name__ == "__main__":
    pickle.dump(run(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)

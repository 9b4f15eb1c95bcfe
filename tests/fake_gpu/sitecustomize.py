"""On PYTHONPATH, this makes each entry of CUDA_VISIBLE_DEVICES seem a GPU of 16 GB.

Its arithmetic is the CPU's. FAKE_GPU lists its quirks: exclusive, no-bfloat16, slow-float32,
no-xla, small (a network of over 300 parameters needs all of it), broken-test,
brief (a timing takes a few steps of one network).
"""

import ctypes
import os
import sys
import time

QUIRKS = os.environ.get("FAKE_GPU", "").split()
GPUS = [gpu for gpu in os.environ.get("CUDA_VISIBLE_DEVICES", "-1").split(",") if gpu != "-1"]


class Driver:
    def __getattr__(self, function):
        def call(first, *rest):
            if function != "cuInit":
                first.contents.value = {
                    "cuDeviceGetCount": len(GPUS),
                    "cuDeviceGet": 0,
                    "cuDeviceTotalMem_v2": 16 * 10**9,
                    "cuDeviceGetAttribute": 3 if "exclusive" in QUIRKS else 0,
                }[function]
            return 0

        return call


def fake_the_trainers_gpu():
    import json

    from bonsma_hpc.training import backend, learner, loop

    share = json.loads(sys.orig_argv[-1])["memory_share"]
    configure, compiled, advance = backend.configure, backend.compiled, learner.Learner.advance
    gpu = backend.Gpu("a fake GPU", "no-bfloat16" not in QUIRKS)

    def compile_if_able(function, xla=False):
        if xla and "no-xla" in QUIRKS:
            os.abort()
        return compiled(function, xla)

    def advance_if_able(self, state, first, count):
        if "small" in QUIRKS and share < 1 and self.model.count_params() > 300:
            raise RuntimeError("CUDA_ERROR_OUT_OF_MEMORY")
        if f"slow-{self._recipe.precision}" in QUIRKS:
            time.sleep(0.2 * count)
        return advance(self, state, first, count)

    backend.configure = lambda *given: configure(*given) or gpu
    backend.compiled, learner.Learner.advance = compile_if_able, advance_if_able
    if "broken-test" in QUIRKS:
        loop.assess = None


if "bonsma_hpc.cuda_driver" in sys.orig_argv:
    ctypes.CDLL = lambda name: Driver()
elif "bonsma_hpc.training.process" in sys.orig_argv and GPUS:
    fake_the_trainers_gpu()
elif "brief" in QUIRKS:
    from bonsma_hpc.planning import timing

    timing.COMPARED_STEPS, timing._TYPICAL_NETWORKS = 10, 1

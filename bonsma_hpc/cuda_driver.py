"""What NVIDIA's driver says of the visible GPUs. Run as a module, it prints that as JSON."""

import ctypes
import json
from typing import NamedTuple

_COMPUTE_MODE, _DEFAULT_MODE = 20, 0  # From cuda.h.


class GpuFacts(NamedTuple):
    memory_bytes: int
    is_shareable: bool
    """Some sites let only one process at a time use a GPU."""


def visible_gpus() -> list[GpuFacts]:
    """Takes none of their memory, but fixes for this process which of them are visible."""
    driver = ctypes.CDLL("libcuda.so.1")

    def call(function: str, *arguments: object) -> None:
        if error := getattr(driver, function)(*arguments):
            raise RuntimeError(f"the CUDA driver gave error {error} in {function}")

    count, device, mode, memory = ctypes.c_int(), ctypes.c_int(), ctypes.c_int(), ctypes.c_size_t()
    call("cuInit", 0)
    call("cuDeviceGetCount", ctypes.pointer(count))
    found = []
    for place in range(count.value):
        call("cuDeviceGet", ctypes.pointer(device), place)
        call("cuDeviceTotalMem_v2", ctypes.pointer(memory), device)
        call("cuDeviceGetAttribute", ctypes.pointer(mode), _COMPUTE_MODE, device)
        found.append(GpuFacts(memory.value, mode.value == _DEFAULT_MODE))
    return found


if __name__ == "__main__":
    print(json.dumps(visible_gpus()))

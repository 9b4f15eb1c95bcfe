"""Check, without a GPU, that TensorFlow finds all it needs of CUDA inside the GPU image.

A missing library does not stop TensorFlow: it trains on the CPU instead. Without a driver it
never tries to load them, and Python has no way to make it, so this calls its own C++ loaders.
Their names are those of the pinned TensorFlow. The driver's libraries come from the host
(`apptainer exec --nv`) and are not checked; `bonsma doctor` does that on a GPU node.
"""

import ctypes
import mmap
import os
import struct
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

PACKAGES = Path(sysconfig.get_path("purelib")).resolve()
WHEELS = PACKAGES / "nvidia"
LOADERS = "CudaRuntime Cublas CublasLt Cudnn Cufft Cusolver Cusparse Cupti Nvrtc Nccl Nvshmem"
STRING_VIEW = "B5cxx11ESt17basic_string_viewIcSt11char_traitsIcEE"
FIND_PTXAS = f"_ZN15stream_executor19FindPtxAsExecutable{STRING_VIEW}"
FIND_LIBDEVICE = f"_ZN3xla3gpu5nvptx13LibDevicePath{STRING_VIEW}"
STATUS_OK = 1
ARCHITECTURES = {"V100": 70, "A100": 80, "H100": 90}
# docs/cluster.md names the driver that this needs: 555, of CUDA 12.5.
NEWEST_PTX = (8, 5)
FATBIN_MAGIC, PTX = b"\x50\xed\x55\xba\x01\x00\x10\x00", 1


class StringView(ctypes.Structure):
    _fields_ = (("size", ctypes.c_size_t), ("data", ctypes.c_char_p))


class String(ctypes.Structure):
    _fields_ = (("data", ctypes.c_char_p), ("rest", ctypes.c_size_t * 3))


class StatusOrString(ctypes.Structure):
    _fields_ = (("status", ctypes.c_size_t), ("value", String))


class StatusOrHandle(ctypes.Structure):
    _fields_ = (("status", ctypes.c_size_t), ("handle", ctypes.c_void_p))


def call(library, symbol, result_type, *arguments):
    """Call a C++ function that returns an object: x86-64 passes its address first."""
    result = result_type()
    library[symbol](ctypes.byref(result), *arguments)
    return result


def loaded_from(handle):
    """The file behind a dlopen handle: the second field of glibc's link map."""
    return ctypes.cast(handle, ctypes.POINTER(ctypes.c_char_p))[1].decode()


def report(what, path):
    """Print where `what` was found, and say whether that is in the image's own wheels."""
    found = Path(path).resolve() if path else None
    good = found is not None and found.is_file() and found.is_relative_to(WHEELS)
    print(f"ok      {what}: {found.relative_to(WHEELS)}" if good else f"FAILED  {what}: {path}")
    return good


def check_loaders(tensorflow):
    for name in LOADERS.split():
        function = f"Get{name}DsoHandle"
        symbol = f"_ZN3tsl8internal9DsoLoader{len(function)}{function}Ev"
        result = call(tensorflow, symbol, StatusOrHandle)
        yield report(name, loaded_from(result.handle) if result.status == STATUS_OK else None)


def check_cudnn_parts():
    """cuDNN opens its engines by bare name, at the first convolution."""
    for part in sorted(WHEELS.glob("cudnn/lib/libcudnn_*.so.*")):
        yield report(part.name, loaded_from(ctypes.CDLL(part.name)._handle))


def check_xla_tools(tensorflow):
    folder = os.environ["XLA_FLAGS"].removeprefix("--xla_gpu_cuda_data_dir=").encode()
    preferred = StringView(len(folder), folder)
    yield report("libdevice", call(tensorflow, FIND_LIBDEVICE, String, preferred).data.decode())

    result = call(tensorflow, FIND_PTXAS, StatusOrString, preferred)
    ptxas = result.value.data.decode() if result.status == STATUS_OK else None
    yield report("ptxas", ptxas)
    if ptxas is None:
        return
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "empty.ptx")
        source.write_text(".version 7.0\n.target sm_70\n.address_size 64\n.entry empty() {ret;}\n")
        for card, number in ARCHITECTURES.items():
            command = [ptxas, f"-arch=sm_{number}", source, "-o", source.with_suffix(".cubin")]
            compiled = subprocess.run(command, check=False).returncode == 0
            yield report(f"compiling for {card}", ptxas if compiled else None)


def kernels_in(library):
    """For each bundle of kernels: the architectures of its binaries, and its PTX versions."""
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        at = 0
        while (at := data.find(FATBIN_MAGIC, at)) >= 0:
            (size,) = struct.unpack_from("<Q", data, at + 8)
            at, end = at + 16, at + 16 + size
            binaries, ptx = set(), {}
            while at < end:
                kind, header, body, minor, major, number = struct.unpack_from(
                    "<H2xIQ8xHHI", data, at
                )
                if kind == PTX:
                    ptx[number] = major, minor
                else:
                    binaries.add(number)
                at += header + body
            yield binaries, ptx


def ptx_needed(bundles, architecture):
    """The newest PTX that a card's driver must compile, () if none, or None if nothing fits.

    A binary runs on later cards of its own generation, and PTX on all later cards.
    """
    newest = ()
    for binaries, ptx in bundles:
        if not any(architecture // 10 * 10 <= number <= architecture for number in binaries):
            usable = [version for number, version in ptx.items() if number <= architecture]
            if not usable:
                return None
            newest = max(newest, min(usable))
    return newest


def check_kernels():
    bundles = list(kernels_in(PACKAGES / "tensorflow" / "libtensorflow_cc.so.2"))
    for card, number in ARCHITECTURES.items():
        needed = ptx_needed(bundles, number) if bundles else None
        good = needed is not None and needed <= NEWEST_PTX
        how = {None: "none", (): "binaries"}.get(needed) or "PTX {}.{}".format(*needed)
        print(f"{'ok' if good else 'FAILED':8}kernels for {card}: {how}")
        yield good


def main():
    import tensorflow as tf

    library = ctypes.CDLL(str(PACKAGES / "tensorflow" / "libtensorflow_framework.so.2"))
    results = [*check_loaders(library), *check_cudnn_parts(), *check_xla_tools(library)]
    results += check_kernels()
    cudnn = ctypes.CDLL("libcudnn.so.9").cudnnGetVersion()
    print(f"TensorFlow {tf.__version__}, cuDNN {cudnn}: {sum(results)} of {len(results)} passed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

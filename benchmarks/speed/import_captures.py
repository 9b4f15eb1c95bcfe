"""CPU time and memory of `bonsma data import` on folders of captures, small and large."""

import os
import subprocess

import numpy as np

from benchmarks.common import bonsma_command, parser, print_table
from benchmarks.streams import modulated, noise, scattered, with_bursts


def write_small_files(folder, rng, count):
    for number in range(count):
        path = folder / ("BPSK", "QPSK")[number % 2] / f"{number}.cfile"
        path.parent.mkdir(parents=True, exist_ok=True)
        samples = 3 * modulated(rng, path.parent.name, 4096) + noise(rng, 4096)
        samples.astype(np.complex64).tofile(path)


def write_large_file(folder, rng, size):
    """Half of it is bursts."""
    (folder / "QPSK").mkdir(parents=True)
    with (folder / "QPSK" / "long.cfile").open("wb") as file:
        while file.tell() < size:
            bursts, count = scattered(rng, 20, (2000, 20_000), (2000, 20_000))
            with_bursts(rng, count, bursts, 15, ["QPSK"]).tofile(file)


def measure(source, *options):
    out = source.with_suffix(".h5")
    line = bonsma_command("data", "import", source, out, "--force", *options)
    job = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(job.pid, 0)
    assert status == 0, line
    out.unlink()
    return f"{usage.ru_utime + usage.ru_stime:.1f}", f"{usage.ru_maxrss / 1e3:.0f}"


def main():
    folder, rng = parser(__doc__).parse_args().folder, np.random.default_rng(0)
    rows = []
    for name, write, amount in (
        ("6 files of 4,096 samples", write_small_files, 6),
        ("1,100 such files", write_small_files, 1100),
        ("One file of 200 MB", write_large_file, 200_000_000),
        ("One file of 2 GB", write_large_file, 2_000_000_000),
    ):
        if not (source := folder / str(amount)).exists():
            write(source, rng, amount)
        rows.append([name, *measure(source)])
    tuning = "--sample-rate", 2.4e6, "--signal-at", 1e4, "--resample", "1/4"
    rows.append(["200 MB, shifted and resampled by 1/4", *measure(folder / "200000000", *tuning)])
    print_table(["Source", "CPU seconds", "Peak memory (MB)"], rows)


if __name__ == "__main__":
    main()

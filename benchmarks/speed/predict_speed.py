"""Does `predict` keep up with an RTL-SDR's 2.4 million samples a second, in flat memory?

Each figure is one process on one core: its CPU time, start included, and its peak memory. The
API's figure is of the call alone. A signal that never pauses is the worst case, since every frame
goes through the model.
"""

import os
import subprocess
import sys

import numpy as np

from benchmarks.common import bonsma_command, exported_model, parser, print_table
from bonsma_hpc.signals.field import FIELD_CHANNEL, FieldSet

RATE = 2_400_000
BURST = 2400
CALL = """
import sys, time
import bonsma_hpc
predict = bonsma_hpc.predict
began = time.process_time()
predict(sys.argv[1], sys.argv[2])
print(time.process_time() - began)
"""


def write_capture(path, seconds, on_air):
    """8-bit samples. Of every ten stretches of a millisecond, `on_air` hold QPSK at 18 dB."""
    rng = np.random.default_rng(0)
    sent = FieldSet(frame_length=BURST).draw_frames(rng, "QPSK", 60, 100, FIELD_CHANNEL)
    sent *= BURST**0.5 * (np.arange(100) % 10 < on_air)[:, None, None]
    with path.open("wb") as file:
        for _ in range(round(seconds * RATE / (100 * BURST))):
            pairs = 30 * (sent + rng.normal(0, 0.09, sent.shape)) + 127.5
            file.write(pairs.round().clip(0, 255).astype(np.uint8).tobytes())


def measure(command):
    """CPU seconds, megabytes, and what it printed."""
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    printed = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, printed


def main():
    options = parser(__doc__)
    options.add_argument("--seconds", type=float, nargs="+", default=[0.1, 4, 40])
    given = options.parse_args()
    model, capture = exported_model(given.folder), given.folder / "capture.cu8"
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    rows = []
    for name, on_air in (("Always on", 10), ("Bursts, 20% of the time", 2)):
        for seconds in given.seconds:
            write_capture(capture, seconds, on_air)
            cpu, memory, _ = measure(bonsma_command("predict", model, capture, "--json"))
            called = float(measure([sys.executable, "-c", CALL, model, capture])[2])
            rates = [f"{seconds * RATE / spent / 1e6:.1f}" for spent in (cpu, called)]
            rows.append((name, seconds, f"{cpu:.1f}", rates[0], f"{memory:.0f}", rates[1]))
    capture.unlink()
    header = ("Signal", "Seconds", "Command: CPU s", "MS/s", "Peak MB", "API: MS/s")
    print_table(header, rows)


if __name__ == "__main__":
    main()

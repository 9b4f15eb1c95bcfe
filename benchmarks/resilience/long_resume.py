"""How long it takes to resume a run of 10,000 trainings. The results in it are made up."""

import subprocess
import time

from benchmarks.common import bonsma_command, generated, parser
from benchmarks.simulation import simulate
from bonsma_hpc.master.preflight import Request


def main() -> None:
    folder = parser(__doc__).parse_args().folder
    run, data = folder / "long", generated(folder, per_cell=10)
    endless = {"generations": 305, "convergence_generations": 1000}
    status, _ = simulate(Request(run, data, {"search": endless, "final": {"steps": 0}}), 8)
    began = time.monotonic()
    line = bonsma_command("search", run, "--data", data)
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as job:
        next(line for line in job.stdout if b"The search ended" in line)
        print(f"Replayed: {time.monotonic() - began:.1f} s")
        job.communicate()
    print(f"With the report: {time.monotonic() - began:.1f} s")
    for arguments in (["status", run], ["--help"]):
        began = time.monotonic()
        subprocess.run(bonsma_command(*arguments), check=True, capture_output=True)
        print(f"{arguments[0]}: {time.monotonic() - began:.1f} s")
    print(f"The run has {status.trainings} trainings")


if __name__ == "__main__":
    main()

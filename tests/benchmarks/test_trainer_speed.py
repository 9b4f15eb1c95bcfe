import subprocess
import sys

import pytest

from benchmarks.speed.timing import Timing, from_marks, timed
from benchmarks.speed.trainer_speed import Comparison, summary
from bonsma_hpc.networks.layers import Conv, GlobalPool
from bonsma_hpc.networks.network import NetworkBuilder
from bonsma_hpc.trials.trial import Recipe, Trial


def recipe(steps, validate_every=0):
    return Recipe(seed=0, steps=steps, batch_size=8, learning_rate=1, validate_every=validate_every)


def test_a_training_validates_in_the_way_that_is_cheaper_for_it():
    timing = Timing(setup=10, step=0.01, validations=[(0, 3), (9, 1)])
    assert timing.seconds(recipe(1000)) == 10 + 10 + 3
    assert timing.seconds(recipe(1000, validate_every=130)) == 10 + 10 + 9 + 8


def test_marks_give_back_the_costs_that_made_them():
    # A set-up of 5, steps of 0.5, and validations of 2, of which the first costs 3 more.
    marks = {1: 5.5, 6: 8, 10: 15, 15: 17.5, 20: 22, 23: 25.5}
    timing = from_marks(marks, validate_every=10)
    assert timing == Timing(5, 0.5, [(3, 2)])
    assert timing.seconds(recipe(23, validate_every=10)) == marks[23]


def test_each_network_meets_the_better_of_eager_and_compiled():
    def comparison(filters, **seconds):
        builder = NetworkBuilder(128)
        builder.add(Conv(filters, 3, "relu"))
        builder.add(GlobalPool("average"))
        timings = {name: Timing(total - 1, 0.01, [(0, 0)]) for name, total in seconds.items()}
        return Comparison(Trial(builder.finish(11), recipe(100)), timings)

    small = comparison(4, ours=2, eager=6, compiled=20)
    large = comparison(200, ours=10, eager=30, compiled=9)
    row = summary([small, large])
    assert (row["Speed-up"], row["Lowest"], row["Compiled"]) == ("1.25", "0.90", "1 of 2")
    assert row["Under 2,000 parameters"] == "3.00"


def test_the_clock_counts_a_compilers_process():
    busy = "import time\nwhile time.process_time() < 0.1: pass"
    assert timed(subprocess.run, [sys.executable, "-c", busy]) >= 0.09


@pytest.mark.slow
def test_the_benchmark_runs_and_resumes(tmp_path):
    pytest.importorskip("torch")
    options = tmp_path, "--networks", "1", "--lengths", "128", "--per-cell", "20"
    command = sys.executable, "-m", "benchmarks.speed.trainer_speed", *options
    first, again = (subprocess.check_output(command, text=True).splitlines() for _ in range(2))
    assert [line.split(" | ")[1] for line in first[2:5]] == ["short", "full", "final"]
    assert first[:-1] == again[:-1]

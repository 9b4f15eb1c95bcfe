"""The advice of `doctor --speed`, and the choice of a precision, on given timings."""

import pytest

from benchmarks.simulation import SimulatedPool
from bonsma_hpc.cluster.pool import PoolSetup
from bonsma_hpc.master.options import SearchOptions, flags_of
from bonsma_hpc.planning.speed import Speed, advise
from bonsma_hpc.planning.timing import faster_precision, timing_scheduler
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.trials.recipes import Recipes
from bonsma_hpc.trials.search_spec import SearchSpec
from bonsma_hpc.trials.trial import Result


def gpu(each, step_ms, setup=1.0, compiled=False, precision="float32"):
    return Speed("card", 2, 2 * each, precision, compiled, setup, step_ms / 1000)


def cpu(step_ms, precision="float32"):
    return Speed("core", 0, 1, precision, False, 1.0, step_ms / 1000).on_cores(8)


FAILED = Speed("card", 2, 2, "float32", True)


def test_trainings_an_hour():
    assert gpu(3, 5, setup=2).per_hour(1600) == pytest.approx(6 * 3600 / 10)
    assert cpu(5).per_hour(1600) == pytest.approx(8 * 3600 / 9)
    assert FAILED.per_hour(1600) == 0


@pytest.mark.parametrize(
    ("speeds", "flags", "reason"),
    [
        ([gpu(1, 2), gpu(4, 3), cpu(10)], "--trainers-per-gpu 4", "2.93 times as fast"),
        ([gpu(1, 2), gpu(4, 9.5), cpu(20)], "--trainers-per-gpu 1", "times as fast"),
        ([gpu(1, 4), gpu(1, 1, 5, True)], "--trainers-per-gpu 1 --compile-from 1600", ""),
        ([gpu(1, 4), gpu(1, 1, 30, True)], "--trainers-per-gpu 1 --compile-from 11100", ""),
        ([gpu(1, 4), gpu(1, 1, 90, True)], "--trainers-per-gpu 1", "does not pay"),
        ([gpu(1, 4), gpu(1, 5, 1, True)], "--trainers-per-gpu 1", "does not pay"),
        ([gpu(1, 4), FAILED], "--trainers-per-gpu 1", "Compiling failed"),
        ([gpu(1, 4), gpu(1, 2, precision="bfloat16")], "--trainers-per-gpu 1", "needs no flag"),
        ([gpu(1, 4), gpu(4, 9.5), cpu(10)], "--device cpu", "CPUs would do as well"),
        ([FAILED, cpu(10)], "--device cpu", "CPUs would do as well"),
        ([cpu(10), cpu(9.5, "bfloat16")], "", ""),
        ([cpu(10), cpu(5, "bfloat16")], "--precision bfloat16", ""),
    ],
)
def test_the_advice(speeds, flags, reason):
    advice = advise(speeds, 1600, 18_000)
    assert " ".join(advice.flags) == flags and reason in " ".join(advice.reasons)
    assert {flag[2:].replace("-", "_") for flag in advice.flags[::2]} <= {*flags_of(SearchOptions)}


@pytest.mark.parametrize(
    ("on_gpu", "has_it", "gain", "chosen", "timings"),
    [
        (True, True, 1.3, "bfloat16", 6),
        (True, True, 1.05, "float32", 6),
        (True, True, 0.7, "float32", 6),
        (True, False, 2, "float32", 0),
        (False, True, 2, "float32", 0),
    ],
)
def test_bfloat16_is_taken_only_on_gpus_where_it_times_faster(
    on_gpu, has_it, gain, chosen, timings
):
    def outcome(trial):
        timed.append(trial)
        return Result(step_seconds=0.01 / (gain if trial.recipe.precision == "bfloat16" else 1))

    timed, scheduler = [], timing_scheduler(SimulatedPool(1, outcome))
    (ready,) = scheduler.start_trainers(PoolSetup(), lambda: None).values()
    ready.on_gpu, ready.bfloat16 = on_gpu, has_it
    spec = SearchSpec(Recipes(resolve({}), 128, 1000, (), "float32"), 11)
    assert faster_precision(scheduler, spec, lambda: None) == chosen
    assert len(timed) == timings

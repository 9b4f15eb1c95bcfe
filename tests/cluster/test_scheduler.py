"""The scheduler's decisions, with scripted trainers. tests/faults has the real processes."""

import random
from types import SimpleNamespace

import pytest

from bonsma_hpc.cluster.placement import Slot, share_gpus
from bonsma_hpc.cluster.pool import PoolSetup
from bonsma_hpc.cluster.scheduler import Scheduler
from bonsma_hpc.errors import CommandError, Stopped
from bonsma_hpc.networks.layers import Conv, GlobalPool, Lstm
from bonsma_hpc.networks.network import NetworkBuilder
from bonsma_hpc.trials.messages import Dismiss, Done, Fault, Progress, Ready, Restart, Train
from bonsma_hpc.trials.trial import Recipe, Result, Trial

READY = Ready(hardware="", backend="", bfloat16=False)
DONE = Done(result=Result(validation_accuracy=0.5))
CRASH = Fault(cause="crash", detail="boom")


def trial(size, *layers):
    builder = NetworkBuilder(8)
    builder.add(Conv(size, 1, "relu"))
    for layer in layers:
        builder.add(layer)
    builder.add(GlobalPool("average"))
    return Trial(builder.finish(2), Recipe(seed=0, steps=size, batch_size=1, learning_rate=1))


class Scripted:
    """Pool and listener. `outcome` gives the reports of a training, one for each poll."""

    def __init__(self, gpus, outcome, start=lambda slot: READY, per_node=99):
        slots = [
            Slot(at + 1, f"n{1 + at // per_node}", g, g is not None) for at, g in enumerate(gpus)
        ]
        self.slots = share_gpus(slots, 1)
        self.shares = {slot: slot.memory_share for slot in self.slots}
        self._outcome, self._start = outcome, start
        self._pending = {slot: [start(slot)] for slot in self.slots}
        self.running, self.attempts, self.finished = {}, [], []

    def send(self, slot, order):
        if isinstance(order, Restart):
            self.running.pop(slot, None)
            self._pending[slot] = [self._start(slot)]
            self.shares[slot] = order.memory_share
        elif isinstance(order, Dismiss):
            self.running.pop(slot, None)
            self._pending[slot] = []
            del self.shares[slot]
        elif isinstance(order, Train):
            size = order.trial.network.nodes[0].layer.filters
            company = [other for other in self.running if other.device == slot.device]
            attempt = SimpleNamespace(worker=slot.worker, size=size, alone=not company)
            attempt.share, attempt.compiled, attempt.gpu = (
                self.shares[slot],
                order.compiled,
                slot.gpu,
            )
            for other in company:
                self.running[other].alone = False
            self.attempts.append(attempt)
            self.running[slot] = attempt
            self._pending[slot] = self._outcome(attempt)

    def receive(self):
        reports = [(slot, next(iter(left), None)) for slot, left in self._pending.items()]
        self._pending = {
            slot: left[1:] if isinstance(left, list) else left
            for slot, left in self._pending.items()
        }
        for slot, report in reports:
            if isinstance(report, Done | Fault):
                self.running.pop(slot, None)
        return [(slot, report) for slot, report in reports if report]

    def on_result(self, trial, result, slot):
        self.finished.append((trial.network.nodes[0].layer.filters, slot.worker))

    def start(self, setup, tick):
        pass

    def run(self, sizes, compile_from=None):
        self.scheduler = Scheduler(self, self.on_result, on_fault=lambda *_: None)
        self.scheduler.start_trainers(PoolSetup(compile_from=compile_from), lambda: None)
        self.scheduler.submit([trial(size) for size in sizes], lambda t: t.network.parameters)
        for _ in range(1000):
            self.scheduler.advance()
        assert sorted(size for size, _ in self.finished) == sorted(sizes)
        return self


def slowly(last):
    return [Progress(step=0)] * 5 + [last]


def test_the_longest_go_first():
    pool = Scripted([None], lambda attempt: [DONE]).run([1, 3, 2])
    assert [attempt.size for attempt in pool.attempts] == [3, 2, 1]


def test_broken_gpus_are_dropped_and_no_network_is_blamed():
    pool = Scripted("0123", lambda attempt: slowly(DONE) if attempt.worker == 4 else [CRASH])
    pool.run(range(1, 9))
    assert {worker for _, worker in pool.finished} == {4}
    assert pool.scheduler.workers == 1


def test_a_node_that_falls_sick_does_not_end_the_job():
    def outcome(attempt):
        return [CRASH] if attempt.worker <= 4 and len(pool.attempts) > 8 else slowly(DONE)

    pool = Scripted("01230123", outcome, per_node=4)
    assert pool.run(range(1, 41)).scheduler.workers == 4


MEMORY = Fault(cause="memory", detail="")


def test_work_is_spread_over_the_gpus_before_any_is_shared():
    pool = Scripted("000111", lambda attempt: slowly(DONE)).run([1, 2, 3, 4])
    assert [attempt.gpu for attempt in pool.attempts] == ["0", "1", "0", "1"]


@pytest.mark.parametrize(("needed", "each"), [(1 / 8, 8), (1 / 4, 4), (0.4, 2), (1, 1)])
def test_gpus_keep_as_many_trainers_as_the_networks_leave_room_for(needed, each):
    pool = Scripted("01" * 8, lambda a: slowly(DONE if a.share >= needed else MEMORY))
    assert pool.run(range(1, 61)).scheduler.workers == len(pool.shares) == 2 * each
    assert set(pool.shares.values()) == {1 / each}


def test_when_the_jobs_memory_runs_out_other_gpus_give_up_trainers_too():
    def outcome(attempt):
        return slowly(MEMORY if attempt.size == 30 and len(pool.shares) > 2 else DONE)

    pool = Scripted("01" * 8, outcome)
    assert pool.run(range(1, 31)).scheduler.workers == 2


def test_a_gpu_that_admits_one_process_gets_one_trainer():
    pool = Scripted("0000", lambda _: [DONE], lambda slot: READY if slot.worker == 3 else CRASH)
    assert pool.run([1, 2]).finished == [(2, 3), (1, 3)]
    assert list(pool.shares.values()) == [1]


@pytest.mark.parametrize("seed", range(40))
def test_any_needs_for_memory_are_met_without_overbooking_a_gpu(seed):
    rng = random.Random(seed)
    needs = {size: rng.choice([0, 0, 0, 0, 0.2, 0.5, 1]) for size in range(1, 25)}

    def outcome(attempt):
        at_work = [other.share for other in pool.running.values() if other.gpu == attempt.gpu]
        assert sum(at_work) <= 1 + 1e-9
        last = DONE if attempt.share >= needs[attempt.size] else MEMORY
        return [Progress(step=0)] * rng.randrange(6) + [last]

    pool = Scripted("012"[: rng.randint(1, 3)] * rng.randint(1, 8), outcome)
    pool.run(needs)


def test_only_long_trainings_on_gpus_are_compiled():
    for gpus, compile_from, expected in (("0", 3, [4, 3]), ("0", None, []), ([None], 1, [])):
        pool = Scripted(gpus, lambda _: [DONE]).run([1, 2, 3, 4], compile_from)
        assert [attempt.size for attempt in pool.attempts if attempt.compiled] == expected
    assert pool.scheduler.would_compile(trial(9))
    assert not pool.scheduler.would_compile(trial(9, Lstm(4, last_step_only=False)))


@pytest.mark.parametrize("fault", [CRASH, MEMORY, Fault(cause="hang", detail="")])
def test_compiling_that_keeps_failing_is_given_up_and_costs_no_training(fault):
    pool = Scripted("0", lambda a: [fault if a.compiled else DONE]).run(range(1, 10), 1)
    assert sum(attempt.compiled for attempt in pool.attempts) == 3


def test_a_network_that_diverges_when_compiled_is_judged_without():
    diverged = Done(result=Result(diverged="NaN"))
    pool = Scripted("0", lambda a: [diverged if a.compiled else DONE]).run([1], 1)
    assert [attempt.compiled for attempt in pool.attempts] == [True, False]


def test_a_timing_is_no_result_and_may_fail():
    pool = Scripted("0", lambda a: [CRASH if a.compiled else DONE]).run([])
    orders = [(trial(1), True), (trial(2), False)]
    timed = pool.scheduler.time(orders, lambda: None, may_fail=True)
    assert timed == [(trial(2), DONE.result)] and not pool.finished


@pytest.mark.parametrize("error", ["UNSUPPORTED_PTX_VERSION", "INVALID_HANDLE"])
def test_a_driver_that_is_too_old_is_named(error):
    old = Fault(cause="crash", detail=f"CUDA_ERROR_{error}", driver="535.161.08")
    with pytest.raises(
        CommandError, match=r"driver 555 or newer, and the node has 535\.161"
    ) as end:
        Scripted("000", lambda _: [DONE], lambda slot: old).run([1])
    assert "GPU image" not in str(end.value)
    old.driver = "570.86.15"
    with pytest.raises(CommandError, match="GPU image"):
        Scripted("0", lambda _: [DONE], lambda slot: old).run([1])


def test_a_training_that_runs_out_of_memory_is_retried_alone():
    def outcome(attempt):
        yield from [Progress(step=0)] * 3
        too_big = attempt.size == 9 and not attempt.alone
        yield Fault(cause="memory", detail="") if too_big else DONE

    pool = Scripted("000", outcome).run(range(1, 10))
    assert [(a.alone, a.share) for a in pool.attempts if a.size == 9] == [(False, 1 / 3), (True, 1)]
    assert {attempt.share for attempt in pool.attempts if attempt.size != 9} == {1 / 3, 1 / 2}


@pytest.mark.parametrize("workers", [1, 2, 16])
def test_a_training_that_works_nowhere_stops_the_job_with_a_remedy(workers):
    memory = Fault(cause="memory", detail="no room")
    pool = Scripted(
        [str(gpu) for gpu in range(workers)], lambda a: slowly(memory if a.size == 400 else DONE)
    )
    with pytest.raises(CommandError, match=r"(?s)could not be trained.*no room.*--mem"):
        pool.run(range(1, 401))
    assert 3 <= sum(attempt.size == 400 for attempt in pool.attempts) <= 5


def test_faults_are_forgiven_while_checkpoints_advance():
    def outcome(attempt):
        return [Progress(step=1, saved=True), CRASH if len(pool.attempts) < 10 else DONE]

    pool = Scripted([None], outcome)
    assert len(pool.run([1]).attempts) == 10


def test_a_gpu_that_fails_its_first_test_step_stops_the_job():
    pool = Scripted("01", lambda _: [DONE], lambda slot: CRASH if slot.gpu == "1" else READY)
    with pytest.raises(CommandError, match="test step failed on GPU 1 of n1: boom"):
        pool.run([1])
    assert not pool.attempts


def test_the_work_of_a_lost_rank_goes_elsewhere_until_none_is_left():
    lost = Fault(cause="lost", detail="")
    pool = Scripted("01", lambda attempt: [lost] if attempt.worker == 1 else slowly(DONE))
    assert pool.run([1, 2]).finished == [(1, 2), (2, 2)]
    with pytest.raises(Stopped, match="Every worker was lost"):
        Scripted("01", lambda attempt: [lost]).run([1, 2])

"""The scheduler's decisions, with scripted trainers. tests/faults has the real processes."""

from types import SimpleNamespace

import pytest

from bonsma_hpc.cluster.placement import Slot, share_gpus
from bonsma_hpc.cluster.pool import PoolSetup
from bonsma_hpc.cluster.scheduler import Scheduler
from bonsma_hpc.errors import CommandError, Stopped
from bonsma_hpc.networks.layers import Conv, GlobalPool
from bonsma_hpc.networks.network import NetworkBuilder
from bonsma_hpc.trials.messages import Done, Fault, Progress, Ready, Restart, Train
from bonsma_hpc.trials.trial import Recipe, Result, Trial

READY = Ready(hardware="", backend="", bfloat16=False)
DONE = Done(result=Result(validation_accuracy=0.5))
CRASH = Fault(cause="crash", detail="boom")


def trial(size):
    builder = NetworkBuilder(8)
    builder.add(Conv(size, 1, "relu"))
    builder.add(GlobalPool("average"))
    return Trial(builder.finish(2), Recipe(seed=0, steps=1, batch_size=1, learning_rate=1))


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
            self.shares[slot] = 1 if order.whole_device else slot.memory_share
        elif isinstance(order, Train):
            size = order.trial.network.nodes[0].layer.filters
            company = [other for other in self.running if other.device == slot.device]
            attempt = SimpleNamespace(worker=slot.worker, size=size, alone=not company)
            attempt.share = self.shares[slot]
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

    def run(self, sizes):
        self.scheduler = Scheduler(self, self.on_result, on_fault=lambda *_: None)
        self.scheduler.start_trainers(PoolSetup(), lambda: None)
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


def test_running_out_of_a_shared_gpus_memory_retires_no_trainer():
    memory = Fault(cause="memory", detail="")
    pool = Scripted("0011", lambda attempt: slowly(DONE if attempt.share == 1 else memory))
    assert pool.run(range(1, 21)).scheduler.workers == 4


def test_a_training_that_runs_out_of_memory_is_retried_alone():
    def outcome(attempt):
        yield from [Progress(step=0)] * 3
        too_big = attempt.size == 9 and not attempt.alone
        yield Fault(cause="memory", detail="") if too_big else DONE

    pool = Scripted("000", outcome).run(range(1, 10))
    assert [(a.alone, a.share) for a in pool.attempts if a.size == 9] == [(False, 1 / 3), (True, 1)]
    assert {attempt.share for attempt in pool.attempts if attempt.size != 9} == {1 / 3}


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

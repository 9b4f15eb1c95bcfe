"""An algorithm that asks ahead, through the real master on a simulated clock."""

import time
from collections import deque
from itertools import count

import numpy as np
import pytest
from helpers import journal

from benchmarks.simulation import made_up_pool
from bonsma_hpc.algorithms.interruption import allow_interruption
from bonsma_hpc.algorithms.protocol import Evaluate, Generation
from bonsma_hpc.algorithms.size_limit import SizeLimit
from bonsma_hpc.algorithms.termination import LAST_GENERATION
from bonsma_hpc.api.plugins import register
from bonsma_hpc.errors import BadInput, Stopped
from bonsma_hpc.master.master import run_job
from bonsma_hpc.master.preflight import Request, check_request
from bonsma_hpc.master.stopping import StopConditions
from bonsma_hpc.planning.cost_model import CostModel
from bonsma_hpc.planning.rehearsal import duration, plans_of
from bonsma_hpc.runs.history import CUT_SHORT
from bonsma_hpc.trials.search_loop import SPENT

LAG = 2


def climber(announces=True, gives_up=None, pondering=lambda: None):
    """Breeds each batch from the best of those up to `LAG` batches before it."""

    def climb(space, settings, seed):
        limit, rng = SizeLimit(space, settings), np.random.default_rng(seed)
        genomes, scores = {}, []

        def bred():
            best = scores and max(scores, key=lambda scored: scored.accuracy).network
            new = [
                limit.mutate(genomes[best], rng) if best and at % 2 else limit.draw(rng)
                for at in range(settings.population)
            ]
            genomes.update({space.network(genome): genome for genome in new})
            return Evaluate([space.network(genome) for genome in new])

        pending = deque(bred() for _ in range(LAG))
        for generation in range(settings.generations + 1):
            pending.append(bred())
            first = pending.popleft()
            ahead = list(pending)[: (settings.generations - generation) * announces]
            scores += yield Evaluate(first.networks, ahead=ahead)
            yield Generation(generation, scores[-settings.population :])
            pondering()
            if generation == gives_up:
                return "it gave up"
        yield Evaluate([], short=[scores[-1].network])
        return LAST_GENERATION

    return climb


@pytest.fixture
def job(tmp_path, tones):
    def job(name, algorithm=None, hours=None, **search):
        plugins = {}
        choices = {
            "algorithm": register("algorithm", algorithm or climber(), plugins),
            "search": {"population": 6, "generations": 7} | search,
            "training": {"steps": 1000},
            "final": {"steps": 1000, "networks": 3},
        }
        request = Request(tmp_path / name, tones, choices, plugins=plugins)
        request.options["max_gpu_hours"] = hours
        return check_request(request)

    return job


def run(job, workers, should_stop=None):
    pool = made_up_pool(job.layout.root, workers)
    return run_job(job, pool, StopConditions(should_stop=should_stop), lambda _: None), pool


def answer(status):
    return status.front, status.population, status.trainings, status.reason


def trained(job):
    return sorted(entry["key"] for entry in journal(job.layout.root, "result"))


def test_it_fills_the_workers_and_changes_nothing_else(job):
    expected, waiting = run(plain := job("plain", climber(announces=False)), 8)
    for workers in (1, 2, 16, 8):
        status, pool = run(ahead := job(f"on-{workers}"), workers)
        assert answer(status) == answer(expected) and trained(ahead) == trained(plain)
    assert pool.now < 0.7 * waiting.now


def test_stops_on_any_number_of_workers_change_nothing(job):
    expected, _ = run(whole := job("whole"), 3)
    for stops in count():
        ticks = count()
        try:
            status, _ = run(job("cut"), (1, 16, 4)[stops % 3], lambda t=ticks: next(t) > 25)
            break
        except Stopped:
            pass
    assert stops >= 2 and answer(status) == answer(expected)
    assert trained(job("cut")) == trained(whole)


def test_a_kill_after_any_line_of_the_journal_changes_nothing(job):
    expected, _ = run(whole := job("run", generations=4), 16)
    keys, lines = trained(whole), whole.layout.journal.read_bytes().splitlines(keepends=True)
    for kept in range(2, len(lines), 5):
        whole.layout.journal.write_bytes(b"".join(lines[:kept]))
        assert answer(run(job("run", generations=4), 2)[0]) == answer(expected)
        assert trained(whole) == keys


def test_the_limit_on_generations_may_change(job, tmp_path):
    fresh = {limit: answer(run(job(f"to-{limit}", generations=limit), 2)[0]) for limit in (1, 4)}
    for limit in (1, 4, 1, 4):
        status, _ = run(job("run", generations=limit), 8)
        assert [m.id for m in status.front] == [m.id for m in fresh[limit][0]]
        assert answer(status)[1:] == fresh[limit][1:]
    assert not journal(tmp_path / "run", "inheritance")


def test_nothing_beyond_the_work_allowed_is_begun(job):
    limit = 0.5 * plans_of(job("none").searches()[0], lambda: None)[0].work
    expected, _ = run(plain := job("plain", climber(announces=False), max_work=limit), 16)
    status, _ = run(ahead := job("ahead", max_work=limit), 16)
    assert status.reason == SPENT and answer(status) == answer(expected)
    assert trained(ahead) == trained(plain)


def test_what_a_search_ends_without_is_withdrawn_and_counts_for_nothing(job):
    expected, _ = run(plain := job("plain", climber(announces=False, gives_up=2)), 1)
    one, _ = run(alone := job("one", climber(gives_up=2)), 1)
    many, _ = run(crowd := job("many", climber(gives_up=2)), 3)
    assert answer(one) == answer(many) == answer(expected)
    assert len(trained(alone)) <= len(trained(plain)) + 3 and trained(crowd) != trained(plain)


def test_a_cap_on_hours_still_leaves_enough_for_the_finals(job, monkeypatch):
    _, whole = run(job("whole"), 4)
    hours = 0.6 * 4 * whole.now / 3600
    pool = made_up_pool((capped := job("capped", hours=hours)).layout.root, 4)
    monkeypatch.setattr(StopConditions, "elapsed", property(lambda _: pool.now))
    status = run_job(capped, pool, StopConditions(), lambda _: None)
    assert status.reason == CUT_SHORT and status.front[0].model and status.gpu_hours <= hours


def test_workers_are_fed_while_the_master_breeds(job, tmp_path):
    gained = []

    def pondering():
        if (tmp_path / "run" / "journal.jsonl").exists():
            before = len(journal(tmp_path / "run", "result"))
            for _ in range(3):
                time.sleep(0.11)
                allow_interruption()
            gained.append(len(journal(tmp_path / "run", "result")) - before)

    run(job("run", climber(pondering=pondering), generations=1), 2)
    assert gained[0] >= 3


@pytest.mark.parametrize("announces", [False, True])
def test_the_forecast_agrees_with_the_scheduler(job, announces):
    planned = job("run", climber(announces), generations=15)
    stages = plans_of(planned.searches()[0], lambda: None)
    assert duration([stages], 1, 8, CostModel()) == pytest.approx(run(planned, 8)[1].now, rel=0.15)


@pytest.mark.parametrize(
    ("ahead", "complaint"),
    [(Evaluate([]), "a list of Evaluate"), ([Evaluate(["cnn"])], "must give a Network")],
)
def test_a_plug_in_s_mistakes_ahead_are_named(job, ahead, complaint):
    def careless(space, settings, seed):
        yield Evaluate([], ahead=ahead)

    with pytest.raises(BadInput, match=complaint):
        job("run", careless)

"""Progress within a training, from a trainer's reports to what people read."""

import heapq

import numpy as np
import pytest

from benchmarks.simulation import made_up_pool
from bonsma_hpc.cli.display import print_status, progress_bar
from bonsma_hpc.errors import Stopped
from bonsma_hpc.master.master import run_job
from bonsma_hpc.master.preflight import Request, check_request
from bonsma_hpc.master.stopping import StopConditions
from bonsma_hpc.runs.status import read_status
from bonsma_hpc.trials.messages import Progress, Train

CHOICES = {"search": {"population": 4, "generations": 1}, "final": {"steps": 4000, "networks": 2}}


@pytest.fixture
def run(tmp_path, tones, monkeypatch):
    """On one worker, which reports each training's first quarter. Gives every status."""
    monkeypatch.setattr("bonsma_hpc.master.master._STATUS_SECONDS", -1)

    def run(should_stop=lambda shown: False):
        pool, shown = made_up_pool(tmp_path, 1), []
        send = pool.send

        def reporting(slot, order):
            send(slot, order)
            if isinstance(order, Train):
                quarter = Progress(step=order.trial.recipe.steps // 4)
                heapq.heappush(pool.due, (pool.now, slot.worker, quarter))

        pool.send = reporting
        stop = StopConditions(should_stop=lambda: should_stop(shown))
        run_job(check_request(Request(tmp_path, tones, CHOICES)), pool, stop, shown.append)
        return shown

    return run


def test_steps_are_counted_within_trainings(run, tmp_path, capsys, monkeypatch):
    shown = run()
    finals = [status for status in shown if status.final_steps]
    assert {status.final_steps for status in finals} == {8000}
    assert [status.final_steps_done for status in finals] == [0, 1000, 4000, 5000, 8000][
        -len(finals) :
    ]
    waits = [status.seconds_left for status in finals]
    assert waits == sorted(set(waits), reverse=True) and not shown[-1].under_way
    last = finals[-2]
    print_status(last, tmp_path)
    text = capsys.readouterr().out
    assert "final training at 62%" in text and "final): step 1,000 of 4,000" in text

    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    searching = next(s for s in shown if s.under_way and s.phase == "search")
    step = f"step {searching.under_way[0].steps_done:,} of"
    for status, words in ((last, "final training at 62%"), (searching, step)):
        with progress_bar() as show:
            show(status)
        assert words in capsys.readouterr().err


def test_a_stopped_run_counts_what_its_checkpoints_hold(run, tmp_path, monkeypatch):
    def pause(scheduler):
        np.savez(tmp_path / "checkpoints" / f"{next(iter(scheduler.steps_taken))}.npz", step=1234)

    monkeypatch.setattr("bonsma_hpc.cluster.scheduler.Scheduler.pause", pause)
    with pytest.raises(Stopped):
        run(lambda shown: shown and shown[-1].final_steps)
    status = read_status(tmp_path)
    assert (status.final_steps_done, status.under_way) == (1234, [])

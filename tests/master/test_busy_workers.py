"""The benchmark of busy workers, on a run whose times are known."""

import pytest

from benchmarks.simulation import simulate
from benchmarks.speed import busy_workers
from benchmarks.speed.busy_workers import Pauses, pauses_of, replay
from bonsma_hpc.master.preflight import Request
from bonsma_hpc.runs.reader import StoredRun


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, tones):
    search = {"population": 4, "generations": 2, "screening": 1}
    root = tmp_path_factory.mktemp("busy")
    _, pool = simulate(Request(root, tones, {"search": search, "final": {"steps": 4000}}), 4)
    return StoredRun(root), pool


def test_a_replay_takes_as_long_as_the_run(recorded):
    run, pool = recorded
    share = replay(run, 4)
    assert share.seconds == pytest.approx(pool.now, rel=0.1)
    assert share.busy == pytest.approx(pool.busy_seconds / (4 * share.seconds))


def test_pauses_are_read_from_the_journal_and_counted(recorded, monkeypatch):
    run, pool = recorded
    trials, now = [], 0
    for at, trial in enumerate(run.trials):
        now += trial.seconds + (0.5 if at % 5 else 7)
        facts = {"time": now, "worker": 0, "trainer_bytes": 400 + 70 * (at % 5)}
        trials.append(trial.model_copy(update=facts))
    assert pauses_of(trials) == pytest.approx((0.5, 7, 5))

    monkeypatch.setattr(busy_workers, "pauses_of", lambda *_: Pauses(0.5, 7, 5))
    paused = 0.5 * len(trials) + 7 * ((len(trials) - 1) // 5)
    assert replay(run, 1).seconds == pytest.approx(pool.busy_seconds + paused, abs=3)


def test_a_run_that_lacks_a_training_is_refused(recorded, monkeypatch):
    run, _ = recorded
    monkeypatch.setattr(run, "trials", run.trials[:-1])
    with pytest.raises(SystemExit, match="other trainings"):
        replay(run, 4)

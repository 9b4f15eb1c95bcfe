from types import SimpleNamespace

from bonsma_hpc.master.evaluator import Batch, Evaluator


def test_a_replay_beats_the_heartbeat_without_counting_as_work(tmp_path, monkeypatch):
    monkeypatch.setenv("BONSMA_JOB_DIR", str(tmp_path))
    beating, ticks = [], []

    def replayed():
        for _ in range(2):
            beating.append((tmp_path / "heartbeat").exists())
            yield Batch([])

    pool = SimpleNamespace(slots=["one"])
    Evaluator(pool, None, SimpleNamespace(results={})).work([replayed()], lambda: ticks.append(1))
    assert beating == [False, True] and not ticks

from benchmarks.simulation import simulate
from bonsma_hpc.master.preflight import Request


def test_a_replay_beats_the_heartbeat_without_counting_as_work(tmp_path, tones, monkeypatch):
    request = Request(tmp_path / "run", tones, {"search": {"population": 2, "generations": 1}})
    simulate(request, 1)
    journal = (request.run / "journal.jsonl").read_bytes()
    monkeypatch.setenv("BONSMA_JOB_DIR", str(tmp_path))
    monkeypatch.setattr("bonsma_hpc.master.stopping.StopConditions.tick", lambda self: None)
    simulate(request, 1)
    assert (tmp_path / "heartbeat").exists()
    assert (request.run / "journal.jsonl").read_bytes() == journal

import signal

import pytest
from helpers import Job, command, wait_until

from bonsma_hpc.api.doctor import examine
from bonsma_hpc.errors import BadInput
from bonsma_hpc.master.stopping import StopConditions


@pytest.mark.slow
def test_a_stopped_doctor_keeps_nothing_and_says_so(tmp_path):
    (folder := tmp_path / "runs").mkdir()
    with Job(command("doctor", folder, "--workers", 1), tmp_path / "log") as job:
        wait_until(job.trainers)
        job.process.send_signal(signal.SIGTERM)
        assert job.wait() == 75
    assert "Stopped by SIGTERM. Nothing is kept" in job.output
    assert not any(folder.iterdir())


def test_the_doctor_refuses_more_trainers_than_a_search_would_start(tmp_path, monkeypatch):
    monkeypatch.setattr("bonsma_hpc.planning.memory_limits._TRAINER_BYTES", 10**15)
    with pytest.raises(BadInput, match="Lower --workers"):
        next(examine(tmp_path, {"workers": 2}, False, StopConditions()))

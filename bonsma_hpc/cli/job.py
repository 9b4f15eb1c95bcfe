"""What `search`, `train` and `compare` share: one job on a run folder."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from bonsma_hpc.cli.options import parse_duration
from bonsma_hpc.errors import BadInput

if TYPE_CHECKING:
    from bonsma_hpc.cluster.launch import Hiring
    from bonsma_hpc.settings.study import Study

Choose = Callable[[], tuple[dict[str, Any], "Study | None"]]
"""Reads the user's settings. Only the master calls it, so a mistake is reported once."""


@dataclass(frozen=True, kw_only=True)
class Job:
    run: Path
    data: Path
    test_data: Path | None
    workers: int | None
    device: Literal["auto", "gpu", "cpu"]
    trainers_per_gpu: int = 1
    time_limit: str | None
    max_gpu_hours: float | None
    checkpoint_steps: int
    hang_time: str
    dry_run: bool

    def launch(self, choose: Choose) -> None:
        from bonsma_hpc.cluster.launch import launch

        launch(lambda hiring: self._lead(hiring, choose), self.device, self.workers)

    def _lead(self, hiring: "Hiring", choose: Choose) -> None:
        from bonsma_hpc.cli import display
        from bonsma_hpc.master.master import run_search
        from bonsma_hpc.master.preflight import Request, check_request
        from bonsma_hpc.master.stopping import StopConditions
        from bonsma_hpc.planning.dry_run import estimate
        from bonsma_hpc.planning.forecast import warn_of_idle_workers
        from bonsma_hpc.report.run_report import write_report

        limit, hours = self.time_limit, self.max_gpu_hours
        watch = StopConditions(None if limit is None else parse_duration(limit, "--time-limit"))
        if hours is not None and not 0 < hours < float("inf"):
            raise BadInput(f"--max-gpu-hours must be a positive number, not {hours}.")
        choices, study = choose()
        request = Request(
            self.run,
            self.data,
            choices,
            test_data=self.test_data,
            study=study,
            max_gpu_hours=hours,
            checkpoint_steps=self.checkpoint_steps,
            hang_seconds=parse_duration(self.hang_time, "--hang-time"),
        )
        intake = check_request(request, watch.tick)
        pool = hiring.pool(intake.settings.training.threads, watch.tick, self.trainers_per_gpu)
        warn_of_idle_workers(intake, len(pool.slots))
        if self.dry_run:
            display.print_estimate(estimate(intake, pool, watch.tick))
            return
        with display.progress_bar() as show:
            status = run_search(intake, pool, watch, show)
        if study:
            display.print_study(self.run)
        else:
            display.print_front(status, self.run)
        print(f"The report is {write_report(self.run)}")

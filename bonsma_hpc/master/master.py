"""The master's job: claim the run folder, have its searches run, and keep the status current."""

import os
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace

from bonsma_hpc.cluster.placement import count_devices
from bonsma_hpc.cluster.pool import Pool
from bonsma_hpc.errors import BadInput, CommandError, Stopped, explain
from bonsma_hpc.logs import Log, also_logging_to, keep_lines
from bonsma_hpc.master.evaluator import Evaluator
from bonsma_hpc.master.preflight import Job
from bonsma_hpc.master.progress import status_of, under_way
from bonsma_hpc.master.search_run import SearchRun
from bonsma_hpc.master.stopping import StopConditions
from bonsma_hpc.networks.network import Network
from bonsma_hpc.planning.gpu_budget import GpuBudget
from bonsma_hpc.runs.early_searches import carry_over_early_searches
from bonsma_hpc.runs.events import CapSet, JobEnded, Usage
from bonsma_hpc.runs.lease import Lease
from bonsma_hpc.runs.record import RunRecord, read_record, software_versions, write_record
from bonsma_hpc.runs.run_data import save_split
from bonsma_hpc.runs.status import RunState, Status, read_status
from bonsma_hpc.runs.study_record import write_study
from bonsma_hpc.runs.writer import RunWriter

_STATUS_SECONDS = 2.0
_USAGE_SECONDS = 30.0

log = Log(__name__)


def run_job(job: Job, pool: Pool, stop: StopConditions, show: Callable[[Status], object]) -> Status:
    layout = job.layout
    nearest = next(path for path in (layout.root, *layout.root.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise BadInput(f"Cannot write in {nearest}. Choose a run folder that you can write to.")
    with closing(pool), Lease(layout.lease, stop.tick) as lease:
        if read_record(layout) != job.stored:
            raise BadInput(f"Another job has just changed {layout.root}. Try again.")
        with also_logging_to(layout.logs / "master.log"):
            return Master(job, pool, stop, lease, show).run()


class Master:
    def __init__(
        self,
        job: Job,
        pool: Pool,
        stop: StopConditions,
        lease: Lease,
        show: Callable[[Status], object],
    ) -> None:
        self._job, self._stop, self._show = job, stop, show
        devices, hours = count_devices(pool.slots), job.request.options["max_gpu_hours"]
        self._writer = writer = RunWriter(job.layout, lease.check, lambda: stop.elapsed * devices)
        setup = job.pool_setup(job.layout.root)
        self._evaluator = Evaluator(pool, setup, writer, self._tick, stop.tick)
        keep_lines(job.first_lines)
        if hours and hours != writer.gpu_hours_cap:  # Without `hours`, the run's last cap stands.
            writer.record(CapSet(hours=hours))
        cap, costs = writer.gpu_hours_cap, self._evaluator.costs
        scheduler = self._evaluator.scheduler
        self._budget = GpuBudget(cap, writer, costs, lambda: scheduler.workers or 1, devices)
        self._searches: list[SearchRun] = []
        self._published_at = -_STATUS_SECONDS
        self._charged_at = 0.0
        self._is_working = False

    def run(self) -> Status:
        evaluator, budget = self._evaluator, self._budget
        try:
            specs = self._job.searches(self._settle_record().precision)
            # Cutting some of a study's searches short would be unfair: the cap only stops the job.
            budget = replace(budget, hours=None, workers=lambda: 1) if specs[0].arm else budget
            self._searches = [SearchRun(spec, self._writer, budget) for spec in specs]
            evaluator.run(self._searches)
        except (Exception, KeyboardInterrupt) as error:
            # The first failure is the one to report, even if it also keeps us from tidying up.
            with suppress(OSError, CommandError, ValueError):
                evaluator.scheduler.pause()
            with suppress(OSError, CommandError):
                is_stop = isinstance(error, Stopped | KeyboardInterrupt)
                self._end("stopped" if is_stop else "failed", explain(error))
            raise
        return self._end("finished", None)

    def _settle_record(self) -> RunRecord:
        job, software = self._job, software_versions()
        if stored := job.stored:
            done = len(self._writer.results)
            log.info("Resuming with the run's settings; %d trainings are done", done)
            if stored.software != software:
                log.warning("The run began with %s; later trainings may differ", stored.software)
            if stored.format_version <= 2:
                carry_over_early_searches(self._writer)
            record = stored.model_copy(update={"settings": job.settings})
        else:
            self._evaluator.start_trainers()
            precision = job.precision(self._evaluator.scheduler, self._tick)
            record = RunRecord(
                settings=job.settings,
                data=job.facts,
                origin=job.request.origin,
                precision=precision,
                software=software,
            )
        if job.request.origin:
            job.request.origin.keep_in(job.layout)
        save_split(job.layout, job.data.split)
        for network in job.settings.search.start_from:  # The report's settings name these files.
            if isinstance(network, Network):
                self._writer.write_derived(job.layout.network(network.id), network)
        if job.request.study:
            write_study(job.layout, job.request.study)
        else:  # A study may have been killed here before it had a record.
            job.layout.study.unlink(missing_ok=True)
        write_record(job.layout, record)
        return record

    def _tick(self) -> None:
        self._is_working = True
        self._stop.tick()
        self._budget.enforce()
        now = self._stop.elapsed
        if now - self._charged_at > _USAGE_SECONDS:
            self._charged_at = now
            self._writer.record(Usage())
        if now - self._published_at > _STATUS_SECONDS:
            self._published_at = now
            self._publish("running", None)

    def _end(self, state: RunState, reason: str | None) -> Status:
        if self._is_working:  # Looking at a finished run costs nothing.
            self._writer.record(JobEnded(state=state, reason=reason))
        self._writer.look_at_checkpoints()
        return self._publish(state, reason)

    def _publish(self, state: RunState, reason: str | None) -> Status:
        writer, scheduler = self._writer, self._evaluator.scheduler
        if self._searches:
            status = status_of(self._searches, writer, scheduler)
        else:
            status = read_status(writer.layout.root).model_copy(update={"reason": None})
        status.state, status.reason = state, reason or status.reason
        status.under_way = under_way(writer, scheduler) if state == "running" else []
        status.workers, status.gpu_hours = scheduler.workers, writer.device_seconds / 3600
        status.models, status.faults = writer.models, len(writer.faults)
        status.last_fault = writer.faults[-1].summary if writer.faults else None
        status.mark_dominated(self._job.settings.search.objective)
        writer.write_status(status)
        self._show(status)
        return status

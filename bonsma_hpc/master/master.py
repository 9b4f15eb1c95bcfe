"""The master's job: claim the run folder, drive the programme, and keep the status current."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

from bonsma_hpc.cluster.placement import count_devices
from bonsma_hpc.cluster.pool import Pool
from bonsma_hpc.errors import BadInput, CommandError, Stopped, explain
from bonsma_hpc.logs import also_logging_to
from bonsma_hpc.master.evaluator import Evaluator
from bonsma_hpc.master.preflight import Preflight
from bonsma_hpc.master.programme import Comparison, Programme, Solo
from bonsma_hpc.master.stopping import StopConditions
from bonsma_hpc.planning.gpu_budget import GpuBudget
from bonsma_hpc.runs.inheritance import read_inheritances, record_inheritances
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.lease import Lease
from bonsma_hpc.runs.record import (
    RunRecord,
    read_record,
    software_versions,
    stored_version,
    write_record,
)
from bonsma_hpc.runs.run_data import save_split
from bonsma_hpc.runs.status import State, Status, read_status
from bonsma_hpc.runs.study_record import write_study
from bonsma_hpc.runs.writer import RunWriter

_STATUS_SECONDS = 2.0
_USAGE_SECONDS = 30.0

log = logging.getLogger(__name__)


def run_search(
    intake: Preflight, pool: Pool, watch: StopConditions, show: Callable[[Status], None]
) -> Status:
    with closing(pool), _claim(intake.layout, watch) as lease:
        if read_record(intake.layout) != intake.stored:
            raise BadInput(f"Another job has just changed {intake.layout.root}. Try again.")
        master = Master(intake, pool, watch, lease, show)
        with also_logging_to(intake.layout.logs / "master.log"):
            return master.run()


@contextmanager
def _claim(layout: Layout, watch: StopConditions) -> Iterator[Lease]:
    nearest = next(path for path in (layout.root, *layout.root.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise BadInput(f"Cannot write in {nearest}. Choose a run folder that you can write to.")
    with Lease(layout.lease, watch.tick) as lease:
        yield lease


class Master:
    def __init__(
        self,
        intake: Preflight,
        pool: Pool,
        watch: StopConditions,
        lease: Lease,
        show: Callable[[Status], None],
    ) -> None:
        self._intake = intake
        self._watch = watch
        self._show = show
        devices = count_devices(pool.slots)
        self._ledger = RunWriter(intake.layout, lease.check, lambda: watch.elapsed * devices)
        self._workshop = Evaluator(pool, intake.setup(intake.layout.root), self._ledger)
        self._allowance = GpuBudget(
            intake.request.max_gpu_hours,
            self._ledger,
            self._workshop.costs,
            len(pool.slots),
            devices,
        )
        self._programme: Programme | None = None
        self._published_at = -_STATUS_SECONDS
        self._charged_at = 0.0
        self._is_working = False

    def run(self) -> Status:
        try:
            precision, inherited = self._settle_record().precision, read_inheritances(self._ledger)
            entrants = [
                replace(entrant, inheritance=inherited.get((entrant.arm, entrant.settings.seed)))
                for entrant in self._intake.entrants(precision)
            ]
            means = self._workshop, self._ledger, self._allowance
            is_study = self._intake.request.study
            self._programme = (
                Comparison(entrants, *means) if is_study else Solo(entrants[0], *means)
            )
            self._programme.run(self._tick)
        except Exception as error:
            # The first failure is the one to report, even if it also keeps us from tidying up.
            with suppress(OSError, CommandError):
                self._workshop.scheduler.pause()
            with suppress(OSError, CommandError):
                self._end("stopped" if isinstance(error, Stopped) else "failed", explain(error))
            raise
        return self._end("finished", None)

    def _settle_record(self) -> RunRecord:
        intake, software = self._intake, software_versions()
        if stored := intake.stored:
            log.info(
                "Resuming with the run's settings; %d trainings are done", len(self._ledger.results)
            )
            if stored.software != software:
                log.warning("The run began with %s; later trainings may differ", stored.software)
            if stored_version(intake.layout) == 1:
                record_inheritances(self._ledger, stored)
            record = stored.model_copy(update={"settings": intake.settings})
        else:
            record = RunRecord(
                settings=intake.settings,
                data=intake.facts,
                precision=intake.precision(self._workshop.open(self._tick)),
                software=software,
            )
        save_split(intake.layout, intake.data.split)
        if intake.request.study:
            write_study(intake.layout, intake.request.study)
        else:  # A study may have been killed here before it had a record.
            intake.layout.study.unlink(missing_ok=True)
        write_record(intake.layout, record)
        return record

    def _tick(self) -> None:
        self._is_working = True
        self._watch.tick()
        self._allowance.enforce()
        now = self._watch.elapsed
        if now - self._charged_at > _USAGE_SECONDS:
            self._charged_at = now
            self._ledger.record("usage")
        if now - self._published_at > _STATUS_SECONDS:
            self._published_at = now
            self._publish("running", None)

    def _end(self, state: State, reason: str | None) -> Status:
        if self._is_working:  # Looking at a finished run costs nothing.
            self._ledger.record("end", state=state, reason=reason)
        return self._publish(state, reason)

    def _publish(self, state: State, reason: str | None) -> Status:
        programme = self._programme
        status = programme.status() if programme else read_status(self._intake.layout.root)
        faults = self._ledger.of_type("fault")
        status.state = state
        status.reason = reason or (status.reason if programme else None)
        status.workers = self._workshop.scheduler.workers
        status.gpu_hours = self._ledger.device_seconds / 3600
        status.faults = len(faults)
        status.last_fault = faults[-1]["summary"] if faults else None
        if state == "finished":
            status.seconds_left = 0.0
        self._ledger.write_status(status)
        self._show(status)
        return status

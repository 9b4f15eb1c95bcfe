"""`bonsma doctor`: small jobs, one after another, that try what a search will need."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bonsma_hpc.api.jobs import measure_for_report
from bonsma_hpc.api.results import load_run
from bonsma_hpc.cluster.doctor import Finding, try_trainers
from bonsma_hpc.cluster.launch import as_master, make_pool
from bonsma_hpc.data.generate import generate
from bonsma_hpc.errors import CommandError, Stopped, explain
from bonsma_hpc.master.master import run_job
from bonsma_hpc.master.options import JobOptions, job_options
from bonsma_hpc.master.preflight import Request, check_request
from bonsma_hpc.master.stopping import StopConditions
from bonsma_hpc.planning.memory_limits import require_room_for_trainers
from bonsma_hpc.planning.speed import Advice, Speed, advise, measure
from bonsma_hpc.planning.timing import typical_trials

_FRAMES_PER_CELL = 10
_SMALL_SEARCH = {
    "search": {"population": 2, "generations": 0, "max_parameters": 1000},
    "training": {"steps": 20},
    "final": {"steps": 20, "networks": 1},
}


@dataclass(frozen=True)
class SpeedTable:
    speeds: list[Speed]
    steps: int
    """Of the trainings that are counted."""
    advice: Advice


def examine(
    run: Path, given: Mapping[str, Any], with_speed: bool, stop: StopConditions
) -> Iterator[Finding | SpeedTable]:
    """Works in a scratch folder inside `run`, or where `run` will be made."""
    with ExitStack() as stack:
        with as_master():
            options, run = job_options(given), run.absolute()
            pool = make_pool(options["device"], options["workers"], stop.tick, trainers_per_gpu=1)
            require_room_for_trainers(pool.slots)
            hosts = ", ".join(sorted({slot.host for slot in pool.slots}))
            yield Finding(True, f"workers that answer: {len(pool.slots)}, on {hosts}")
            folder, is_sound = next(path for path in (run, *run.parents) if path.exists()), True
            try:
                scratch = Path(stack.enter_context(_scratch_in(folder)))
                for finding in try_trainers(pool, scratch, stop.tick):
                    is_sound &= finding.passed
                    yield finding
            except OSError as error:
                yield Finding(False, f"cannot write in {folder}: {error.strerror}")
                return
            yield Finding(True, f"the master and every worker can write in {folder}")
        if not is_sound:
            return
        generate(data := scratch / "data.h5", per_cell=_FRAMES_PER_CELL)
        yield (finding := _rehearse(scratch / "run", data, options, stop))
        if with_speed and finding.passed:
            yield _time(scratch / "unused", data, options, stop)


def _scratch_in(folder: Path) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory("", ".bonsma-doctor-", folder, ignore_cleanup_errors=True)


def _rehearse(run: Path, data: Path, options: JobOptions, stop: StopConditions) -> Finding:
    try:
        with as_master():
            job = check_request(Request(run, data, _SMALL_SEARCH, options=options), stop.tick)
            sharing = options["trainers_per_gpu"]
            pool = make_pool(options["device"], options["workers"], stop.tick, 1, sharing)
            status = run_job(job, pool, stop, lambda status: None)
            measure_for_report(run, stop)
        load_run(run).write_report()
    except Stopped:
        raise
    except (CommandError, OSError) as error:
        return Finding(False, f"a small search failed: {explain(error)}")
    if status.faults:
        return Finding(False, f"a small search got past a fault: {status.last_fault}")
    return Finding(
        True,
        "a small search ran to its end: it saved and tested a model, and wrote its report",
    )


def _time(run: Path, data: Path, options: JobOptions, stop: StopConditions) -> SpeedTable:
    job = check_request(Request(run, data, {}, options=options), stop.tick)
    (spec,), setup, tick = job.searches(), job.pool_setup(None), stop.tick
    typical, device, workers = typical_trials(spec, tick), options["device"], options["workers"]
    with as_master():
        single = make_pool(device, workers, tick, trainers_per_gpu=1)
        speeds = list(measure(single, setup, typical, tick))
    if single.slots[0].on_gpu:
        with as_master():
            shared = make_pool(device, workers, tick, 1, options["trainers_per_gpu"])
            if len(shared.slots) > len(single.slots):
                speeds += measure(shared, setup, typical, tick)
        with as_master():
            cores = round(sum(slot.cores for slot in single.slots))
            on_cpus = measure(make_pool("cpu", 1, tick), setup, typical, tick)
            speeds += (speed.on_cores(cores) for speed in on_cpus)
    if all(speed.has_failed for speed in speeds):
        raise CommandError("Every timing failed: see above.")
    full, final = spec.recipes.search, spec.recipes.final
    assert final
    return SpeedTable(speeds, full.steps, advise(speeds, full.steps, final.steps))

"""`search`, `train` and `compare`: one job on a run folder, from its options to its results."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal, Unpack, overload

from bonsma_hpc.algorithms.interruption import interrupted_by
from bonsma_hpc.api.arrays import as_file, as_path
from bonsma_hpc.api.choices import Command, check_keywords, read_request
from bonsma_hpc.api.fine_tuning import origin_of
from bonsma_hpc.api.results import FoundNetwork, Run, load_run
from bonsma_hpc.cluster.launch import as_master, make_pool
from bonsma_hpc.cluster.placement import count_devices
from bonsma_hpc.deploy.measuring import measure_models
from bonsma_hpc.errors import BadInput, CommandError
from bonsma_hpc.logs import Log
from bonsma_hpc.master.master import run_job
from bonsma_hpc.master.options import (
    CompareOptions,
    Data,
    File,
    SearchOptions,
    TrainOptions,
    job_options,
)
from bonsma_hpc.master.preflight import Request, check_request
from bonsma_hpc.master.stopping import StopConditions
from bonsma_hpc.networks.network import Network
from bonsma_hpc.planning.dry_run import Estimate, estimate
from bonsma_hpc.planning.memory_limits import (
    require_batches_within_limits,
    require_room_for_trainers,
)
from bonsma_hpc.planning.rehearsal import warn_of_idle_workers
from bonsma_hpc.settings.loading import Choices, overlay

Given = File | Network | FoundNetwork

log = Log(__name__)


@overload
def search(
    run: File, data: Data, *, dry_run: Literal[False] = False, **options: Unpack[SearchOptions]
) -> Run: ...
@overload
def search(
    run: File, data: Data, *, dry_run: Literal[True], **options: Unpack[SearchOptions]
) -> Estimate: ...
@overload
def search(
    run: File, data: Data, *, dry_run: bool, **options: Unpack[SearchOptions]
) -> Run | Estimate: ...
def search(
    run: File, data: Data, *, dry_run: bool = False, **options: Unpack[SearchOptions]
) -> Run | Estimate:
    """Search for small, accurate networks, then train and test the best. Call again to resume.

    Args:
        run: The run folder: a new one, or one to resume.
        data: A file or folder, or `(frames, labels)` or `(frames, labels, snrs)`. Frames are
            complex (n, length) or real (n, length, 2), and SNRs are in dB.
        dry_run: Give an estimate of the cost, and write nothing.
        options: Each flag of `bonsma search`, such as `population=8` or `time_limit="2h"`. `config`
            also takes a dictionary, and `space` and `algorithm` take plug-ins.

    Raises:
        BadInput: The data or an option is at fault, and nothing was trained.
        Stopped: `time_limit` or `should_stop` ended the job. The same call goes on from there.
        CommandError: The base of those two, and any other failure that has a remedy.
    """
    return _run("search", run, data, dry_run, options)


@overload
def train(
    run: File,
    data: Data,
    network: Given | None = None,
    *,
    dry_run: Literal[False] = False,
    **options: Unpack[TrainOptions],
) -> Run: ...
@overload
def train(
    run: File,
    data: Data,
    network: Given | None = None,
    *,
    dry_run: Literal[True],
    **options: Unpack[TrainOptions],
) -> Estimate: ...
@overload
def train(
    run: File,
    data: Data,
    network: Given | None = None,
    *,
    dry_run: bool,
    **options: Unpack[TrainOptions],
) -> Run | Estimate: ...
def train(
    run: File,
    data: Data,
    network: Given | None = None,
    *,
    dry_run: bool = False,
    **options: Unpack[TrainOptions],
) -> Run | Estimate:
    """Train and test one network: from fresh weights, as `search` does at its end, or `from_` some.

    `network` is a baseline's name, a JSON file, a `Network`, or one of a run's `front`. `from_` is
    a run, one of its `front`, or a .keras model, to fine-tune. The rest is as for `search`, with
    the flags of `bonsma train`.
    """
    if options.get("workers") is None:
        options["workers"] = 1
    return _run("train", run, data, dry_run, options, network)


@overload
def compare(
    study: File, data: Data, *, dry_run: Literal[False] = False, **options: Unpack[CompareOptions]
) -> Run: ...
@overload
def compare(
    study: File, data: Data, *, dry_run: Literal[True], **options: Unpack[CompareOptions]
) -> Estimate: ...
@overload
def compare(
    study: File, data: Data, *, dry_run: bool, **options: Unpack[CompareOptions]
) -> Run | Estimate: ...
def compare(
    study: File, data: Data, *, dry_run: bool = False, **options: Unpack[CompareOptions]
) -> Run | Estimate:
    """Run several arms with several seeds. The result's `searches` has a row for each pair.

    `config` is a study's TOML file, or the same as a dictionary, whose arms may have plug-ins. The
    rest is as for `search`, with the flags of `bonsma compare`.
    """
    return _run("compare", study, data, dry_run, options)


def _run(
    command: Command,
    folder: File,
    data: Data,
    dry_run: bool,
    options: Mapping[str, Any],
    network: Given | None = None,
) -> Run | Estimate:
    # Only the master looks at the options, so that a mistake is reported once.
    with as_master(), ExitStack() as stack:
        run = as_path(folder, "The run folder")
        check_keywords(command, options)
        chosen, test_data = job_options(options), options.get("test_data")
        stop = StopConditions(float(chosen["time_limit"] or 0), options.get("should_stop"), dry_run)
        stack.enter_context(interrupted_by(stop.tick))
        origin, defaults = None, Choices()
        if command == "train":
            origin, defaults = origin_of(run, options.get("from_"), network)
            if not origin and network is None:
                raise BadInput("Give the network to train as --network, or a model as --from.")
        choices, study, plugins = read_request(command, run, options, None if origin else network)
        choices = overlay(defaults, choices)
        path = stack.enter_context(as_file(data, run, "data"))
        test_path = None
        if test_data is not None:
            test_path = stack.enter_context(as_file(test_data, run, "test_data"))
        request = Request(run, path, choices, test_path, study, plugins, chosen, origin)
        job = check_request(request, stop.tick)
        require_batches_within_limits(job.searches())
        sharing = job.settings.training.threads, chosen["trainers_per_gpu"]
        pool = make_pool(chosen["device"], chosen["workers"], stop.tick, *sharing)
        require_room_for_trainers(pool.slots)
        warn_of_idle_workers(job.searches(), count_devices(pool.slots), stop.tick)
        if dry_run:
            setup, tick = job.pool_setup(None), stop.tick
            return estimate(
                lambda ready: job.searches(job.precision(ready, tick)), pool, setup, tick
            )
        run_job(job, pool, stop, options.get("on_status") or (lambda status: None))
        measure_for_report(job.layout.root, stop)
    result = load_run(job.layout.root)
    result.write_report()
    return result


def measure_for_report(run: Path, stop: StopConditions) -> None:
    """The run is finished, whatever becomes of this."""
    try:
        if os.environ.get("BONSMA_MEASURE") != "0":
            measure_models(run, stop.tick)
    except (CommandError, OSError) as error:
        log.info("The report will lack measured bytes, RAM and latency. %s", error)

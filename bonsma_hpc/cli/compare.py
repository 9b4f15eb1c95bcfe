"""`bonsma compare`."""

from pathlib import Path
from typing import Annotated

import typer

from bonsma_hpc.cli import options
from bonsma_hpc.cli.job import Job
from bonsma_hpc.cli.options import given
from bonsma_hpc.cluster.defaults import CHECKPOINT_STEPS, HANG_TIME


def compare(
    study: Annotated[Path, typer.Argument(help="The study's folder: a new one, or one to resume.")],
    data: options.DataOption,
    config: Annotated[Path, typer.Option(help="A TOML file of arms and seeds.")],
    test_data: options.TestDataOption = None,
    locked: options.LockedOption = None,
    workers: options.WorkersOption = None,
    device: options.DeviceOption = "auto",
    trainers_per_gpu: options.TrainersPerGpuOption = 1,
    time_limit: options.TimeLimitOption = None,
    max_gpu_hours: options.MaxGpuHoursOption = None,
    checkpoint_steps: options.CheckpointStepsOption = CHECKPOINT_STEPS,
    hang_time: options.HangTimeOption = HANG_TIME,
    dry_run: options.DryRunOption = False,
) -> None:
    """Run algorithms, ablations and baselines over several seeds, and compare them."""
    from bonsma_hpc.runs.layout import Layout
    from bonsma_hpc.runs.record import presets_of, read_record
    from bonsma_hpc.settings.study import read_study_file

    flags = given(training=given(locked=locked))
    Job(
        run=study,
        data=data,
        test_data=test_data,
        workers=workers,
        device=device,
        trainers_per_gpu=trainers_per_gpu,
        time_limit=time_limit,
        max_gpu_hours=max_gpu_hours,
        checkpoint_steps=checkpoint_steps,
        hang_time=hang_time,
        dry_run=dry_run,
    ).launch(lambda: read_study_file(config, flags, presets_of(read_record(Layout(study)))))

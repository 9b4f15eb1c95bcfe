"""`bonsma train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bonsma_hpc.cli import options
from bonsma_hpc.cli.job import Job
from bonsma_hpc.cli.options import given, setting
from bonsma_hpc.cluster.defaults import CHECKPOINT_STEPS, HANG_TIME


def train(
    run: Annotated[Path, typer.Argument(help="The run folder: a new one, or one to resume.")],
    data: options.DataOption,
    network: Annotated[
        str,
        typer.Option(
            metavar="NAME|FILE.json",
            help="lstm, resnet, resnext or cnn (the paper's baselines), ulcnn or pet-cgdnn (recent "
            "rivals), or a file from a run's networks folder.",
        ),
    ],
    test_data: options.TestDataOption = None,
    config: options.ConfigOption = None,
    preset: options.PresetOption = None,
    seed: options.SeedOption = None,
    locked: options.LockedOption = None,
    steps: Annotated[int | None, setting("Default: those of a search's final training.")] = None,
    epochs: Annotated[int | None, setting("The same, in epochs.")] = None,
    classes: options.ClassOption = None,
    exclude_class: options.ExcludeClassOption = None,
    min_snr: options.MinSnrOption = None,
    max_snr: options.MaxSnrOption = None,
    per_cell: options.PerCellOption = None,
    workers: Annotated[int, typer.Option(hidden=True, min=1)] = 1,
    device: options.DeviceOption = "auto",
    time_limit: options.TimeLimitOption = None,
    max_gpu_hours: options.MaxGpuHoursOption = None,
    checkpoint_steps: options.CheckpointStepsOption = CHECKPOINT_STEPS,
    hang_time: options.HangTimeOption = HANG_TIME,
    dry_run: options.DryRunOption = False,
) -> None:
    """Train and test one network, as a search does at its end. Run again to resume."""
    from bonsma_hpc.settings.loading import overlay, read_choices
    from bonsma_hpc.settings.network_file import with_network_read

    flags = given(
        network=network,
        preset=preset,
        seed=seed,
        data=options.frame_choices(classes, exclude_class, min_snr, max_snr, per_cell),
        training=given(locked=locked),
        final=given(steps=steps, epochs=epochs),
    )

    def choose() -> tuple[dict[str, Any], None]:
        choices = overlay(read_choices(config) if config else {}, flags)
        return with_network_read(choices, Path()), None

    Job(
        run=run,
        data=data,
        test_data=test_data,
        workers=workers,
        device=device,
        time_limit=time_limit,
        max_gpu_hours=max_gpu_hours,
        checkpoint_steps=checkpoint_steps,
        hang_time=hang_time,
        dry_run=dry_run,
    ).launch(choose)

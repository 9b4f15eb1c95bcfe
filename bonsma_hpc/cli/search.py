"""`bonsma search`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from bonsma_hpc.cli import options
from bonsma_hpc.cli.job import Job
from bonsma_hpc.cli.options import given, setting
from bonsma_hpc.cluster.defaults import CHECKPOINT_STEPS, HANG_TIME
from bonsma_hpc.errors import BadInput
from bonsma_hpc.settings.names import Algorithm


def search(
    run: Annotated[Path, typer.Argument(help="The run folder: a new one, or one to resume.")],
    data: options.DataOption,
    test_data: options.TestDataOption = None,
    config: options.ConfigOption = None,
    preset: options.PresetOption = None,
    algorithm: Annotated[Algorithm | None, setting("Default: bonsma.")] = None,
    seed: options.SeedOption = None,
    locked: options.LockedOption = None,
    population: Annotated[int | None, setting("Networks kept in each generation.")] = None,
    generations: Annotated[int | None, setting("May be raised when resuming.")] = None,
    max_parameters: Annotated[int | None, setting("No larger network is trained.")] = None,
    max_macs: Annotated[int | None, setting("The same for multiply-accumulates.")] = None,
    objective: Annotated[
        Literal["parameters", "macs"] | None, setting("The size to minimise.")
    ] = None,
    steps: Annotated[int | None, setting("Length of each training in the search.")] = None,
    epochs: Annotated[int | None, setting("The same, in epochs.")] = None,
    final_steps: Annotated[int | None, setting("Length of a final training; 0 skips.")] = None,
    final_epochs: Annotated[int | None, setting("The same, in epochs.")] = None,
    classes: options.ClassOption = None,
    exclude_class: options.ExcludeClassOption = None,
    min_snr: options.MinSnrOption = None,
    max_snr: options.MaxSnrOption = None,
    per_cell: options.PerCellOption = None,
    workers: options.WorkersOption = None,
    device: options.DeviceOption = "auto",
    trainers_per_gpu: options.TrainersPerGpuOption = 1,
    time_limit: options.TimeLimitOption = None,
    max_gpu_hours: options.MaxGpuHoursOption = None,
    checkpoint_steps: options.CheckpointStepsOption = CHECKPOINT_STEPS,
    hang_time: options.HangTimeOption = HANG_TIME,
    dry_run: options.DryRunOption = False,
) -> None:
    """Search for small, accurate networks, then train and test the best. Run again to resume."""
    from bonsma_hpc.settings.loading import overlay, read_choices

    flags = given(
        preset=preset,
        algorithm=algorithm,
        seed=seed,
        data=options.frame_choices(classes, exclude_class, min_snr, max_snr, per_cell),
        search=given(
            population=population,
            generations=generations,
            max_parameters=max_parameters,
            max_macs=max_macs,
            objective=objective,
        ),
        training=given(steps=steps, epochs=epochs, locked=locked),
        final=given(steps=final_steps, epochs=final_epochs),
    )

    def choose() -> tuple[dict[str, Any], None]:
        choices = read_choices(config) if config else {}
        for name, command in (("arms", "compare"), ("network", "train")):
            if name in choices:
                raise BadInput(f"{config} sets {name}, so it is for `bonsma {command}`.")
        return overlay(choices, flags), None

    Job(
        run=run,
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
    ).launch(choose)

"""Options that several commands share, and the parsing of durations."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from bonsma_hpc.errors import BadInput

SETTINGS = "Settings (they override --config, and a resumed run keeps its own)"
FRAMES = "Which frames to use (settings too)"
JOB = "This job (may change when resuming)"


def setting(help: str, *names: str, panel: str = SETTINGS) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, show_default=False)


def _job(help: str, **details: Any) -> Any:
    return typer.Option(help=help, rich_help_panel=JOB, **details)


DataOption = Annotated[Path, typer.Option(help="A data set, or a source for `data import`.")]
TestDataOption = Annotated[Path | None, typer.Option(help="Use this one as the test split.")]
ConfigOption = Annotated[Path | None, typer.Option(help="A TOML file of settings.")]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Estimate the cost; write nothing.")]
PresetOption = Annotated[Literal["fast", "paper"] | None, setting("Default: fast.")]
SeedOption = Annotated[int | None, setting("Of every random draw but the split.")]
LockedOption = Annotated[
    bool | None,
    setting("The receiver locks carrier and symbol timing: train without offsets.", "--locked"),
]

ClassOption = Annotated[
    list[str] | None, setting("Keep this class; repeat for more.", "--class", panel=FRAMES)
]
ExcludeClassOption = Annotated[
    list[str] | None, setting("Leave this class out; repeat for more.", panel=FRAMES)
]
MinSnrOption = Annotated[float | None, setting("In dB.", panel=FRAMES)]
MaxSnrOption = Annotated[float | None, setting("In dB.", panel=FRAMES)]
PerCellOption = Annotated[int | None, setting("At most, for each class and SNR.", panel=FRAMES)]

TrainersPerGpuOption = Annotated[
    int, _job("Trainings at once on each GPU, which share its memory.", min=1, max=16)
]
TimeLimitOption = Annotated[
    str | None, _job("Stop, resumably, after this long.", metavar="90s|30m|4h")
]
MaxGpuHoursOption = Annotated[
    float | None, _job("Cap over all restarts, the final training included.")
]
CheckpointStepsOption = Annotated[
    int, _job("Save a training this often, and at least once a minute.", min=1)
]
HangTimeOption = Annotated[
    str, _job("Replace a trainer that takes no step for this long.", metavar="DURATION")
]
DeviceOption = Annotated[
    Literal["auto", "gpu", "cpu"],
    typer.Option(help="auto uses GPUs if the job has any.", rich_help_panel=JOB),
]
WorkersOption = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=1024,
        help="Trainers, where there is no launcher. Default: one for each GPU, or else core.",
        rich_help_panel=JOB,
    ),
]

_UNITS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}
_AMOUNT = r"(\d+(?:\.\d+)?)\s*(min|[smhd])\s*"


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value not in (None, {}, [])}


def frame_choices(
    classes: list[str] | None,
    excluded: list[str] | None,
    min_snr: float | None,
    max_snr: float | None,
    per_cell: int | None,
) -> dict[str, Any]:
    return given(
        classes=classes,
        exclude_classes=excluded,
        min_snr=min_snr,
        max_snr=max_snr,
        per_cell=per_cell,
    )


def parse_duration(text: str, option: str) -> float:
    """Seconds. A bare number or 4:00 is refused: Slurm and people read them differently."""
    cleaned = text.strip().lower()
    if re.fullmatch(f"(?:{_AMOUNT})+", cleaned):
        parts = re.findall(_AMOUNT, cleaned)
        if seconds := sum(float(amount) * _UNITS[unit] for amount, unit in parts):
            return seconds
    raise BadInput(f"{option} {text!r} is not a duration. Write it like 90s, 30m, 4h or 1h30m.")

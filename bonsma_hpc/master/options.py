"""Every option of `search`, `train` and `compare`: each is a flag, and a keyword of the API.

`--help` loads this, so it stays light.
"""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_type_hints

from pydantic import Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict  # pydantic cannot read the standard one before 3.12.

from bonsma_hpc.cluster.defaults import CHECKPOINT_STEPS
from bonsma_hpc.cluster.watchdog import HANG_SECONDS
from bonsma_hpc.errors import BadInput
from bonsma_hpc.runs.status import Status
from bonsma_hpc.settings.names import Algorithm, SpaceKind, Target

File = str | os.PathLike[str]
Data = File | tuple[Any, ...] | Mapping[str, Any]
"""A file or folder; (frames, labels) or (frames, labels, snrs); or arrays named as in a file."""
Plugin = Callable[..., Any]

_UNITS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}
_AMOUNT = r"(\d+(?:\.\d+)?)\s*(min|[smhd])\s*"


@dataclass(frozen=True)
class Flag:
    help: str
    setting: str | None = None
    """The one that it overrides."""
    default: Any = None
    parsed_as: Any = None
    """Its type on the command line, if the API takes more."""
    name: str | None = None
    metavar: str | None = None


class PoolOptions(TypedDict, total=False):
    workers: Annotated[
        int | None,
        Flag("Trainers, where there is no launcher. Default: as many as fit."),
        Field(ge=1, le=1024),
    ]
    device: Annotated[
        Literal["auto", "gpu", "cpu"], Flag("auto uses GPUs if the job has any.", default="auto")
    ]
    trainers_per_gpu: Annotated[
        int | None,
        Flag("Trainings at once on each GPU. Default: as many as cores and memory allow."),
        Field(ge=1, le=16),
    ]


class JobOptions(PoolOptions, total=False):
    """They decide no result, and may change when resuming."""

    compile_from: Annotated[
        int | None,
        Flag(
            "On a GPU, compile trainings of this many steps or more with XLA. Default: none.",
            metavar="STEPS",
        ),
        Field(ge=1),
    ]
    time_limit: Annotated[
        str | float | None,
        Flag("Stop, resumably, after this long.", parsed_as=str, metavar="90s|30m|4h"),
    ]
    max_gpu_hours: Annotated[
        float | None, Flag("Cap over all restarts, the final training included.")
    ]
    checkpoint_steps: Annotated[
        int,
        Flag("Save a training this often, and at least once a minute.", default=CHECKPOINT_STEPS),
        Field(ge=1),
    ]
    hang_time: Annotated[
        str | float,
        Flag(
            "Replace a trainer that takes no step for this long.",
            default=f"{HANG_SECONDS / 60:g}m",
            parsed_as=str,
            metavar="DURATION",
        ),
    ]


class CompareOptions(JobOptions, total=False):
    test_data: Annotated[Data | None, Flag("Use this one as the test split.", parsed_as=Path)]
    config: Annotated[
        File | Mapping[str, Any] | None,
        Flag("A TOML file of settings; for a study, with its arms and seeds.", parsed_as=Path),
    ]
    locked: Annotated[
        bool | None,
        Flag(
            "The receiver locks carrier and symbol timing: train without offsets.",
            "training.locked",
        ),
    ]
    should_stop: Callable[[], object] | None
    """Asked many times a second. Once it is true, the job stops resumably."""
    on_status: Callable[[Status], object] | None
    """Told the job's progress every two seconds."""


class FrameOptions(TypedDict, total=False):
    classes: Annotated[
        Sequence[str | int] | None,
        Flag("Keep it; repeat for more.", "data.classes", parsed_as=list[str], name="--class"),
    ]
    exclude_class: Annotated[
        Sequence[str | int] | None,
        Flag("Leave it out; repeat for more.", "data.exclude_classes", parsed_as=list[str]),
    ]
    min_snr: Annotated[float | None, Flag("In dB, included.", "data.min_snr")]
    max_snr: Annotated[float | None, Flag("In dB, included.", "data.max_snr")]
    per_cell: Annotated[int | None, Flag("The most for each class and SNR.", "data.per_cell")]


class _RunOptions(CompareOptions, FrameOptions, total=False):
    preset: Annotated[Literal["fast", "paper"] | None, Flag("Default: fast.", "preset")]
    seed: Annotated[int | None, Flag("Of every random draw but the split.", "seed")]
    precision: Annotated[
        Literal["auto", "float32", "bfloat16"] | None,
        Flag("auto takes bfloat16 on GPUs where it times faster.", "training.precision"),
    ]


class TrainOptions(_RunOptions, total=False):
    from_: Annotated[
        Any,
        Flag(
            "Fine-tune this .keras model, or this run's best. The classes may differ.",
            parsed_as=Path,
            name="--from",
            metavar="MODEL|RUN",
        ),
    ]
    steps: Annotated[
        int | None, Flag("Default: those of a final training; fewer with --from.", "final.steps")
    ]
    epochs: Annotated[int | None, Flag("The same, in epochs.", "final.epochs")]


class SearchOptions(_RunOptions, total=False):
    algorithm: Annotated[
        Algorithm | Plugin | None, Flag("Default: bonsma.", "algorithm", parsed_as=Algorithm)
    ]
    space: Annotated[
        SpaceKind | Plugin | None, Flag("What to search in.", "space.kind", parsed_as=SpaceKind)
    ]
    start_from: Annotated[
        Any,
        Flag(
            "Put this network, or this run's front, into the first population; repeat for more.",
            "search.start_from",
            parsed_as=list[str],
            metavar="FILE.json|RUN",
        ),
    ]
    population: Annotated[int | None, Flag("Networks in each generation.", "search.population")]
    generations: Annotated[int | None, Flag("May be raised when resuming.", "search.generations")]
    max_parameters: Annotated[int | None, Flag("Of any network tried.", "search.max_parameters")]
    max_macs: Annotated[int | None, Flag("The same for multiply-accumulates.", "search.max_macs")]
    target: Annotated[
        Target | None,
        Flag("Try only networks that survive int8, and fit its flash and RAM.", "search.target"),
    ]
    max_flash: Annotated[
        int | str | None,
        Flag(
            "The target's, for the model. Default: 256kB.",
            "search.max_flash",
            parsed_as=str,
            metavar="SIZE",
        ),
    ]
    max_ram: Annotated[
        int | str | None,
        Flag(
            "The target's, for the arena. Default: 128kB.",
            "search.max_ram",
            parsed_as=str,
            metavar="SIZE",
        ),
    ]
    objective: Annotated[
        Literal["parameters", "macs"] | None, Flag("The size to minimise.", "search.objective")
    ]
    steps: Annotated[int | None, Flag("Length of each training in the search.", "training.steps")]
    epochs: Annotated[int | None, Flag("The same, in epochs.", "training.epochs")]
    final_steps: Annotated[int | None, Flag("Length of a final training; 0 skips.", "final.steps")]
    final_epochs: Annotated[int | None, Flag("The same, in epochs.", "final.epochs")]


def flags_of(options: type) -> dict[str, tuple[Any, Flag]]:
    """Those of the options that the command line has, each with its type there."""
    return {
        name: (flag.parsed_as or get_args(hint)[0], flag)
        for name, hint in get_type_hints(options, include_extras=True).items()
        for flag in getattr(hint, "__metadata__", ())[:1]
    }


def settings_in(options: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the `given` options that are settings, nested as in a TOML file."""
    choices: dict[str, Any] = {}
    for name, (_, flag) in flags_of(options).items():
        if flag.setting and given.get(name) is not None:
            section, _, key = flag.setting.rpartition(".")
            (choices.setdefault(section, {}) if section else choices)[key] = given[name]
    return choices


def job_options(given: Mapping[str, Any]) -> JobOptions:
    """All of them, checked, and with durations in seconds."""
    values = {
        name: flag.default if given.get(name) is None else given[name]
        for name, (_, flag) in flags_of(JobOptions).items()
    }
    try:
        job = TypeAdapter(JobOptions).validate_python(values)
    except ValidationError as error:
        problem = error.errors()[0]
        flag = "--" + str(problem["loc"][0]).replace("_", "-")
        raise BadInput(f"{flag} {problem['input']!r}: {problem['msg'].lower()}.") from error
    if (hours := job["max_gpu_hours"]) is not None and not 0 < hours < float("inf"):
        raise BadInput(f"--max-gpu-hours must be a positive number, not {hours}.")
    if job["time_limit"] is not None:
        job["time_limit"] = parse_duration(job["time_limit"], "--time-limit")
    job["hang_time"] = parse_duration(job["hang_time"], "--hang-time")
    return job


def parse_duration(given: str | float, option: str) -> float:
    """Seconds. A bare "30" or "4:00" is refused: Slurm and people read them differently."""
    if not isinstance(given, str):
        seconds = given
    elif re.fullmatch(f"(?:{_AMOUNT})+", text := given.strip().lower()):
        seconds = sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_AMOUNT, text))
    else:
        seconds = 0
    if not seconds > 0:
        raise BadInput(f"{option} {given!r} is not a duration. Write it like 90s, 30m or 1h30m.")
    return seconds

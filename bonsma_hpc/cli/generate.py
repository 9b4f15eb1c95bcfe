"""`bonsma data generate`. NumPy is imported inside the command, so `--help` answers at once."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bonsma_hpc.cli.data_display import progress_of
from bonsma_hpc.cli.flags import with_options
from bonsma_hpc.cli.ranges import parse_range
from bonsma_hpc.data.names import find_name, suggestion
from bonsma_hpc.errors import BadInput
from bonsma_hpc.signals import settings
from bonsma_hpc.signals.settings import as_typed

_MAX_PER_CELL = 10_000_000

FRAMES = "Frames (field set only)"
CHANNEL = "Channel (any set)"
_HELP = {
    FRAMES: {"frame_length": "Of each frame", "min_snr": "Lowest SNR", "max_snr": "Highest SNR"},
    "Transmitter (field set only; a range is LOW:HIGH, or one number)": {
        "samples_per_symbol": "Whole or not",
        "clock_offset": "Largest error of the symbol clock",
        "roll_off": "Of the root raised cosine",
        "gfsk_index": "GFSK's modulation index",
        "bandwidth_time": "BT of GFSK's Gaussian filter",
        "cpfsk_index": "CPFSK's modulation index",
        "fm_deviation": "BFM's, at full-scale audio",
        "am_depth": "Of DSB-AM",
    },
    "Echoes and receiver (field set only; largest amplitudes, over the signal's)": {
        "echo": "Each of two echoes",
        "iq_imbalance": "The mirror image",
        "dc_offset": "The constant",
    },
    CHANNEL: {
        "timing_offset": "Largest delay either way",
        "frequency_offset": "Largest either way, at 200 kHz sampling",
        "phase_offset": "Largest either way",
        "k_factor": "Direct over scattered power, if Rician",
    },
}


def _option(name: str, panel: str, help: str) -> tuple[Any, None]:
    setting = settings.BY_NAME[name]
    is_range = isinstance(setting.default, tuple)
    note = ", or 0 in the paper's sets" if name in ("frequency_offset", "phase_offset") else ""
    text = f"{help}: {setting.limits}. Default: {as_typed(setting.default)}{note}."
    option = typer.Option(help=text, metavar="RANGE" if is_range else None, rich_help_panel=panel)
    kind = str if is_range else int if name == "frame_length" else float
    return Annotated[kind, option], None


@with_options(
    {name: _option(name, panel, help) for panel in _HELP for name, help in _HELP[panel].items()}
)
def generate(
    out: Annotated[Path, typer.Argument(metavar="OUT.h5", help="The file to write.")],
    set_name: Annotated[
        str,
        typer.Option(
            "--set",
            metavar="NAME",
            help="field is what a receiver sees. The paper's sets are baseline (11 classes of "
            "128 samples) and extended (20 classes of 1,024).",
        ),
    ] = settings.DEFAULT_SET,
    per_cell: Annotated[
        int, typer.Option(help="Frames for each class and SNR.", max=_MAX_PER_CELL)
    ] = settings.DEFAULT_PER_CELL,
    seed: Annotated[
        int, typer.Option(help="The same seed gives the same frames.")
    ] = settings.DEFAULT_SEED,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
    classes: Annotated[
        list[str] | None,
        typer.Option(
            "--class",
            metavar="NAME",
            help="Any of the extended set's; repeat it. Default: those of the baseline set.",
            rich_help_panel=FRAMES,
        ),
    ] = None,
    fading: Annotated[
        str | None,
        typer.Option(
            metavar="KIND",
            help="Three-path fading, if not none: rayleigh or rician.",
            rich_help_panel=CHANNEL,
        ),
    ] = None,
    **numbers: Any,
) -> None:
    """Generate the field set, or one of the paper's."""
    from bonsma_hpc.data import generate as generator

    typed = {"classes": classes, "fading": fading} | numbers
    options = {name: _parsed(name, text) for name, text in typed.items() if text is not None}
    with progress_of("Generating") as progress:
        generator.generate(out, set_name.strip().lower(), per_cell, seed, options, force, progress)
    print(f"Wrote {out} ({out.stat().st_size / 1e6:,.1f} MB)")


def _parsed(name: str, typed: Any) -> Any:
    if name == "classes":
        return tuple(_class(item) for item in ",".join(typed).split(","))
    if name == "fading":
        return typed.strip().lower()
    setting = settings.BY_NAME[name]
    if isinstance(setting.default, tuple):
        return parse_range(typed, setting)
    if isinstance(setting.default, int) and typed % 1:
        raise BadInput(f"{setting.option} is {typed:g}. Give a whole number, {setting.limits}.")
    return type(setting.default)(typed)


def _class(typed: str) -> str:
    from bonsma_hpc.signals.sets import ALL_CLASSES

    if not (name := find_name(typed, ALL_CLASSES)):
        hint = suggestion(typed, ALL_CLASSES)
        raise BadInput(f"--class: the generator has no class {typed.strip()!r}. {hint}")
    return name

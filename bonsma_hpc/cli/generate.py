"""`bonsma data generate`. NumPy is imported inside the command, so `--help` answers at once."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bonsma_hpc.cli.data_display import progress_of
from bonsma_hpc.cli.ranges import parse_range
from bonsma_hpc.data.names import find_name, suggestion
from bonsma_hpc.errors import BadInput
from bonsma_hpc.signals import settings
from bonsma_hpc.signals.settings import Setting, as_typed

FRAMES = "Frames (field set only)"
TRANSMITTER = "Transmitter (field set only; a range is LOW:HIGH, or one number)"
RECEIVER = "Echoes and receiver (field set only; largest amplitudes, over the signal's)"
CHANNEL = "Channel (any set)"
_SIGNAL_OPTIONS = {*settings.BY_NAME, "classes", "fading"}


def _option(setting: Setting[Any], panel: str, help: str, default_note: str = "") -> Any:
    return typer.Option(
        setting.option,
        help=f"{help}: {setting.limits}. Default: {as_typed(setting.default)}{default_note}.",
        metavar="RANGE" if isinstance(setting.default, tuple) else None,
        rich_help_panel=panel,
        show_default=False,
    )


def _transmitter(setting: Setting[Any], help: str) -> Any:
    return _option(setting, TRANSMITTER, help)


def _offset(setting: Setting[float], help: str) -> Any:
    return _option(setting, CHANNEL, help, ", or 0 in the paper's sets")


def generate(
    context: typer.Context,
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
        int, typer.Option(help="Frames for each class and SNR.")
    ] = settings.DEFAULT_PER_CELL,
    seed: Annotated[
        int, typer.Option(help="The same seed gives the same frames.")
    ] = settings.DEFAULT_SEED,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
    frame_length: Annotated[
        int | None, _option(settings.FRAME_LENGTH, FRAMES, "Of each frame")
    ] = None,
    classes: Annotated[
        list[str] | None,
        typer.Option(
            "--class",
            metavar="NAME",
            help="Any of the extended set's; repeat it. Default: those of the baseline set.",
            rich_help_panel=FRAMES,
            show_default=False,
        ),
    ] = None,
    min_snr: Annotated[float | None, _option(settings.MIN_SNR, FRAMES, "Lowest SNR")] = None,
    max_snr: Annotated[float | None, _option(settings.MAX_SNR, FRAMES, "Highest SNR")] = None,
    samples_per_symbol: Annotated[
        str | None, _transmitter(settings.SAMPLES_PER_SYMBOL, "Whole or not")
    ] = None,
    clock_offset: Annotated[
        float | None, _transmitter(settings.CLOCK_OFFSET, "Largest error of the symbol clock")
    ] = None,
    roll_off: Annotated[
        str | None, _transmitter(settings.ROLL_OFF, "Of the root raised cosine")
    ] = None,
    gfsk_index: Annotated[
        str | None, _transmitter(settings.GFSK_INDEX, "GFSK's modulation index")
    ] = None,
    bandwidth_time: Annotated[
        str | None, _transmitter(settings.BANDWIDTH_TIME, "BT of GFSK's Gaussian filter")
    ] = None,
    cpfsk_index: Annotated[
        str | None, _transmitter(settings.CPFSK_INDEX, "CPFSK's modulation index")
    ] = None,
    fm_deviation: Annotated[
        str | None, _transmitter(settings.FM_DEVIATION, "BFM's, at full-scale audio")
    ] = None,
    am_depth: Annotated[str | None, _transmitter(settings.AM_DEPTH, "Of DSB-AM")] = None,
    echo: Annotated[float | None, _option(settings.ECHO, RECEIVER, "Each of two echoes")] = None,
    iq_imbalance: Annotated[
        float | None, _option(settings.IQ_IMBALANCE, RECEIVER, "The mirror image")
    ] = None,
    dc_offset: Annotated[
        float | None, _option(settings.DC_OFFSET, RECEIVER, "The constant")
    ] = None,
    timing_offset: Annotated[
        float | None, _option(settings.TIMING_OFFSET, CHANNEL, "Largest delay either way")
    ] = None,
    frequency_offset: Annotated[
        float | None, _offset(settings.FREQUENCY_OFFSET, "Largest either way, at 200 kHz sampling")
    ] = None,
    phase_offset: Annotated[
        float | None, _offset(settings.PHASE_OFFSET, "Largest either way")
    ] = None,
    fading: Annotated[
        str | None,
        typer.Option(
            metavar="KIND",
            help="Three-path fading, if not none: rayleigh or rician.",
            rich_help_panel=CHANNEL,
            show_default=False,
        ),
    ] = None,
    k_factor: Annotated[
        float | None, _option(settings.K_FACTOR, CHANNEL, "Direct over scattered power, if Rician")
    ] = None,
) -> None:
    """Generate the field set, or one of the paper's."""
    from bonsma_hpc.data import generate as generator

    # The parameters above are read from the context, in their own order, and not listed again.
    names = (parameter.name for parameter in context.command.params)
    typed = {name: context.params[name] for name in names if name in _SIGNAL_OPTIONS}
    options = {name: _parsed(name, text) for name, text in typed.items() if text not in (None, ())}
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

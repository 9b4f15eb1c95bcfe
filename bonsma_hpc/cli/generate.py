"""`bonsma data generate`. NumPy is imported inside the command, so `--help` answers at once."""

import dataclasses
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

import typer

from bonsma_hpc.cli.data_display import progress_of
from bonsma_hpc.cli.options import given
from bonsma_hpc.cli.ranges import parse_range
from bonsma_hpc.data.names import find_name, suggestion
from bonsma_hpc.errors import BadInput
from bonsma_hpc.signals import settings
from bonsma_hpc.signals.settings import Range, Setting, as_typed

FRAMES = "Frames (field set only)"
TRANSMITTER = "Transmitter (field set only; a range is LOW:HIGH, or one number)"
RECEIVER = "Echoes and receiver (field set only; largest amplitudes, over the signal's)"
CHANNEL = "Channel (any set)"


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
    from bonsma_hpc.signals.field import FieldSet
    from bonsma_hpc.signals.sets import ALL_CLASSES

    set_name = set_name.strip().lower()
    channel = dataclasses.replace(
        generator.default_channel(set_name),
        **given(
            timing_offset=timing_offset,
            frequency_offset=frequency_offset,
            phase_offset=phase_offset,
            fading=fading and fading.strip().lower(),
            k_factor=k_factor,
        ),
    )
    choices = given(
        frame_length=frame_length,
        classes=_classes(classes, ALL_CLASSES) if classes else None,
        min_snr=_whole(min_snr, settings.MIN_SNR),
        max_snr=_whole(max_snr, settings.MAX_SNR),
        samples_per_symbol=_range(samples_per_symbol, settings.SAMPLES_PER_SYMBOL),
        clock_offset=clock_offset,
        roll_off=_range(roll_off, settings.ROLL_OFF),
        gfsk_index=_range(gfsk_index, settings.GFSK_INDEX),
        bandwidth_time=_range(bandwidth_time, settings.BANDWIDTH_TIME),
        cpfsk_index=_range(cpfsk_index, settings.CPFSK_INDEX),
        fm_deviation=_range(fm_deviation, settings.FM_DEVIATION),
        am_depth=_range(am_depth, settings.AM_DEPTH),
        echo=echo,
        iq_imbalance=iq_imbalance,
        dc_offset=dc_offset,
    )
    if choices and set_name != "field":
        options = ["--class" if key == "classes" else f"--{key}" for key in choices]
        raise BadInput(
            f"The {set_name} set is fixed by the paper, and only the field set takes "
            f"{', '.join(options).replace('_', '-')}. Leave that out, or use --set field."
        )
    field = FieldSet(**choices) if choices else None
    with progress_of("Generating") as progress:
        generator.generate(
            out,
            set_name=set_name,
            per_cell=per_cell,
            seed=seed,
            channel=channel,
            field=field,
            force=force,
            progress=progress,
        )
    print(f"Wrote {out} ({out.stat().st_size / 1e6:,.1f} MB)")


def _classes(typed: list[str], known: Collection[str]) -> tuple[str, ...]:
    names = []
    for item in ",".join(typed).split(","):
        if not (name := find_name(item, known)):
            raise BadInput(
                f"--class: the generator has no class {item.strip()!r}. {suggestion(item, known)}"
            )
        names.append(name)
    return tuple(names)


def _whole(number: float | None, setting: Setting[int]) -> int | None:
    if number is None:
        return None
    if not number.is_integer():
        raise BadInput(f"{setting.option} is {number:g}. Give a whole number, {setting.limits}.")
    return int(number)


def _range(text: str | None, setting: Setting[Range]) -> Range | None:
    return None if text is None else parse_range(text, setting)

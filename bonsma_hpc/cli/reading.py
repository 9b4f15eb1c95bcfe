"""The flags that settle how a source is read, for each command that reads one."""

import functools
import inspect
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bonsma_hpc.cli.flags import Command

if TYPE_CHECKING:
    from bonsma_hpc.data.sources.source import Reading


def settling(*names: str, **details: Any) -> Any:
    panel = "Where the source leaves it open"
    return typer.Option(*names, rich_help_panel=panel, show_default=False, **details)


def tuning(*names: str, **details: Any) -> Any:
    return typer.Option(*names, rich_help_panel="For recordings", show_default=False, **details)


def _factor(text: str) -> float:
    above, _, below = text.partition("/")
    try:
        return float(above) / float(below or 1)
    except (ValueError, ZeroDivisionError):
        raise typer.BadParameter(f"{text!r} is no number, such as 0.5 or 1/12.") from None


def _reading(
    frames_from: Annotated[str | None, settling(metavar="NAME", help="The array.")] = None,
    labels_from: Annotated[
        str | None, settling(metavar="NAME", help="The array or column.")
    ] = None,
    snrs_from: Annotated[str | None, settling(metavar="NAME", help="The array or column.")] = None,
    no_snrs: Annotated[bool, settling("--no-snrs", help="Ignore the source's SNRs.")] = False,
    label_file: Annotated[
        Path | None, settling(help="A CSV or .npy file: a row a frame, or a capture.")
    ] = None,
    snr_file: Annotated[Path | None, settling(help="Another, if the SNRs are apart.")] = None,
    axes: Annotated[
        str | None,
        settling(metavar="ORDER", help="Of the frames' array, as in frames,iq,samples."),
    ] = None,
    class_names: Annotated[
        str, settling(metavar="A,B,C", help="For numbered labels, in order; or a capture's class.")
    ] = "",
    sample_type: Annotated[
        str | None, settling(metavar="TYPE", help="Of raw samples: cf32, cs16, cs8, cu8 or cf64.")
    ] = None,
    sample_rate: Annotated[float | None, settling(metavar="HZ", help="As recorded.")] = None,
    signal_at: Annotated[
        float | None, tuning(metavar="HZ", help="Shift this offset from the centre to 0 Hz.")
    ] = None,
    resample: Annotated[
        float | None,
        tuning(metavar="FACTOR", parser=_factor, help="Multiply the rate by this: 0.5, or 1/12."),
    ] = None,
    resample_to: Annotated[
        float | None, tuning(metavar="HZ", help="Resample to this rate.")
    ] = None,
    keep_silence: Annotated[
        bool, tuning("--keep-silence", help="Take captures whole, without finding bursts.")
    ] = False,
) -> "Reading":
    from bonsma_hpc.data.sources.source import Reading

    return Reading(
        frames_from=frames_from,
        labels_from=labels_from,
        snrs_from=snrs_from,
        no_snrs=no_snrs,
        label_file=label_file,
        snr_file=snr_file,
        axes=axes,
        class_names=tuple(name.strip() for name in class_names.split(",") if name.strip()),
        sample_type=sample_type,
        sample_rate=sample_rate,
        signal_at=signal_at,
        resample=resample,
        resample_to=resample_to,
        keep_silence=keep_silence,
        from_flags=True,
    )


def with_reading(command: Command) -> Command:
    """The flags take the place of the command's `reading`, which is then made from them.

    It goes above `with_flags`.
    """
    flags = inspect.signature(_reading).parameters

    @functools.wraps(command)
    def reading_first(**given: Any) -> None:
        reading = _reading(**{name: given.pop(name) for name in flags})
        command(reading=reading, **given)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *flags.values())]
    reading_first.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    reading_first.__annotations__ = {p.name: p.annotation for p in parameters}
    return reading_first

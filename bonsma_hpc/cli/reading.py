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


def _reading(
    frames_from: Annotated[str | None, settling(metavar="NAME", help="The array.")] = None,
    labels_from: Annotated[
        str | None, settling(metavar="NAME", help="The array or column.")
    ] = None,
    snrs_from: Annotated[str | None, settling(metavar="NAME", help="The array or column.")] = None,
    no_snrs: Annotated[bool, settling("--no-snrs", help="Ignore the source's SNRs.")] = False,
    label_file: Annotated[Path | None, settling(help="A CSV file with a row a frame.")] = None,
    snr_file: Annotated[Path | None, settling(help="Another, if the SNRs are apart.")] = None,
    axes: Annotated[
        str | None,
        settling(metavar="ORDER", help="Of the frames' array, as in frames,iq,samples."),
    ] = None,
    class_names: Annotated[
        str, settling(metavar="A,B,C", help="For labels that are numbers, in ascending order.")
    ] = "",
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

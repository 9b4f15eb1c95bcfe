"""`bonsma data`: make, import and describe data sets.

NumPy, SciPy and h5py are imported inside the commands, so that `--help` answers at once.
"""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from bonsma_hpc.cli.data_display import as_text, facts_of, progress_of
from bonsma_hpc.cli.flags import with_flags
from bonsma_hpc.cli.generate import generate
from bonsma_hpc.errors import BadInput
from bonsma_hpc.master.options import FrameOptions, settings_in

app = typer.Typer(help="Make, import and describe data sets.", no_args_is_help=True)
app.command()(generate)

SETTLING = "Where the source leaves it open"
SOURCE = "An HDF5, MAT, NumPy, pickle or SigMF file, or a folder of SigMF or MathWorks files."


def _settling(*names: str, **details: Any) -> Any:
    return typer.Option(*names, rich_help_panel=SETTLING, show_default=False, **details)


@app.command("import")
@with_flags(FrameOptions, "Which frames")
def import_(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help=SOURCE)],
    out: Annotated[Path, typer.Argument(metavar="OUT.h5", help="The file to write.")],
    frame_length: Annotated[
        int | None,
        typer.Option(min=2, help="Samples a frame. Default: as stored, or 1024 for recordings."),
    ] = None,
    split_by_time: Annotated[
        bool,
        typer.Option("--split-by-time", help="With too few recordings: split each, with gaps."),
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
    frames_from: Annotated[str | None, _settling(metavar="NAME", help="The array.")] = None,
    labels_from: Annotated[
        str | None, _settling(metavar="NAME", help="The array or column.")
    ] = None,
    snrs_from: Annotated[str | None, _settling(metavar="NAME", help="The array or column.")] = None,
    no_snrs: Annotated[bool, _settling("--no-snrs", help="Ignore the source's SNRs.")] = False,
    label_file: Annotated[Path | None, _settling(help="A CSV file with a row a frame.")] = None,
    axes: Annotated[
        str | None,
        _settling(metavar="ORDER", help="Of the frames' array, as in frames,iq,samples."),
    ] = None,
    class_names: Annotated[
        str, _settling(metavar="A,B,C", help="For labels that are numbers, in ascending order.")
    ] = "",
    sample_rate: Annotated[float | None, _settling(help="In Hz.")] = None,
    keep_overlaps: Annotated[
        bool, _settling("--keep-overlaps", help="Keep SigMF classes that overlap in time.")
    ] = False,
    **options: Any,
) -> None:
    """Convert your own data to a data set. The format is told by its content."""
    from bonsma_hpc.data.dataset import open_dataset
    from bonsma_hpc.data.importing import shaped, write_dataset
    from bonsma_hpc.data.sources.source import Reading
    from bonsma_hpc.data.split import split_frames
    from bonsma_hpc.data.writing import check_destination
    from bonsma_hpc.settings.loading import resolve

    check_destination(out, force, source, label_file)
    choice = resolve(settings_in(FrameOptions, options)).data
    with progress_of("Opening", unit=None) as progress:
        reading = Reading(
            frame_length=frame_length,
            frames_from=frames_from,
            labels_from=labels_from,
            snrs_from=snrs_from,
            no_snrs=no_snrs,
            label_file=label_file,
            axes=axes,
            class_names=tuple(name.strip() for name in class_names.split(",") if name.strip()),
            verify_checksums=True,
            progress=progress,
        )
        whole = open_dataset(source, reading)
    dataset = shaped(whole, choice, frame_length, sample_rate, split_by_time, keep_overlaps)
    print(as_text(facts_of(dataset)), flush=True)
    with progress_of("Importing") as progress:
        digests = write_dataset(dataset, out, force, progress)
    print(f"Wrote {out} ({out.stat().st_size / 1e6:,.1f} MB)")
    try:
        split_frames(dataset, digests, seed=0)
    except BadInput as obstacle:
        print(f"It can be test data, but a search cannot train on it. {obstacle}", file=sys.stderr)


@app.command()
def info(
    file: Annotated[Path, typer.Argument(metavar="FILE", help=SOURCE)],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Describe a data set, or anything that can be imported."""
    from bonsma_hpc.data.dataset import open_dataset

    facts = facts_of(open_dataset(file))
    print(json.dumps(facts) if as_json else as_text(facts))

"""`bonsma data`: make, import and describe data sets.

NumPy, SciPy and h5py are imported inside the commands, so that `--help` answers at once.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bonsma_hpc.cli.data_display import as_text, facts_of, progress_of
from bonsma_hpc.cli.flags import with_flags
from bonsma_hpc.cli.generate import generate
from bonsma_hpc.cli.reading import settling, with_reading
from bonsma_hpc.master.options import FrameOptions, settings_in

if TYPE_CHECKING:
    from bonsma_hpc.data.sources.source import Reading

app = typer.Typer(help="Make, import and describe data sets.", no_args_is_help=True)
app.command()(generate)

SOURCE = "A capture, an HDF5, MAT, NumPy, pickle or SigMF file, or a folder of such files."


@app.command("import")
@with_reading
@with_flags(FrameOptions, "Which frames")
def import_(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help=SOURCE)],
    out: Annotated[Path, typer.Argument(metavar="OUT.h5", help="The file to write.")],
    reading: "Reading",
    frame_length: Annotated[
        int | None,
        typer.Option(min=2, help="Samples a frame. Default: as stored, or 1024 for recordings."),
    ] = None,
    split_by_time: Annotated[
        bool,
        typer.Option("--split-by-time", help="With too few recordings: split each, with gaps."),
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
    keep_overlaps: Annotated[
        bool, settling("--keep-overlaps", help="Keep SigMF classes that overlap in time.")
    ] = False,
    **options: Any,
) -> None:
    """Convert your own data to a data set."""
    from bonsma_hpc.data.capture_lengths import length_to_split_by_time
    from bonsma_hpc.data.dataset import open_dataset
    from bonsma_hpc.data.importing import shaped, training_notes, without_zeros, write_dataset
    from bonsma_hpc.data.scan import scan
    from bonsma_hpc.data.writing import check_destination
    from bonsma_hpc.settings.loading import resolve

    check_destination(out, force, source, reading.label_file, reading.snr_file)
    choice = resolve(settings_in(FrameOptions, options)).data
    with progress_of("Opening", unit=None) as progress:
        reading = replace(
            reading, frame_length=frame_length, verify_checksums=True, progress=progress
        )
        whole = open_dataset(source, reading)
        may_shorten = split_by_time and not frame_length
        if may_shorten and (length := length_to_split_by_time(whole)) < whole.frame_length:
            whole = open_dataset(source, replace(reading, frame_length=length))
    dataset = shaped(
        whole, choice, frame_length, split_by_time=split_by_time, keep_overlaps=keep_overlaps
    )
    with progress_of("Checking") as progress:
        scanned = without_zeros(scan(dataset, progress=progress))
    print(as_text(facts_of(scanned.dataset)), flush=True)
    with progress_of("Importing") as progress:
        write_dataset(scanned.dataset, out, force, progress)
    print(f"Wrote {out} ({out.stat().st_size / 1e6:,.1f} MB)")
    for note in training_notes(scanned, out):
        print(note, file=sys.stderr)


@app.command()
@with_reading
def info(
    file: Annotated[Path, typer.Argument(metavar="FILE", help=SOURCE)],
    reading: "Reading",
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Describe a data set, or anything that can be imported."""
    from bonsma_hpc.data.dataset import open_dataset

    facts = facts_of(open_dataset(file, reading))
    print(json.dumps(facts) if as_json else as_text(facts))

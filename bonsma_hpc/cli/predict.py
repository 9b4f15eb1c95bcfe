"""`bonsma predict`."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bonsma_hpc.cli.data_display import progress_of
from bonsma_hpc.cli.reading import with_reading

if TYPE_CHECKING:
    from bonsma_hpc.data.sources.source import Reading
    from bonsma_hpc.deploy.prediction import BurstAnswer, Prediction

_REASONS = {
    "silence": "only zeros",
    "noise": "noise",
    "unfamiliar": "unlike its classes",
    "short": "shorter than a frame",
}
_SCORED = {
    "own data": "frames of the run's test split. This is its own data, so no others are scored",
    "own test file": "frames of the run's test file",
    "partly seen": "labelled frames, some of which trained the model. That is no test",
}


@with_reading
def predict(
    model: Annotated[
        Path, typer.Argument(help="A file from `bonsma export`, or one in a run's models folder.")
    ],
    file: Annotated[Path, typer.Argument(help="A capture, a folder of them, or a data set.")],
    reading: "Reading",
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one JSON object, with every frame's label.")
    ] = False,
    annotate: Annotated[
        Path | None,
        typer.Option(metavar="OUT.sigmf-meta", help="Write the bursts as SigMF annotations."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Let --annotate replace a file.")] = False,
    cut: Annotated[
        bool, typer.Option("--cut", help="Cut frames that are longer than the model's.")
    ] = False,
    any_rate: Annotated[
        bool,
        typer.Option("--any-rate", help="Another sample rate has the right samples a symbol."),
    ] = False,
) -> None:
    """Name the bursts of a capture, or classify frames and score them if they have labels."""
    from bonsma_hpc.deploy.predict import Options, predict_file
    from bonsma_hpc.deploy.runtimes import open_model

    classifier = open_model(model)
    with progress_of("Classifying", unit=None) as progress:
        options = Options(replace(reading, progress=progress), cut, any_rate, annotate, force)
        prediction = predict_file(classifier, file, options)
    if as_json:
        print(prediction.model_dump_json(exclude_none=True))
    else:
        _print_prediction(prediction)
        if annotate:
            print(f"Wrote {annotate}")
    sys.stdout.flush()
    for warning in prediction.warnings:
        print(warning, file=sys.stderr)


def _print_prediction(prediction: "Prediction") -> None:
    for heading, lines in (
        ("Trained for", prediction.conditions["in_words"]),
        ("Found", prediction.found),
        ("Left out", prediction.left_out),
    ):
        if lines:
            print(heading, *lines, sep="\n  ")
    print()
    total = len(prediction.labels)
    if prediction.bursts is None:
        counts = Counter(prediction.answers).most_common()
        _print_shares("Predicted", "Share", ((name, n, n / total) for name, n in counts))
    elif prediction.bursts:
        _print_bursts(prediction.bursts)
    else:
        print("No bursts\n")
    if prediction.by_class:
        by_class = prediction.by_class.items()
        _print_shares("True class", "Accuracy", ((c, s.frames, s.accuracy) for c, s in by_class))
    if prediction.by_snr:
        by_snr = (
            (
                f"{s.snr:g} dB",
                s.frames,
                s.accuracy if s.balanced_accuracy is None else s.balanced_accuracy,
            )
            for s in prediction.by_snr
        )
        _print_shares("SNR", "Accuracy", by_snr)
    print(_headline(prediction))


def _headline(prediction: "Prediction") -> str:
    if prediction.balanced_accuracy is None:
        return f"Classified {len(prediction.labels):,} frames; --json lists their labels."
    balanced, share = f"{prediction.balanced_accuracy:.1%}", f"{prediction.accuracy:.1%}"
    both = f" with each class counted equally ({share} of the frames)," * (share != balanced)
    scored = _SCORED.get(prediction.relation or "", "labelled frames")
    return f"Accuracy {balanced}{both} on {prediction.scored_frames:,} {scored}"


def _print_bursts(bursts: list["BurstAnswer"]) -> None:
    rows = [("File", "Start", "Length", "Class", "Probability")]
    for burst in bursts:
        # Rounding must not claim certainty.
        answer = burst.label, f"{min(burst.probability, 0.999):.1%}"
        if burst.reason:
            answer = f"{burst.label} ({_REASONS[burst.reason]})", "-"
        rows.append((burst.file, f"{burst.start:,}", f"{burst.length:,}", *answer))
    first = int(len({burst.file for burst in bursts}) == 1)
    _print_table([row[first:] for row in rows], "<>><>"[first:])


def _print_shares(subject: str, measure: str, rows: Iterable[tuple[str, int, float]]) -> None:
    figures = ((name, f"{frames:,}", f"{share:.1%}") for name, frames, share in rows)
    _print_table([(subject, "Frames", measure), *figures], "<>>")


def _print_table(rows: Sequence[Sequence[str]], alignments: str) -> None:
    """Plain text, since rich takes a millisecond a row and cuts a long path short."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    line = "  ".join(f"{{:{how}{width}}}" for how, width in zip(alignments, widths, strict=True))
    print(*(line.format(*row) for row in rows), sep="\n", end="\n\n")

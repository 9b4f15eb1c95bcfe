"""`bonsma predict`."""

import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bonsma_hpc.cli.data_display import progress_of
from bonsma_hpc.cli.display import print_table

if TYPE_CHECKING:
    from bonsma_hpc.deploy.predict import Prediction


def predict(
    model: Annotated[
        Path, typer.Argument(help="A file from `bonsma export`, or one in a run's models folder.")
    ],
    file: Annotated[Path, typer.Argument(help="A data set or a recording.")],
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one JSON object, with every frame's label.")
    ] = False,
) -> None:
    """Classify frames with a trained model, and score it if they have labels."""
    from bonsma_hpc.deploy.conditions import in_words
    from bonsma_hpc.deploy.predict import predict_file
    from bonsma_hpc.deploy.runtimes import open_model

    classifier = open_model(model)
    with progress_of("Classifying", unit=None) as progress:
        prediction = predict_file(classifier, file, progress)
    if unknown := prediction.unknown_classes:
        print(
            f"{sum(unknown.values()):,} frames are not scored: the model has no class "
            f"{', '.join(unknown)}. It has {', '.join(classifier.about.classes)}.",
            file=sys.stderr,
        )
    if as_json:
        print(prediction.model_dump_json(exclude_none=True))
    else:
        about = classifier.about
        print("Trained for", *in_words(about.conditions, about.sample_rate), sep="\n  ", end="\n\n")
        _print_prediction(prediction)


def _print_prediction(prediction: "Prediction") -> None:
    total = len(prediction.labels)
    counts = Counter(prediction.labels).most_common()
    _print_table("Predicted", "Share", ((name, n, n / total) for name, n in counts))
    if prediction.by_class:
        by_class = prediction.by_class.items()
        _print_table("True class", "Accuracy", ((c, s.frames, s.accuracy) for c, s in by_class))
    if prediction.by_snr:
        by_snr = ((f"{s.snr:g} dB", s.frames, s.accuracy) for s in prediction.by_snr)
        _print_table("SNR", "Accuracy", by_snr)
    if prediction.accuracy is None:
        print(f"Classified {total:,} frames; --json lists their labels.")
    else:
        print(f"Accuracy {prediction.accuracy:.1%} on {prediction.scored_frames:,} labelled frames")


def _print_table(subject: str, measure: str, rows: Iterable[tuple[str, int, float]]) -> None:
    print_table((subject, "Frames", measure), ((n, f"{f:,}", f"{s:.1%}") for n, f, s in rows))
    print()

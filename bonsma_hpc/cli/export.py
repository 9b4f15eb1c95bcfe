"""`bonsma export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from bonsma_hpc.deploy.export import Exported
    from bonsma_hpc.deploy.micro import MicroNeeds


def export(
    run: Annotated[Path, typer.Argument(help="The run folder.")],
    out: Annotated[
        Path, typer.Argument(help="The file: .keras, .onnx, .tflite, or .h for a C array.")
    ],
    network: Annotated[
        str | None,
        typer.Option(
            metavar="ID", help="From `bonsma status`. Default: the most accurate on validation."
        ),
    ] = None,
    int8: Annotated[bool, typer.Option("--int8", help="Quantise a .tflite or .h file.")] = False,
    data: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The run's data, if it has moved.")
    ] = None,
    test_data: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The run's test file, if it has moved.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
) -> None:
    """Write a run's trained network for Keras, ONNX, LiteRT or TFLite Micro, and check it."""
    from bonsma_hpc.deploy.export import export_run

    exported = export_run(
        run, out, network=network, int8=int8, data=data, test_data=test_data, force=force
    )
    _print_export(exported, out, int8)


def _print_export(exported: "Exported", out: Path, int8: bool) -> None:
    from bonsma_hpc.deploy.conditions import in_words

    about, check = exported.about, exported.agreement
    amplitude = "any amplitude" if about.scales_input else "the training data's amplitude"
    frames = "validation frames" if check.accuracies else "frames of noise"
    print(f"Wrote     {out}: network {about.network} in {'int8' if int8 else 'float32'}")
    print(f"Takes     frames of {about.frame_length} samples, of {amplitude}")
    print(f"Classes   {', '.join(about.classes)}")
    print(f"Size      {exported.bytes:,} bytes")
    print(f"Latency   {1000 * exported.seconds_per_frame:.3g} ms for one frame, on this CPU")
    print(
        f"Check     the trained model's label on {check.same_labels:.2%} of {check.frames:,} "
        f"{frames}; probabilities within {check.largest_difference:.2g}"
    )
    if check.accuracies:
        before, after = check.accuracies
        cost = f"; {before:.1%} in float32 ({100 * (after - before):+.1f} points)" if int8 else ""
        print(f"Accuracy  {after:.1%} on those frames{cost}")
    if exported.micro:
        _print_micro(exported.micro)
    print("Trained for", *in_words(about.conditions, about.sample_rate), sep="\n  ")


def _print_micro(micro: "MicroNeeds") -> None:
    if micro.fault:
        print(f"Micro     TFLite Micro cannot run this file ({micro.fault}); LiteRT can")
        return
    print(f"Flash     {micro.flash:,} bytes for the model in TFLite Micro, beside its code")
    if run := micro.run:
        print(f"Arena     {run.arena:,} bytes of RAM in TFLite Micro")
        print(
            f"Micro     LiteRT's label on {run.same_labels:.2%} of {run.frames:,} frames; "
            f"{1000 * run.seconds_per_frame:.3g} ms for one, on this CPU and not a microcontroller"
        )
    else:
        print("Arena     not measured: that needs the package tflite-micro, for Linux on x86-64")
    print(f"Operators {', '.join(micro.operators)}")

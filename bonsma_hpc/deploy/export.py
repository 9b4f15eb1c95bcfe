"""From a run to one model file, which appears only once it has passed its check."""

import logging
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bonsma_hpc.deploy.c_header import c_header
from bonsma_hpc.deploy.calibration import DataNotFound, Samples, draw_samples, with_fitted
from bonsma_hpc.deploy.check import Agreement, compare, latency, require_faithful
from bonsma_hpc.deploy.formats import Format, runnable_format, usable_format
from bonsma_hpc.deploy.metadata import About, attach_as_zip_member, attach_network
from bonsma_hpc.deploy.micro import MicroNeeds, micro_needs
from bonsma_hpc.deploy.quiet import quietly
from bonsma_hpc.deploy.runtimes import Classifier, Floats, load_keras_model, open_model
from bonsma_hpc.deploy.trained import trained_network
from bonsma_hpc.errors import BadInput
from bonsma_hpc.files import replacing
from bonsma_hpc.networks.network import Network

_NOISE_FRAMES = 500

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Exported:
    about: About
    bytes: int
    """Of the file, or of a C header's array."""
    seconds_per_frame: float
    agreement: Agreement
    micro: MicroNeeds | None
    """For a .tflite file or a C header."""


def export_run(
    run: Path,
    out: Path,
    *,
    network: str | None = None,
    int8: bool = False,
    data: Path | None = None,
    test_data: Path | None = None,
    force: bool = False,
) -> Exported:
    if runnable_format(usable_format(out, writing=True)) != Format.LITERT and int8:
        raise BadInput(f"--int8 is for LiteRT. Name the file {out.with_suffix(Format.LITERT)}.")
    trained = trained_network(run, network)
    _require_free(out, trained.layout.models, force)
    try:
        samples = draw_samples(trained, data, test_data)
    except DataNotFound as error:
        if int8:
            raise BadInput(f"int8 is calibrated on the run's frames. {error}") from error
        # Any frames show whether two files compute the same function.
        log.warning("The export is checked on noise, not on real frames. %s", error)
        samples = None
    log.info("Converting network %s", trained.about.network)
    about = with_fitted(trained.about, samples)
    return export_model(trained.file, about, out, samples, int8, trained.network)


def export_model(
    source: Path,
    about: About,
    out: Path,
    samples: Samples | None,
    int8: bool,
    network: Network | None = None,
) -> Exported:
    frames = samples.validation if samples else _noise(about.frame_length)
    wanted, content, micro = Format(out.suffix), b"", None
    with quietly(), tempfile.TemporaryDirectory() as folder:
        model, file = load_keras_model(source), Path(folder, f"model{runnable_format(wanted)}")
        if wanted == Format.KERAS:
            shutil.copyfile(source, file)
            attach_as_zip_member(about, file)
            if network:
                attach_network(network, file)
        elif wanted == Format.ONNX:
            from bonsma_hpc.deploy.to_onnx import write_onnx

            write_onnx(model, about, file)
        else:
            from bonsma_hpc.deploy.to_litert import litert_content

            content = litert_content(model, about, samples.training if samples and int8 else None)
            file.write_bytes(content)
            attach_as_zip_member(about, file)
        trained, exported = Classifier(about, model.predict_on_batch), open_model(file)
        agreement = compare(
            trained, exported, frames, samples.validation_labels if samples else None
        )
        require_faithful(agreement, int8)
        seconds, written = latency(exported, frames[0]), file.read_bytes()
        size = len(written)
        if content:
            micro = micro_needs(content, frames, trained, exported)
    if micro and wanted == Format.C_HEADER:
        if micro.fault:
            raise BadInput(
                f"TFLite Micro cannot run network {about.network} ({micro.fault}), so no header "
                "was written. Choose another network with --network, or export a .tflite file."
            )
        size, written = len(content), c_header(out.stem, content, about, micro).encode()
    with replacing(out) as partial:
        partial.write_bytes(written)
    return Exported(about, size, seconds, agreement, micro)


def _require_free(out: Path, models: Path, force: bool) -> None:
    if out.is_dir():
        raise BadInput(f"{out} is a folder. Give the name of a file.")
    if out.exists() and out.parent.resolve() == models.resolve():
        raise BadInput(f"{out} is among the run's own models. Give a name outside {models}.")
    if out.exists() and not force:
        raise BadInput(f"{out} exists. Give another name, or replace it with --force.")
    if not out.parent.is_dir() or not os.access(out.parent, os.W_OK):
        raise BadInput(f"Cannot write in {out.parent}. Give a folder that exists and is yours.")


def _noise(frame_length: int) -> Floats:
    return np.random.default_rng(0).standard_normal((_NOISE_FRAMES, frame_length, 2), np.float32)

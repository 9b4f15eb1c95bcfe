"""What is fitted to a final model's data beside its weights, and is kept in the model's file."""

import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from bonsma_hpc.data.scan import digests_of
from bonsma_hpc.data.sketch import SKETCHED_FRAMES, Sketch
from bonsma_hpc.files import append_to_zip
from bonsma_hpc.keys import generator_for
from bonsma_hpc.receiver.calibrating import fit_calibration
from bonsma_hpc.receiver.features import Floats
from bonsma_hpc.receiver.rule import Calibration, Screen
from bonsma_hpc.receiver.screening import Examples, Places, fit_screen

_ZIP_MEMBER = "bonsma-fitted.json"
_CALIBRATION_FRAMES, _BURST_FRAMES = 16_384, 32


class Fitted(BaseModel):
    """A model from before metadata 3 has none of this."""

    calibration: Calibration | None = None
    screen: Screen | None = None
    seen: list[Sketch] = []
    """Of the frames that it was trained or selected on."""

    def store_in(self, keras_file: Path) -> None:
        append_to_zip(keras_file, _ZIP_MEMBER, self.model_dump_json())

    @staticmethod
    def stored_in(keras_file: Path) -> "Fitted":
        member = zipfile.Path(keras_file, _ZIP_MEMBER)
        return Fitted.model_validate_json(member.read_bytes()) if member.exists() else Fitted()


def fit(
    probabilities: Callable[[Places], Floats],
    training: Examples,
    validation: Examples,
    frame_length: int,
    tick: Callable[[], None] = lambda: None,
) -> Fitted:
    """`probabilities` gives the model's outputs for some of the validation frames."""
    places = _in_stretches(len(validation.labels))
    snrs = None if validation.snrs is None else validation.snrs[places]
    return Fitted(
        calibration=fit_calibration(probabilities(places), validation.labels[places], snrs),
        screen=fit_screen(training, validation, frame_length, tick),
        seen=[_sketch(training, validation)],
    )


def _in_stretches(frames: int) -> Places:
    """A sample of bounded size, in which neighbours stay together."""
    order = generator_for("calibration").permutation(-(-frames // _BURST_FRAMES))
    return np.flatnonzero(
        (order < _CALIBRATION_FRAMES // _BURST_FRAMES).repeat(_BURST_FRAMES)[:frames]
    )


def _sketch(training: Examples, validation: Examples) -> Sketch:
    first, frames = len(training.labels), len(training.labels) + len(validation.labels)
    places = np.sort(generator_for("sketch").permutation(frames)[:SKETCHED_FRAMES])
    parts = ((training, places[places < first]), (validation, places[places >= first] - first))
    digests = [digests_of(part.read(own)) for part, own in parts if len(own)]
    return Sketch.of(np.concatenate(digests), frames)

"""What `predict` answers. The fields are the keys of `--json`, which leaves out what is None."""

from typing import Any, Literal

from pydantic import BaseModel, Field

Relation = Literal["own data", "own test file", "own training file", "partly seen"]


class Row(BaseModel):
    frames: int
    accuracy: float
    balanced_accuracy: float | None = None
    """Only where the row has unequal classes."""
    snr: float | None = None


class BurstAnswer(BaseModel):
    file: str
    start: int
    length: int
    """Both in the file's samples."""
    label: str
    """A class, or "unknown"."""
    probability: float
    """Of that class. 0 for "unknown"."""
    reason: str | None = None
    """Why it is unknown."""


class Scores(BaseModel):
    accuracy: float | None = None
    """The share of the scored frames whose entry in `labels` is right."""
    balanced_accuracy: float | None = None
    """The mean of the classes' accuracies."""
    scored_frames: int | None = None
    by_class: dict[str, Row] | None = None
    by_snr: list[Row] | None = None
    snr_bin: float | None = None
    """Where SNRs are continuous, the width in dB of the bins whose centres `by_snr` gives."""
    unknown_classes: dict[str, int] | None = None
    """Frames for each label that the model does not have. They are not scored."""


class Prediction(Scores):
    labels: list[str] = Field(repr=False)
    """The likeliest class of each frame, even of noise."""
    bursts: list[BurstAnswer] | None = None
    """Of recordings."""
    answers: list[str] | None = Field(None, repr=False)
    """Of an array of frames: each one's class, or "unknown"."""
    probabilities: list[float] | None = Field(None, repr=False)
    relation: Relation | None = None
    """Of the file to the model's run, if it has one."""
    seen_frames: int | None = None
    """If "partly seen", about how many of its frames the model was trained or selected on."""
    found: list[str]
    left_out: list[str]
    warnings: list[str]
    conditions: dict[str, Any]
    """What the model was trained for: the figures that are known, and `in_words`."""

"""A trial, which is one training of one network: what is asked, and what came of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from pydantic import BaseModel, ConfigDict

from bonsma_hpc.keys import digest
from bonsma_hpc.networks.network import Network
from bonsma_hpc.settings.schema import Precision, Schedule, Symmetry

Stage = Literal["short", "full", "final"]
"""The two rungs of a search, and the long training that gives a model."""

# For building and validating: about what a CPU core trains in a second.
_FIXED_WORK = 15 * 10**9


class Origin(BaseModel):
    """A trained model whose weights a training starts from."""

    model_config = ConfigDict(frozen=True)

    sha256: str
    outputs: tuple[int | None, ...]
    """For each class of the data, the model's output for it, if it has one."""


class Recipe(BaseModel):
    """Everything but the network and the data that decides a training's result."""

    model_config = ConfigDict(frozen=True)

    seed: int
    steps: int
    batch_size: int
    learning_rate: float
    full_rate_parameters: int = 0
    """A larger network learns more slowly, in proportion. 0 for one rate at every size."""
    schedule: Schedule = "constant"
    clip_norm: float = 0.0
    weight_decay: float = 0.0
    scale_input: bool = False
    augmentations: tuple[Symmetry, ...] = ()
    time_shift: float = 0.0
    """Each frame is delayed by up to this many samples, either way."""
    frequency_offset: float = 0.0
    """And moved by up to this many cycles a sample."""
    added_noise: float = 0.0
    """And gets white noise of up to this times its power."""
    balance_classes: bool = False
    """The classes are unequal in the data, and count equally in the batches and in every score."""
    window_frames: int = 0
    """Large data is shuffled, and read, in windows of this many frames. 0 for all at once."""
    validate_every: int = 0
    """Steps between validations, besides the one at the end. The best one counts."""
    max_validation_frames: int = 0
    precision: Precision = "float32"
    threads: int = 1
    origin: Origin | None = None
    final: bool = False
    """Save the model and score it on the test split."""

    def for_size(self, parameters: int) -> "Recipe":
        """With the rate for such a network: a large one barely learns at a small one's rate."""
        share = min(1.0, (self.full_rate_parameters or parameters) / parameters)
        return self.model_copy(update={"learning_rate": self.learning_rate * share})


@dataclass(frozen=True)
class Trial:
    network: Network
    recipe: Recipe
    stage: Stage = "full"

    @cached_property
    def key(self) -> str:
        # Without defaults, so that giving recipes a new option changes no stored key.
        return digest([self.network.id, self.recipe.model_dump(exclude_defaults=True)])[:16]

    @property
    def work(self) -> int:
        """Its cost by arithmetic, so that it is the same on every machine."""
        frames = self.recipe.steps * self.recipe.batch_size
        return self.network.work * frames + _FIXED_WORK


class SavedModel(BaseModel):
    file: str
    sha256: str


class Score(BaseModel):
    correct: int
    frames: int
    class_mean: float | None = None
    """The mean of the classes' accuracies, where they have unequal numbers of frames."""
    effective_frames: float | None = None
    """How many independent frames would give as precise a figure, where that is another number."""

    @property
    def accuracy(self) -> float:
        return self.share if self.class_mean is None else self.class_mean

    @property
    def share(self) -> float:
        """Of the frames, those that are right, whatever their class."""
        return self.correct / self.frames


class SnrScore(Score):
    snr: float


class OffsetScore(Score):
    offset: float


class Assessment(BaseModel):
    """How a final model does on the test split."""

    overall: Score | None = None
    """None for a model that a run of format 1 to 3 trained."""
    confusion: list[list[int]] = []
    """Frames of each true class (rows) by predicted class."""
    by_snr: list[SnrScore] = []
    """Ascending, and empty for data without SNRs."""
    snr_bin: float | None = None
    """Where SNRs are continuous, the width in dB of the bins whose centres `by_snr` gives."""
    by_phase: list[OffsetScore] = []
    """In degrees, on a sample of the split."""
    by_frequency: list[OffsetScore] = []
    """In cycles for each sample, on the same frames."""
    by_time_shift: list[OffsetScore] = []
    """In samples, on the same frames. Empty for a model that a run of format 1 trained."""


class Result(BaseModel):
    validation_accuracy: float = 0.0
    validation: Score | None = None
    """What that accuracy rests on. None before format 4."""
    diverged: str | None = None
    test_accuracy: float | None = None
    assessment: Assessment | None = None
    model: SavedModel | None = None
    setup_seconds: float = 0.0
    """Building the model, its first step and its last validation."""
    step_seconds: float = 0.0
    """The mean of the later steps, with their share of the other validations."""
    seconds: float = 0.0
    """All that the attempt which finished took."""
    cpu_seconds: float = 0.0
    trainer_bytes: int = 0
    """The private memory of the trainer afterwards."""
    lacked_bfloat16: bool = False
    """Its recipe asked for that, and the attempt which finished had to use float32."""

    @property
    def test_share(self) -> float | None:
        overall = self.assessment and self.assessment.overall
        return overall.share if overall and overall.class_mean is not None else None

"""The settings that decide a run's answer, and the presets that fill them in."""

import re
import reprlib
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from bonsma_hpc.networks.layers import KINDS, Activation
from bonsma_hpc.networks.limits import MAX_BRANCHES
from bonsma_hpc.networks.microcontroller import is_recurrent, memory_bound
from bonsma_hpc.networks.network import Network
from bonsma_hpc.networks.signal_layers import VIEWS
from bonsma_hpc.settings.names import PLUGIN, Algorithm, SpaceKind, Target

Baseline = Literal["lstm", "resnet", "resnext", "cnn", "ulcnn", "pet-cgdnn"]
Preset = Literal["fast", "paper"]
Presets = dict[str, dict[str, Any]]
Precision = Literal["float32", "bfloat16"]
Symmetry = Literal["negation", "conjugation", "rotation"]
Objective = Literal["parameters", "macs"]
Schedule = Literal["constant", "cosine"]

# A cap may be set out of reach, but NumPy must be able to hold it.
_MAX_COUNT = 2**63 - 1
_MAX_STEPS, _MAX_EPOCHS, _MAX_GENERATIONS = 10**9, 10**6, 10**9

Seed = Annotated[int, Field(ge=0, strict=True)]
Count = Annotated[int, Field(ge=1, le=_MAX_COUNT, strict=True)]
CountOrZero = Annotated[int, Field(ge=0, le=_MAX_COUNT, strict=True)]
Fraction = Annotated[float, Field(ge=0, le=1, strict=True)]
Positive = Annotated[float, Field(gt=0, strict=True)]
NotNegative = Annotated[float, Field(ge=0, strict=True)]

# They leave half of a common Cortex-M4's memory to the runtime's code and the application.
_BUDGET = {"max_flash": 256_000, "max_ram": 128_000}
_PARTS = {"activations": get_args(Activation), "views": VIEWS, "layers": KINDS}


def _or_plugin(names: Any) -> BeforeValidator:
    """A union would answer a mistyped name with two errors."""
    built_in = TypeAdapter(names).validate_python
    return BeforeValidator(lambda name: name if str(name).startswith(PLUGIN) else built_in(name))


def _checked(network: Baseline | Network) -> Baseline | Network:
    if isinstance(network, Network):
        network.check()
    return network


def _bytes_in(typed: Any) -> Any:
    if not isinstance(typed, str):
        return typed
    # ByteSize would read only the start of "1,000 kB" or "64 kB of RAM".
    if not re.fullmatch(r"\d{1,12}(\.\d{1,6})? *([km]i?b|[kmb])?", typed.strip(), re.IGNORECASE):
        raise ValueError(f"{reprlib.repr(typed)} is not a size. Write it like 64000, 64kB or 1MiB")
    return int(TypeAdapter(ByteSize).validate_python(typed.strip()))


Bytes = Annotated[Count, BeforeValidator(_bytes_in)]
GivenNetwork = Annotated[Baseline | Network, AfterValidator(_checked)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class SearchSettings(Section):
    """The defaults are Table II of the paper, and the constants that its text gives."""

    population: Annotated[Count, Field(ge=2, le=1000)] = 6
    offspring: Annotated[Count, Field(le=1000)] | None = None
    generations: Annotated[CountOrZero, Field(le=_MAX_GENERATIONS)] = 10
    objective: Objective = "parameters"
    max_parameters: Count = 100_000
    max_macs: Count | None = None
    max_activations: Count = 4096
    target: Target | None = None
    max_flash: Bytes | None = None
    max_ram: Bytes | None = None
    max_work: Positive | None = None
    trials: Annotated[Count, Field(le=10_000)] = 100
    tournament_size: Count = 2
    swap_probability: Fraction = 0.6
    crossover_rate: Fraction | None = None
    crossover_rate_memory: Fraction = 0.3
    mutation_rate_range: tuple[Fraction, Fraction] = (0.5, 1.0)
    mutation_rate_speed: Annotated[NotNegative, Field(le=10)] = 0.22
    local_search_mutants: Annotated[CountOrZero, Field(le=100)] = 2
    local_search_growth: NotNegative = 0.05
    local_search_accuracy_loss: Fraction = 0.005
    sharing: bool = True
    sharing_radius: Positive = 0.2
    sharing_exponent: Positive = 2.0
    convergence_generations: Count = 3
    convergence_threshold: NotNegative = 1e-4
    stop_at_target: bool = True
    target_accuracy: Fraction = 0.9
    target_parameters: Count = 10_000
    size_scale: Literal["linear", "log"] = "linear"
    racing: bool = False
    race_margin: Fraction = 0.01
    race_floor: Fraction = 0.7
    useful_share: Fraction = 0.0
    screening: Count = 1
    lag: Annotated[CountOrZero, Field(le=100)] = 0
    start_from: tuple[GivenNetwork, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _fill_in_budget(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and given.get("target")):
            return given
        return given | {name: most for name, most in _BUDGET.items() if given.get(name) is None}

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if not self.target and (self.max_flash or self.max_ram):
            raise ValueError("max_flash and max_ram need a target: add --target microcontroller")
        if self.tournament_size > self.population:
            raise ValueError("tournament_size must not exceed population")
        if self.mutation_rate_range[0] > self.mutation_rate_range[1]:
            raise ValueError("mutation_rate_range must be [low, high]")
        return self

    @property
    def is_screened(self) -> bool:
        """Whether BO-NSMA's mutants share its children's batch, and do not follow it."""
        return self.racing or self.screening > 1 or self.lag > 0

    def admits(self, network: Network) -> bool:
        """Whether it is within the size caps and any network's limits, and suits the target."""
        return (
            network.parameters <= self.max_parameters
            and network.macs <= (self.max_macs or network.macs)
            and network.activations <= self.max_activations * network.frame_length
            and network.is_within_limits
            and not self.target_objection(network)
        )

    def target_objection(self, network: Network) -> str | None:
        """Words to follow a network's name. None if it suits the target."""
        if not (self.max_flash and self.max_ram):
            return None
        if is_recurrent(network):
            return "has an LSTM or a GRU, which cannot be exported in int8"
        flash, ram = memory_bound(network)
        if flash <= self.max_flash and ram <= self.max_ram:
            return None
        return (
            f"may take {flash:,} bytes of flash and {ram:,} of RAM, where --max-flash allows "
            f"{self.max_flash:,} and --max-ram {self.max_ram:,}"
        )


class SpaceSettings(Section):
    """Which search space, and the bounds of Table I."""

    kind: Annotated[SpaceKind | str, _or_plugin(SpaceKind)] = "paper"
    initial_blocks: Annotated[Count, Field(le=100)] = 8
    max_blocks: Annotated[Count, Field(ge=2)] = 10
    max_dense_layers: Annotated[CountOrZero, Field(le=100)] = 4
    max_length: Annotated[Count, Field(ge=3)] = 20
    max_width: Annotated[Count, Field(le=MAX_BRANCHES)] = 32
    max_depth: Annotated[Count, Field(le=100)] = 4
    max_channels: Annotated[Count, Field(ge=4)] = 140
    dense_probability: Fraction = 0.4
    pool_probability: Fraction = 0.5
    resize_probability: Fraction = 0.0
    scale_initial_weights: bool = False
    activations: tuple[str, ...] | None = None
    views: tuple[str, ...] | None = None
    layers: tuple[str, ...] | None = None

    @field_validator(*_PARTS, mode="before")
    @classmethod
    def _in_order(cls, typed: Any, info: ValidationInfo) -> tuple[str, ...] | None:
        """In one spelling and order, so that a run resumes however they are typed."""
        if typed is None:
            return None
        known = _PARTS[str(info.field_name)]
        listed = typed if isinstance(typed, list | tuple | set) else [typed]
        names = {re.sub("[ -]", "_", str(name).strip().lower()) for name in listed}
        if not names or not names <= set(known):
            wrong = ", ".join(sorted(names - set(known))) or "none"
            raise ValueError(f"list one or more of {', '.join(known)}; not {wrong}")
        return tuple(name for name in known if name in names)

    @property
    def banned(self) -> frozenset[str]:
        """What no network's `parts` may include. "linear" is no activation, and never banned."""
        left_out = ({*known} - {*(getattr(self, name) or known)} for name, known in _PARTS.items())
        return frozenset[str]().union(*left_out) - {"linear"}


class Budget(Section):
    """How long a training is, in steps or in epochs."""

    steps: Annotated[CountOrZero, Field(le=_MAX_STEPS)] | None = None
    epochs: Annotated[CountOrZero, Field(le=_MAX_EPOCHS)] | None = None
    batch_samples: Count = 16_384
    """Without `training.batch_size`, long frames get small batches, so steps cost alike."""

    @model_validator(mode="after")
    def _check_one_unit(self) -> Self:
        if (self.steps is None) == (self.epochs is None):
            raise ValueError("give steps or epochs, not both")
        return self


class TrainingSettings(Budget):
    steps: Annotated[Count, Field(le=_MAX_STEPS)] | None = None
    epochs: Annotated[Count, Field(le=_MAX_EPOCHS)] | None = None
    batch_size: Count | None = None
    learning_rate: Positive
    full_rate_parameters: CountOrZero = 0
    schedule: Schedule
    clip_norm: NotNegative
    weight_decay: NotNegative = 0.0
    short_share: Annotated[Positive, Field(lt=1)] = 0.25
    scale_input: bool
    augment: bool
    locked: bool = True
    """Augment only with the data's own symmetries: no other phase, time shift or frequency."""
    time_shift: NotNegative = 8.0
    """Samples either way."""
    frequency_offset: Annotated[NotNegative, Field(le=0.5)] = 0.001
    """Cycles a sample either way."""
    added_noise: Annotated[NotNegative, Field(le=100)] = 0.0
    """The most power, over the frame's own."""
    validate_each_epoch: bool
    max_validation_frames: CountOrZero
    precision: Precision | Literal["auto"]
    threads: Annotated[Count, Field(le=256)] = 1


class FinalSettings(Budget):
    max_work: Positive | None = None
    """Of each network that a search has found. A costly one gets fewer steps."""
    networks: Count = 8
    wanted_parameters: CountOrZero | tuple[CountOrZero, ...] = 0


class DataSettings(Section):
    """Which of a data set's frames a run uses."""

    classes: tuple[str, ...] = ()
    exclude_classes: tuple[str, ...] = ()
    min_snr: float | None = None
    max_snr: float | None = None
    per_cell: Count | None = None


_BONSMA_SWITCHES = ("racing", "sharing", "crossover_rate")
# A resumed run brings its own settings, which may be what does not suit another --algorithm.
_ONE_ALGORITHM_A_RUN = "If the run folder holds another algorithm's search, give a new one"


class Settings(Section):
    preset: Preset
    algorithm: Annotated[Algorithm | str, _or_plugin(Algorithm)] = "bonsma"
    network: GivenNetwork | None = None
    """If set, this network is trained and there is no search."""
    seed: Seed = 0
    split_seed: Seed = 0
    data: DataSettings = DataSettings()
    search: SearchSettings = SearchSettings()
    space: SpaceSettings = SpaceSettings()
    training: TrainingSettings
    final: FinalSettings

    @model_validator(mode="before")
    @classmethod
    def _fill_in_by_algorithm(cls, given: Any) -> Any:
        """The part of a preset that depends on the algorithm."""
        if not isinstance(given, dict):
            return given
        algorithm, fast = given.get("algorithm", "bonsma"), given.get("preset") == "fast"
        blocks = "radio" if fast else "paper"
        kind = algorithm if algorithm in get_args(SpaceKind) else blocks
        space = given.get("space", {})
        return given | {"space": {"kind": kind} | space} if isinstance(space, dict) else given

    @field_validator("search")
    @classmethod
    def _check_switches(cls, search: SearchSettings, info: ValidationInfo) -> SearchSettings:
        algorithm, untouched = info.data.get("algorithm", "bonsma"), SearchSettings()
        for name in _BONSMA_SWITCHES:
            if algorithm != "bonsma" and getattr(search, name) != getattr(untouched, name):
                raise ValueError(
                    f"{name} is for the algorithm bonsma, so leave it out for {algorithm}. "
                    + _ONE_ALGORITHM_A_RUN
                )
        return search

    @field_validator("space")
    @classmethod
    def _check_space(cls, space: SpaceSettings, info: ValidationInfo) -> SpaceSettings:
        if info.data.get("algorithm") == "samunet" and space.kind != "samunet":
            raise ValueError(
                "the algorithm samunet learns which of its own space's mutations pay, so leave "
                f'out kind = "{space.kind}". {_ONE_ALGORITHM_A_RUN}'
            )
        return space

    def admits(self, network: Network) -> bool:
        """Whether it is within the size caps, and uses only what [space] allows."""
        return self.search.admits(network) and self.space.banned.isdisjoint(network.parts)


FINE_TUNING: Presets = {
    "known classes": {
        "training": {"learning_rate": 0.001, "added_noise": 0.6},
        "final": {"steps": 200},
    },
    "new classes": {
        "training": {"learning_rate": 0.01, "added_noise": 0.6},
        "final": {"steps": 400},
    },
}
"""In place of a preset's, for a training that goes on from a model."""
DEFAULT_PRESET: Preset = "fast"
PRESETS: Presets = {
    "paper": {
        "training": {
            "epochs": 10,
            "batch_size": 256,
            "learning_rate": 0.001,
            "schedule": "constant",
            "clip_norm": 0.0,
            "scale_input": False,
            "augment": False,
            "validate_each_epoch": True,
            "max_validation_frames": 0,
            "precision": "float32",
        },
        "final": {"epochs": 80},
    },
    "fast": {
        "search": {
            "population": 16,
            "generations": 10,
            "max_parameters": 25_000,
            "stop_at_target": False,
            "size_scale": "log",
            "race_floor": 0.9,
            "useful_share": 0.9,
            "screening": 8,
            "lag": 2,
        },
        "space": {"initial_blocks": 3, "resize_probability": 0.25, "scale_initial_weights": True},
        "training": {
            "steps": 600,
            "batch_samples": 8192,
            "learning_rate": 0.03,
            "full_rate_parameters": 25_000,
            "schedule": "cosine",
            "clip_norm": 1.0,
            "weight_decay": 0.03,
            "scale_input": True,
            "augment": True,
            "locked": False,
            "validate_each_epoch": False,
            "max_validation_frames": 20_000,
            "precision": "auto",
        },
        "final": {
            "steps": 18_000,
            "max_work": 8e11,
            "wanted_parameters": (10_000, 2000, 500, 1000),
        },
    },
}

"""The generator's defaults and limits, apart from NumPy so that `--help` can show them at once."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from bonsma_hpc.errors import BadInput

Range = tuple[float, float]
_Value = TypeVar("_Value", int, float, Range)

SAMPLE_RATE = 200_000.0  # Hz
SET_NAMES = ("field", "baseline", "extended")
DEFAULT_SET = "field"
DEFAULT_PER_CELL = 1000
DEFAULT_SEED = 0


@dataclass(frozen=True)
class Setting(Generic[_Value]):
    option: str
    default: _Value
    lowest: float
    highest: float
    unit: str = ""

    @property
    def limits(self) -> str:
        return f"{self.lowest:,.10g} to {self.highest:,.10g} {self.unit}".strip()

    def check(self, value: _Value) -> None:
        ends = _ends(value)
        if not all(self.lowest <= end <= self.highest for end in ends):
            raise BadInput(f"{self.option} is {as_typed(value)}. Give {self.limits}.")
        if ends[0] > ends[1]:
            raise BadInput(f"{self.option} is {as_typed(value)}. Give the lower end first.")


def as_typed(value: float | Range) -> str:
    return ":".join(dict.fromkeys(str(end).removesuffix(".0") for end in _ends(value)))


def _ends(value: float | Range) -> Range:
    return value if isinstance(value, tuple) else (value, value)


TIMING_OFFSET = Setting("--timing-offset", 0.0, 0, 16, "samples")
K_FACTOR = Setting("--k-factor", 4.0, 0, 1e6)
# These two defaults are the field set's. The paper's sets have no offsets.
FREQUENCY_OFFSET = Setting("--frequency-offset", 2000.0, 0, SAMPLE_RATE / 2, "Hz")
PHASE_OFFSET = Setting("--phase-offset", 180.0, 0, 180, "degrees")

# The sound of the analog classes repeats after 10,000 samples.
FRAME_LENGTH = Setting("--frame-length", 128, 16, 8192, "samples")
MIN_SNR = Setting("--min-snr", -6, -40, 60, "dB")
MAX_SNR = Setting("--max-snr", 18, -40, 60, "dB")

# A little past 3 and 8, since a model is weakest at the edge of what it has seen.
SAMPLES_PER_SYMBOL = Setting[Range]("--samples-per-symbol", (2.8, 8.4), 2, 64)
CLOCK_OFFSET = Setting("--clock-offset", 100.0, 0, 10_000, "ppm")
# Below these, a pulse is too long to be cut off six symbols from its centre.
ROLL_OFF = Setting[Range]("--roll-off", (0.2, 0.5), 0.1, 1)
BANDWIDTH_TIME = Setting[Range]("--bandwidth-time", (0.3, 0.5), 0.2, 10)
GFSK_INDEX = Setting[Range]("--gfsk-index", (0.45, 1.2), 0.1, 10)
CPFSK_INDEX = Setting[Range]("--cpfsk-index", (0.4, 0.8), 0.1, 10)
FM_DEVIATION = Setting[Range]("--fm-deviation", (40_000.0, 90_000.0), 1000, SAMPLE_RATE / 2, "Hz")
AM_DEPTH = Setting[Range]("--am-depth", (0.3, 0.9), 0.05, 1)

ECHO = Setting("--echo", 0.15, 0, 1)
IQ_IMBALANCE = Setting("--iq-imbalance", 0.05, 0, 0.5)
DC_OFFSET = Setting("--dc-offset", 0.05, 0, 1)

# A setting, its parameter of the command and its field in a channel or a set have the same name.
BY_NAME: dict[str, Setting[Any]] = {
    name.lower(): value for name, value in globals().items() if isinstance(value, Setting)
}


def check_limits(record: object) -> None:
    """Of each field that is a setting."""
    for name, value in vars(record).items():
        if name in BY_NAME:
            BY_NAME[name].check(value)

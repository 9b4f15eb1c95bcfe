"""What --sample-rate, --signal-at, --resample and --resample-to do to a recording."""

import math
from dataclasses import replace
from fractions import Fraction

from bonsma_hpc.data.rates import same_rate
from bonsma_hpc.data.sources.recordings.burst_frames import Signal
from bonsma_hpc.data.sources.recordings.resampling import MOST_FACTOR, ratio_near
from bonsma_hpc.data.sources.recordings.tuner import Band
from bonsma_hpc.data.sources.source import LayoutError, Reading
from bonsma_hpc.errors import BadInput


def check_tuning(reading: Reading) -> None:
    for flag, value, unit in (
        ("--sample-rate", reading.sample_rate, " of Hz"),
        ("--resample-to", reading.resample_to, " of Hz"),
        ("--resample", reading.resample, ", such as 0.5 to halve the rate"),
    ):
        if value is not None and not 0 < value < math.inf:
            raise BadInput(f"{flag} is {value:g}. Give a positive number{unit}.")
    if reading.resample and reading.resample_to:
        raise BadInput("--resample and --resample-to both set the new rate. Give one.")


def recorded_rate(stated: float | None, reading: Reading) -> float | None:
    """`stated` is what the file says."""
    if stated and reading.sample_rate and not same_rate(stated, reading.sample_rate):
        raise LayoutError(
            f"it states its sample rate, {stated:,.10g} Hz. Leave out --sample-rate, which does "
            "not resample."
        )
    return stated or reading.sample_rate


def final_rate(rate: float | None, reading: Reading) -> float | None:
    return reading.resample_to or (rate and float(rate * _ratio(rate, reading)))


def retuned(signal: Signal, rate: float | None, reading: Reading) -> Signal:
    """A signal whose band is known already is shifted by that, and not by --signal-at."""
    band = signal.band
    if reading.signal_at and band == Band():
        if not abs(centre := reading.signal_at / _needed(rate, "--signal-at")) <= 0.5:
            raise LayoutError(
                f"--signal-at is {reading.signal_at:,.10g} Hz, outside the recorded ±"
                f"{(rate or 0) / 2:,.10g} Hz. Give the signal's frequency less the tuned one."
            )
        band = Band(centre, centre)
    ratio = _ratio(rate, reading)
    is_same = band == signal.band and ratio == signal.ratio
    return signal if is_same else replace(signal, band=band, ratio=ratio)


def tuning_in_words(reading: Reading) -> list[str]:
    lines = [f"Shifted from {reading.signal_at:+,.10g} Hz to 0"] if reading.signal_at else []
    if reading.resample_to:
        lines.append(f"Resampled to {reading.resample_to:,.10g} Hz")
    elif reading.resample:
        lines.append(f"Resampled by {ratio_near(reading.resample)}")
    return lines


def _ratio(rate: float | None, reading: Reading) -> Fraction | int:
    if reading.resample_to:
        factor = reading.resample_to / _needed(rate, "--resample-to")
    elif (factor := reading.resample or 1) == 1:
        return 1
    if not 1 / MOST_FACTOR <= factor <= MOST_FACTOR:
        raise LayoutError(
            f"it would be resampled by {factor:g}, and the limit is {MOST_FACTOR:,} either way. "
            "--resample takes a factor, and --resample-to a rate in Hz."
        )
    return ratio_near(factor)


def _needed(rate: float | None, flag: str) -> float:
    if rate is None:
        raise LayoutError(f"{flag} needs its sample rate. Give that in Hz with --sample-rate.")
    return rate

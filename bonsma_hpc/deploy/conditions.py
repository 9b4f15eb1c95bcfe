"""The signals that a model was trained for, as figures and in words."""

from pydantic import BaseModel

from bonsma_hpc.runs.record import DataFacts
from bonsma_hpc.trials.trial import Recipe


class Conditions(BaseModel):
    """None stands for unknown. Offsets hold either way, and frequencies are in cycles a sample."""

    any_phase: bool
    any_timing: bool
    time_shift: float
    """The samples by which training moved frames."""
    frequency_offset: float
    """What training added to that of the data."""
    data_frequency_offset: float | None
    snr_range: tuple[float, float] | None
    samples_per_symbol: tuple[float, float] | None


def conditions_of(data: DataFacts, recipe: Recipe) -> Conditions:
    signals, rate = data.signals, data.sample_rate
    return Conditions(
        any_phase="rotation" in recipe.augmentations or bool(signals and signals.any_phase),
        any_timing=signals is not None
        and (signals.any_timing or 2 * recipe.time_shift >= signals.samples_per_symbol[1]),
        time_shift=recipe.time_shift,
        frequency_offset=recipe.frequency_offset,
        data_frequency_offset=signals.frequency_offset / rate if signals and rate else None,
        snr_range=data.training_snr_range,
        samples_per_symbol=signals.samples_per_symbol if signals else None,
    )


def in_words(conditions: Conditions | None, sample_rate: float | None) -> list[str]:
    """Each phrase goes on from "Trained for"."""
    rate = f"{sample_rate:,.10g} samples a second" if sample_rate else "its data's sample rate"
    if conditions is None:
        return [rate, "conditions that this file does not record: export it again from its run"]
    snrs, symbol = conditions.snr_range, conditions.samples_per_symbol
    return [
        "any carrier phase"
        if conditions.any_phase
        else "a locked carrier: only the phases that its data had",
        _timing(conditions),
        _frequency(conditions, sample_rate),
        f"an SNR of {_span(snrs)} dB" if snrs else "the SNRs that its data had",
        f"{rate}, and {_span(symbol)} samples a symbol" if symbol else rate,
    ]


def _timing(conditions: Conditions) -> str:
    if conditions.any_timing:
        return "any symbol timing"
    if shift := conditions.time_shift:
        return f"any symbol timing, if a symbol is at most {2 * shift:g} samples long"
    return "locked timing: only the symbol timings that its data had"


def _frequency(conditions: Conditions, sample_rate: float | None) -> str:
    def amount(cycles: float) -> str:
        hertz = f" ({cycles * sample_rate:,.6g} Hz)" if sample_rate else ""
        return f"up to {100 * cycles:.3g}% of the sample rate{hertz} either way"

    added, own = conditions.frequency_offset, conditions.data_frequency_offset
    if own is not None:
        return (
            f"a frequency offset of {amount(own + added)}" if own + added else "no frequency offset"
        )
    if added:
        return f"a frequency offset of {amount(added)}, on top of any that its data had"
    return "only the frequency offsets that its data had"


def _span(bounds: tuple[float, float]) -> str:
    low, high = bounds
    return f"{low:.3g}" if low == high else f"{low:.3g} to {high:.3g}"

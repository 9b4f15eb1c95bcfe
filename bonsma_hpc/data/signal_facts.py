"""What a generated file's `generator` attribute says of its signals."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from bonsma_hpc.signals.sets import SETS

_Size = Annotated[FiniteFloat, Field(ge=0, strict=True)]


class SignalFacts(BaseModel):
    samples_per_symbol: tuple[float, float]
    frequency_offset: float
    """In Hz, either way."""
    any_phase: bool
    any_timing: bool


class _Generator(BaseModel):
    set: Literal["baseline", "extended", "field"]
    samples_per_symbol: tuple[_Size, _Size] | None = None
    frequency_offset: _Size
    phase_offset: _Size
    timing_offset: _Size = 0.0


def signal_facts(attribute: str | None) -> SignalFacts | None:
    """None unless `bonsma data generate` wrote it: other programs may use the same name."""
    try:
        generator = _Generator.model_validate_json(attribute or "")
    except ValidationError:
        return None
    fixed = SETS.get(generator.set)
    span = (fixed.samples_per_symbol,) * 2 if fixed else generator.samples_per_symbol
    if not span or not 0 < span[0] <= span[1]:
        return None
    return SignalFacts(
        samples_per_symbol=span,
        frequency_offset=generator.frequency_offset,
        any_phase=generator.phase_offset >= 180,
        # The paper's sets start their frames at any whole sample, but at none between.
        any_timing=not fixed or generator.timing_offset >= 0.5,
    )

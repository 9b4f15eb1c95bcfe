"""What a run's models take once exported, kept so that a report need not convert them."""

from pydantic import BaseModel, TypeAdapter, ValidationError

from bonsma_hpc.files import write_text
from bonsma_hpc.runs.layout import Layout


class ExportCost(BaseModel):
    """Of a model in LiteRT's format: in int8 if its run has a target, and otherwise in float32."""

    flash: int | None = None
    arena: int | None = None
    seconds_per_frame: float | None = None
    measured_with: str | None = None
    """The runtime and the CPU."""
    accuracies: tuple[float, float] | None = None
    """Before and after int8, on the same validation frames."""
    refusal: str | None = None
    """Why there is no export."""


ExportCosts = dict[str, ExportCost]
"""By the checksum of the model's file."""
_COSTS = TypeAdapter(ExportCosts)


def read_export_costs(layout: Layout) -> ExportCosts:
    """What is missing or damaged can be measured again."""
    try:
        return _COSTS.validate_json(layout.export_costs.read_bytes())
    except (OSError, ValidationError):
        return {}


def write_export_costs(layout: Layout, costs: ExportCosts) -> None:
    layout.export_costs.parent.mkdir(exist_ok=True)
    write_text(layout.export_costs, _COSTS.dump_json(costs, indent=2).decode() + "\n")

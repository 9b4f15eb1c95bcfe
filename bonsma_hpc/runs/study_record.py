"""`study.json`: a study's arms and seeds, and the outcomes of those that have finished."""

from pydantic import ValidationError

from bonsma_hpc.errors import BadInput
from bonsma_hpc.files import write_text
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.outcome import Outcome, outcome_path
from bonsma_hpc.runs.record import require_same_settings
from bonsma_hpc.settings.schema import Settings
from bonsma_hpc.settings.study import Study


def read_study(layout: Layout) -> Study | None:
    try:
        return Study.model_validate_json(layout.study.read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError as error:
        raise BadInput(f"{layout.study} is damaged. Restore it, or use a new folder.") from error


def write_study(layout: Layout, study: Study) -> None:
    write_text(layout.study, study.model_dump_json(indent=1) + "\n")


def require_same_arms(stored: Study, wanted: Study) -> None:
    """Arms and seeds may come and go, but a name keeps its meaning."""
    before = {arm.name: arm.settings for arm in stored.arms}
    for arm in wanted.arms:
        try:
            require_same_settings(before.get(arm.name, arm.settings), arm.settings)
        except BadInput as error:
            raise BadInput(f"In the arm {arm.name!r}: {error}") from error


def read_outcome(layout: Layout, settings: Settings) -> Outcome | None:
    """One that is missing or damaged is made again when the study is resumed."""
    try:
        return Outcome.model_validate_json(outcome_path(layout, settings).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None

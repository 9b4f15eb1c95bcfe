"""A study: several arms, each run with each of several seeds."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BaseModel, Field

from bonsma_hpc.errors import BadInput
from bonsma_hpc.settings.loading import Choices, flatten, overlay, resolve
from bonsma_hpc.settings.schema import PRESETS, Presets, Seed, Settings

MAX_SEARCHES = 2000
# One split and one pool of trainers serve every arm, and one measure judges them.
_SHARED = (
    "seed",
    "split_seed",
    "data.",
    "search.objective",
    "training.threads",
    "training.precision",
)
# Under a budget of work, the budget should be what ends a search.
_UNDER_A_BUDGET = {
    "search": {"generations": 1000, "convergence_generations": 1000, "stop_at_target": False}
}


class Arm(BaseModel):
    name: str
    settings: Settings

    def seeded(self, seed: int) -> Settings:
        return self.settings.model_copy(update={"seed": seed})


class Study(BaseModel):
    seeds: Annotated[list[Seed], Field(min_length=1)]
    arms: Annotated[list[Arm], Field(min_length=1)]
    """The others are tested against the first."""

    def searches(self) -> Iterator[tuple[str, Settings]]:
        return ((arm.name, arm.seeded(seed)) for seed in self.seeds for arm in self.arms)


class _ArmSpelling(Settings):
    name: str


class StudyFile(Settings):
    """Only for the spelling of its keys."""

    seeds: Any
    arms: list[_ArmSpelling]


def parse_study(
    choices: Choices, flags: Choices, presets: Presets = PRESETS
) -> tuple[Choices, Study]:
    """What the arms have in common, and the study. `flags` override the file, in every arm."""
    common = overlay(choices, flags)
    if "seed" in common:
        raise BadInput("A study takes seeds, not seed: write seeds = [1, 2, 3], or seeds = 3.")
    seeds, tables = common.pop("seeds", None), common.pop("arms", None)
    if "network" in common:
        raise BadInput("network belongs in an arm: put it below that arm's [[arms]].")
    base = resolve(common, presets=presets)
    if not (tables and isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
        raise BadInput('A study needs arms: start each with [[arms]], then name = "...".')
    if base.search.max_work:
        common = overlay(_UNDER_A_BUDGET, common)
    study = Study(
        seeds=_parse_seeds(seeds, MAX_SEARCHES // len(tables)),
        arms=[_parse_arm(overlay(table, flags), common, base, presets) for table in tables],
    )
    if len({bool(arm.settings.final.steps or arm.settings.final.epochs) for arm in study.arms}) > 1:
        raise BadInput("Only some arms skip the final training, which is unfair. Let all or none.")
    name, count = Counter(arm.name for arm in study.arms).most_common(1)[0]
    if count > 1:
        raise BadInput(f"{count} arms are named {name!r}. Give each a name of its own.")
    return common, study


def _parse_seeds(given: Any, most: int) -> list[int]:
    seeds = range(1, min(given, most + 1) + 1) if type(given) is int else given
    if not (seeds and isinstance(seeds, list | range)) or any(
        type(seed) is not int or seed < 0 for seed in seeds
    ):
        raise BadInput("A study needs seeds: seeds = 10 for 1 to 10, or seeds = [1, 2, 3].")
    if len(seeds) > most:
        raise BadInput(f"A study has at most {MAX_SEARCHES} searches. Use fewer seeds or arms.")
    if len(set(seeds)) < len(seeds):
        raise BadInput("A seed is listed twice, which would count one search as two.")
    return list(seeds)


def _parse_arm(table: Choices, common: Choices, base: Settings, presets: Presets) -> Arm:
    own = dict(table)
    name = own.pop("name", None)
    if not isinstance(name, str) or not (name := " ".join(name.split())):
        raise BadInput('Each of the [[arms]] needs a name, such as name = "No sharing".')
    try:
        if misplaced := own.keys() & {"seeds", "arms"}:
            raise BadInput(f"{min(misplaced)} belongs above the first [[arms]].")
        choices = overlay(common, own)
        if resolve(choices, presets=presets).search.max_work:
            choices = overlay(_UNDER_A_BUDGET, choices)
        # A preset brings a precision, which must not part the arm from the others.
        precision = {"training": {"precision": base.training.precision}}
        settings = resolve(overlay(precision, choices), presets=presets)
        ours, theirs = flatten(settings), flatten(base)
        for key in theirs:
            if key.startswith(_SHARED) and ours[key] != theirs[key]:
                raise BadInput(f"{key} is shared by all arms, and cannot be set for one.")
    except BadInput as error:
        raise BadInput(f"In the arm {name!r}: {error}") from error
    return Arm(name=name, settings=settings)

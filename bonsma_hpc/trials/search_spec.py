"""One search of a job, or one given network, with all that is needed to start it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from bonsma_hpc.algorithms.registry import Known, Plugins, fitted, known_networks
from bonsma_hpc.errors import BadInput
from bonsma_hpc.settings.schema import Settings
from bonsma_hpc.trials.recipes import Recipes
from bonsma_hpc.trials.trial import Trial


@dataclass(frozen=True)
class SearchSpec:
    recipes: Recipes
    classes: int
    arm: str | None = None
    """Its name in a study."""
    plugins: Plugins = field(default_factory=dict)

    @property
    def settings(self) -> Settings:
        return self.recipes.settings

    @cached_property
    def known_networks(self) -> list[Known]:
        return known_networks(self.settings, self.recipes.frame_length, self.classes, self.plugins)

    @property
    def given_trials(self) -> list[Trial]:
        """The final training of the network that the settings give in place of a search, if any."""
        given, recipe = self.settings.network, self.recipes.final
        if given is None:
            return []
        if recipe is None:
            raise BadInput("A given network needs a final training of at least one step or epoch.")
        return [Trial(fitted(given, self.recipes.frame_length, self.classes), recipe, "final")]

    def changed(self, seed: int, **search: int) -> Self:
        """With another seed, and other [search] settings."""
        changes = {"seed": seed, "search": self.settings.search.model_copy(update=search)}
        settings = self.settings.model_copy(update=changes)
        return replace(self, recipes=replace(self.recipes, settings=settings))

    def __str__(self) -> str:
        return f"{self.arm}, seed {self.settings.seed}" if self.arm else "This search"

"""One search of a job, or one given network, with all that is needed to start it."""

from dataclasses import dataclass, replace

from bonsma_hpc.algorithms.protocol import Evaluate, Search
from bonsma_hpc.algorithms.registry import start_search
from bonsma_hpc.algorithms.rehearsal import made_up_score
from bonsma_hpc.errors import BadInput
from bonsma_hpc.networks.baselines import BASELINES
from bonsma_hpc.runs.inheritance import Inheritance
from bonsma_hpc.settings.schema import Settings
from bonsma_hpc.trials.recipes import Recipes
from bonsma_hpc.trials.trial import Trial
from bonsma_hpc.trials.work import within_work


@dataclass(frozen=True)
class Entrant:
    recipes: Recipes
    classes: int
    arm: str | None = None
    inheritance: Inheritance | None = None

    @property
    def settings(self) -> Settings:
        return self.recipes.settings

    def search(self) -> Search:
        search = start_search(self.settings, self.recipes.frame_length, self.classes)
        limit = self.settings.search.max_work
        return within_work(search, self.recipes, limit) if limit else search

    def unscreened(self) -> "Entrant":
        """For a quick rehearsal: screening is slow, and hardly changes the sizes of batches."""
        search = self.settings.search.model_copy(update={"screening": 1})
        settings = self.settings.model_copy(update={"search": search})
        return replace(self, recipes=replace(self.recipes, settings=settings))

    @property
    def given_trainings(self) -> list[Trial]:
        """The final training of the network that the settings give in place of a search, if any."""
        given, recipe = self.settings.network, self.recipes.final
        if given is None:
            return []
        if recipe is None:
            raise BadInput("A given network needs a final training of at least one step or epoch.")
        build = BASELINES[given] if isinstance(given, str) else given.refitted
        try:
            return [Trial(build(self.recipes.frame_length, self.classes), recipe)]
        except ValueError as error:
            raise BadInput(f"The network does not fit this data: {error}.") from error

    def check(self) -> None:
        """Finds a size cap that no network can meet, and a budget that trains none."""
        try:
            if not self.given_trainings:
                _ask_for_a_full_training(self.unscreened().search())
        except BadInput as error:
            raise BadInput(f"In the arm {self.arm!r}: {error}" if self.arm else error) from error


def _ask_for_a_full_training(search: Search) -> None:
    try:
        request = next(search)
        while isinstance(request, Evaluate) and not request.networks:
            request = search.send([made_up_score(*entry) for entry in request.entries])
    except StopIteration:
        raise BadInput(
            "search.max_work is spent before the first full training. Raise it: without it, "
            "--dry-run gives the work of a whole search."
        ) from None

"""The one loop that drives an algorithm: in a real search, a replay and a dry run alike."""

import math
from collections.abc import Callable, Iterator, Sequence

from bonsma_hpc.algorithms.pareto import finalists, pareto_front
from bonsma_hpc.algorithms.protocol import Evaluate, Generation, Scored
from bonsma_hpc.algorithms.registry import start_search
from bonsma_hpc.trials.search_spec import SearchSpec
from bonsma_hpc.trials.trial import Result, Trial

SPENT = "search.max_work is spent"


class SearchLoop:
    """Iterate over it for batches of trials, and `tell` it each one's results before the next."""

    def __init__(
        self, spec: SearchSpec, on_generation: Callable[[Generation], None] = lambda _: None
    ) -> None:
        self.front: list[Scored] = []
        self.trials: dict[str, Trial] = {}
        """Those that it has been told of, by key."""
        self.ahead: list[list[Trial]] = []
        """The batches that the algorithm expects to follow the one in hand."""
        self.reason: str | None = None
        """Why it ended."""
        self._spec = spec
        self._on_generation = on_generation
        self._scores: list[Scored] = []

    def __iter__(self) -> Iterator[list[Trial]]:
        spec, recipes = self._spec, self._spec.recipes
        algorithm = start_search(spec.settings, recipes.frame_length, spec.classes, spec.plugins)
        # They join the first batch, so that they compete whatever the algorithm makes of them.
        known = [each.network for each in spec.known_networks if each.role != "excluded"]
        unspent, scores = spec.settings.search.max_work or math.inf, None
        while True:
            try:
                request = algorithm.send(scores)
            except StopIteration as end:
                self.reason, self.ahead = end.value, []
                return
            if isinstance(request, Generation):
                self._on_generation(request)
                scores = None
                continue
            batch = recipes.for_request(Evaluate([*known, *request.networks], request.short))
            ahead = map(recipes.for_request, request.ahead)
            funded, *self.ahead = self._funded([batch, *ahead], unspent)
            unspent -= sum({t.key: t.work for t in funded if t.key not in self.trials}.values())
            yield funded
            if len(funded) < len(batch):
                self.reason = SPENT
                return
            scores, known = self._scores[len(known) :], []

    def _funded(self, batches: list[list[Trial]], unspent: float) -> Iterator[list[Trial]]:
        """Up to the first trial that the work left cannot pay for. Repeats are free."""
        paid: set[str] = set()
        for batch in batches:
            for count, trial in enumerate(batch):
                unspent -= 0 if trial.key in paid or trial.key in self.trials else trial.work
                paid.add(trial.key)
                if unspent < 0:
                    yield batch[:count]
                    return
            yield batch

    def tell(self, batch: Sequence[Trial], results: Sequence[Result]) -> list[Trial]:
        """Returns the trials that are new to this search."""
        self._scores = [
            Scored(t.network, r.validation_accuracy, r.diverged is not None, t.stage == "short")
            for t, r in zip(batch, results, strict=True)
        ]
        self.front = pareto_front(self.front + self._scores, self._spec.settings.search.objective)
        new = {trial.key: trial for trial in batch if trial.key not in self.trials}
        self.trials |= new
        return list(new.values())

    def final_trials(self) -> list[Trial]:
        """Those that would follow if the search ended now, the most wanted first."""
        settings, recipe_for = self._spec.settings, self._spec.recipes.final_for
        chosen = finalists(self.front, settings.final, settings.search)
        found = [
            Trial(s.network, recipe, "final") for s in chosen if (recipe := recipe_for(s.network))
        ]
        return self._spec.given_trials or found

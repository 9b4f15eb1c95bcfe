"""Work: a training's cost by arithmetic, so that it is the same on every machine."""

from typing import Any

from bonsma_hpc.algorithms.protocol import Evaluate, Search
from bonsma_hpc.trials.recipes import Recipes
from bonsma_hpc.trials.trial import Trial

# For building and validating: about what a CPU core trains in a second.
FIXED_CHARGE = 15 * 10**9
# A small network spends its time on moving values, far more than on multiplying them.
MACS_PER_ACTIVATION = 50
SPENT = "search.max_work is spent"


def work_of(trial: Trial) -> int:
    network, recipe = trial.network, trial.recipe
    per_frame = network.macs + MACS_PER_ACTIVATION * network.activations
    return per_frame * recipe.steps * recipe.batch_size + FIXED_CHARGE


def within_work(search: Search, recipes: Recipes, limit: float) -> Search:
    """Ends `search` at the first training that it cannot pay for. It pays once for each."""
    paid: set[str] = set()
    spent = 0
    answer: Any = None
    while True:
        try:
            request = search.send(answer)
        except StopIteration as end:
            return str(end.value)
        trials = recipes.for_request(request) if isinstance(request, Evaluate) else []
        for count, trial in enumerate(trials):
            spent += 0 if trial.key in paid else work_of(trial)
            paid.add(trial.key)
            if spent > limit:
                assert isinstance(request, Evaluate)
                short = max(0, count - len(request.networks))
                yield Evaluate(request.networks[:count], request.short[:short])
                return SPENT
        answer = yield request

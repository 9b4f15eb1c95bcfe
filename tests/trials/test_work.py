import pytest

from bonsma_hpc.master.entrant import Entrant
from bonsma_hpc.planning.forecast import forecast
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.trials.recipes import Recipes
from bonsma_hpc.trials.work import work_of


def trainings(preset, **limit):
    settings = resolve({"preset": preset, "search": {"population": 4, "generations": 2} | limit})
    plan = forecast(Entrant(Recipes(settings, 128, 1000, (), "float32"), 11))
    return [training for batch in plan.batches for training in batch]


def test_work_counts_macs_and_activations_for_each_frame_and_a_charge():
    training = trainings("paper")[0]
    network = training.network
    assert work_of(training) == (network.macs + 50 * network.activations) * 10 * 1024 + 1.5e10


@pytest.mark.parametrize("preset", ["paper", "fast"])
@pytest.mark.parametrize("count", [1, 9, 13, 22])
def test_a_budget_keeps_exactly_the_trainings_that_it_can_pay_for(preset, count):
    unlimited = trainings(preset)
    limit = sum(map(work_of, unlimited[:count]))
    assert trainings(preset, max_work=limit) == unlimited[:count]
    assert trainings(preset, max_work=limit - 1) == unlimited[: count - 1]

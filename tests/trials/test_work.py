import pytest

from bonsma_hpc.planning.rehearsal import rehearse
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.trials.recipes import Recipes
from bonsma_hpc.trials.search_spec import SearchSpec


def trials(preset, **limit):
    settings = resolve(
        {
            "preset": preset,
            "search": {"population": 4, "generations": 2 if preset == "paper" else 5} | limit,
        }
    )
    *batches, _ = rehearse(SearchSpec(Recipes(settings, 128, 1000, (), "float32"), 11))
    return [trial for batch in batches for trial in batch]


def test_work_counts_macs_and_activations_for_each_frame_and_a_charge():
    trial = trials("paper")[0]
    network = trial.network
    assert trial.work == (network.macs + 50 * network.activations) * 10 * 1024 + 1.5e10


@pytest.mark.parametrize("preset", ["paper", "fast"])
@pytest.mark.parametrize("count", [1, 9, 13, 22])
def test_a_budget_keeps_exactly_the_trials_that_it_can_pay_for(preset, count):
    unlimited = trials(preset)
    limit = sum(trial.work for trial in unlimited[:count])
    assert trials(preset, max_work=limit) == unlimited[:count]
    assert trials(preset, max_work=limit - 1) == unlimited[: count - 1]

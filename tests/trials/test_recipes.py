import pytest

from bonsma_hpc.networks.baselines import BASELINES
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.trials.recipes import Recipes

NETWORK = BASELINES["ulcnn"](128, 11)


def recipes(choices, stored=None, frame_length=128):
    return Recipes(resolve(choices, stored), frame_length, 100_000, (), "float32")


@pytest.mark.parametrize(("affordable", "steps"), [(4000, 4000), (10**6, 9000), (3, 500)])
def test_a_cap_on_work_shortens_a_final_training_to_no_less_than_a_trial(affordable, steps):
    final = {"steps": 9000, "max_work": affordable * 128.0 * NETWORK.work}
    capped = recipes({"training": {"steps": 500}, "final": final})
    assert capped.final_for(NETWORK) == recipes({"final": {"steps": steps}}).final
    assert capped.final.steps == 9000


def test_a_length_that_is_given_later_lifts_the_cap():
    stored = resolve({"final": {"max_work": 1e9}})
    assert recipes({}, stored).final_for(NETWORK).steps < 9000
    assert recipes({"final": {"steps": 9000}}, stored).final_for(NETWORK).steps == 9000


@pytest.mark.parametrize(("frame_length", "sizes"), [(128, (40, 128)), (1024, (32, 32))])
def test_trials_and_final_trainings_have_their_own_batches(frame_length, sizes):
    found = recipes({"training": {"batch_samples": 5120}}, frame_length=frame_length)
    assert (found.search.batch_size, found.final.batch_size) == sizes

import numpy as np
import pytest

from benchmarks.quality.accuracy_model import AccuracyModel
from benchmarks.quality.recorded import BRIEF, LONG, read_trainings
from benchmarks.quality.surrogate_benchmark import search, spec_of

TRAININGS = read_trainings()
NETWORKS = list(dict.fromkeys(training.network for training in TRAININGS))
UNSEEN = set(NETWORKS[3::8])


@pytest.fixture(scope="module")
def model():
    return AccuracyModel([t for t in TRAININGS if t.network not in UNSEEN])


def test_the_model_foresees_trainings_that_it_has_not_seen(model):
    brief = [t for t in TRAININGS if t.network in UNSEEN and t.steps == BRIEF]
    networks = [t.network for t in brief]
    expected = model.expected(networks, BRIEF)
    assert np.corrcoef(expected, [t.accuracy for t in brief])[0, 1] > 0.7
    assert (model.expected(networks, LONG) > expected).all()


def test_luck_earns_a_search_nothing(model, monkeypatch):
    spec = spec_of("random", 0, 2e12)
    informed = search(spec, model)["1"]
    monkeypatch.setattr(model, "noise", 1.0)
    assert sum(search(spec, model)["1"]) < sum(informed)

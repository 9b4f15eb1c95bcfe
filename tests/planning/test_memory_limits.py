from types import SimpleNamespace

import psutil
import pytest

import bonsma_hpc as bonsma
from bonsma_hpc.errors import BadInput
from bonsma_hpc.networks.layers import Conv, GlobalPool
from bonsma_hpc.networks.network import NetworkBuilder
from bonsma_hpc.planning.memory_limits import require_batches_within_limits
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.trials.recipes import Recipes
from bonsma_hpc.trials.search_spec import SearchSpec


def check(batch_size, training_frames=10**6, **choices):
    settings = resolve({"training": {"batch_size": batch_size}, **choices})
    recipes = Recipes(settings, 1024, training_frames, (), "float32")
    require_batches_within_limits([SearchSpec(recipes, 3)])


def test_a_batch_counts_only_the_frames_that_there_are():
    check(10**9, training_frames=65_536)
    with pytest.raises(BadInput, match="has 65,537 frames, and the limit is 65,536"):
        check(10**9, training_frames=65_537)


def test_a_network_of_few_parameters_can_be_too_large_for_its_batch():
    builder = NetworkBuilder(1024)
    builder.add(Conv(500_000, 1, "relu"))
    builder.add(GlobalPool("average"))
    network = builder.finish(3)
    with pytest.raises(BadInput, match=r"limit is 34,359,738,368.*batch_size to 67\."):
        check(68, network=network)
    check(67, network=network)


def test_more_workers_than_memory_holds_are_never_started(tmp_path, tones, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=4 * 10**8))
    with pytest.raises(BadInput, match=r"has 3 trainers .* memory is 2\. Lower --workers"):
        bonsma.search(tmp_path / "run", tones, workers=3, device="cpu")
    assert not (tmp_path / "run").exists()

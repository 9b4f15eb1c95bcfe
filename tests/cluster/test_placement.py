import pytest

from bonsma_hpc.cluster.placement import (
    Host,
    count_devices,
    place_locally,
    place_ranks,
    share_gpus,
)
from bonsma_hpc.errors import BadInput


def host(host, *gpus):
    return Host(host, gpus, cores=8)


def test_each_rank_takes_its_own_entry_on_its_node():
    first, second = host("n1", "2", "3"), host("n2", "GPU-a", "GPU-b")
    slots = place_ranks([first, second, first, second], "auto")
    assert [slot.gpu for slot in slots] == ["2", "GPU-a", "3", "GPU-b"]


def test_ranks_that_the_launcher_has_bound_keep_their_gpu():
    slots = place_ranks([host("n1", "1"), host("n1", "0")], "auto")
    assert [slot.gpu for slot in slots] == ["1", "0"]


def test_more_workers_than_gpus_is_refused_unless_they_use_the_cpu():
    crowded = [host("n1", "0", "1")] * 3
    with pytest.raises(BadInput, match="n1 has 3 workers but they see only 2 GPUs"):
        place_ranks(crowded, "auto")
    slots = place_ranks(crowded, "cpu")
    assert [(s.allotted_gpu, s.gpu) for s in slots] == [("0", None), ("1", None), (None, None)]


def test_a_node_without_gpus_never_quietly_trains_on_its_cpu():
    with pytest.raises(BadInput, match="n2 has 1 workers but they see only 0"):
        place_ranks([host("n1", "0"), host("n2")], "auto")
    with pytest.raises(BadInput, match="no GPU is visible"):
        place_locally(host("n1"), "gpu", None, 1)


def test_without_a_launcher():
    assert len(place_locally(host("n1"), "auto", None, threads=2)) == 4
    assert len(place_locally(host("n1", "0", "1"), "auto", None, 1)) == 2
    shared = place_locally(host("n1", "0", "1"), "auto", 4, 1)
    assert [slot.gpu for slot in shared] == ["0", "1", "0", "1"]
    assert count_devices(shared) == 2


def test_trainers_on_one_gpu_divide_its_memory():
    slots = share_gpus(place_ranks([host("n1", "0", "1")] * 2, "auto"), 4)
    assert [(slot.worker, slot.gpu) for slot in slots] == [(1, "0")] * 4 + [(2, "1")] * 4
    assert {slot.memory_share for slot in slots} == {0.25}
    assert len(set(slots)) == 8 and count_devices(slots) == 2


@pytest.mark.parametrize(("listed", "gpus"), [("3, 5", ("3", "5")), ("", ()), ("NoDevFiles", ())])
def test_visible_devices(monkeypatch, listed, gpus):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    assert Host.here().gpus == gpus

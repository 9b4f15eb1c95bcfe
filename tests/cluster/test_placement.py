import pytest

from bonsma_hpc.cluster.host import Host
from bonsma_hpc.cluster.placement import (
    count_devices,
    place_locally,
    place_ranks,
    share_gpus,
)
from bonsma_hpc.cuda_driver import GpuFacts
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


@pytest.mark.parametrize(("workers", "asked", "each"), [(2, 4, 4), (8, 4, 4), (4, 5, 5), (8, 2, 4)])
def test_trainers_per_gpu_does_not_multiply_workers(workers, asked, each):
    slots = share_gpus(place_locally(host("n1", "0", "1"), "auto", workers, 1), asked)
    assert sorted(slot.gpu for slot in slots) == ["0"] * each + ["1"] * each


def node(cores=8, memory=64, card=40, shareable=True, **more):
    facts = (GpuFacts(card * 10**9, shareable),) * 2
    return Host("n1", ("0", "1"), cores, memory * 10**9, facts, **more)


@pytest.mark.parametrize(
    ("host", "threads", "each"),
    [
        (node(), 1, 4),
        (node(), 2, 2),
        (node(cores=1), 1, 1),
        (node(memory=16), 1, 3),
        (node(memory=1), 1, 1),
        (node(card=5), 1, 2),
        (node(cores=128, memory=512, card=80), 1, 8),
        (node(shareable=False), 1, 1),
        (Host("a driver that does not answer", ("0", "1"), 8, 10**11), 1, 1),
    ],
)
def test_a_gpu_is_shared_as_far_as_cores_and_memory_allow(host, threads, each):
    for workers in (place_ranks([host] * 2, "auto"), place_locally(host, "auto", None, threads)):
        slots = share_gpus(workers, None, threads)
        assert [slot.gpu for slot in slots] == ["0"] * each + ["1"] * each
        assert count_devices(slots) == 2
        assert len(share_gpus(workers, 5, threads)) == 10


def test_ranks_bound_to_cores_of_their_own_do_not_divide_them():
    slots = place_ranks([node(cores=4), node(cores=4, first_core=4)], "auto")
    assert len(share_gpus(slots, None)) == 8


def test_cpu_workers_are_not_multiplied():
    assert len(share_gpus(place_ranks([node()] * 2, "cpu"), None)) == 2

"""--target, in the pure search."""

import pytest
from helpers import rehearse

from bonsma_hpc.algorithms.registry import known_networks, start_search
from bonsma_hpc.errors import BadInput
from bonsma_hpc.networks.microcontroller import memory_bound
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.settings.schema import Settings

TARGET = {"target": "microcontroller"}


def tried(algorithm="bonsma", **search):
    small = {"population": 6, "generations": 2, "screening": 1}
    settings = resolve({"algorithm": algorithm, "search": small | search})
    return [s.network for batch in rehearse(start_search(settings, 128, 11)).batches for s in batch]


@pytest.mark.parametrize("algorithm", ["bonsma", "random", "samunet", "evocnn", "nsga-net"])
def test_every_network_that_is_tried_suits_the_target(algorithm):
    def suits(network):
        flash, ram = memory_bound(network)
        return flash <= 45_000 and ram <= 50_000

    assert not all(map(suits, tried(algorithm)))
    networks = tried(algorithm, **TARGET, max_flash="45kB", max_ram="50kB")
    assert len(set(networks)) > 6 and all(map(suits, networks))


def test_the_budget_has_defaults_that_a_run_stores():
    search = resolve({"search": TARGET | {"max_ram": 9000}}).model_dump()["search"]
    assert (search["max_flash"], search["max_ram"]) == (256_000, 9000)


def test_a_run_from_before_the_setting_has_no_target():
    stored = resolve({}).model_dump()
    for name in ("target", "max_flash", "max_ram"):
        del stored["search"][name]
    assert Settings.model_validate(stored) == resolve({})


@pytest.mark.parametrize(
    ("typed", "size"),
    [("64000", 64_000), ("64k", 64_000), (" 64 KB", 64_000), ("64KiB", 65_536), ("0.5MB", 500_000)],
)
def test_sizes_are_read_as_they_are_typed(typed, size):
    assert resolve({"search": TARGET | {"max_ram": typed}}).search.max_ram == size


@pytest.mark.parametrize("typed", ["1,000 kB", "64 kB of RAM", "-1", "0", "", "1e3", 0.5, True])
def test_what_is_no_size_is_refused(typed):
    with pytest.raises(BadInput, match=r"search\.max_flash"):
        resolve({"search": TARGET | {"max_flash": typed}})


def test_a_budget_without_a_target_is_refused():
    with pytest.raises(BadInput, match="add --target microcontroller"):
        resolve({"search": {"max_ram": "64kB"}})


def test_a_budget_that_is_too_small_is_refused_with_one_that_works():
    with pytest.raises(BadInput, match="--max-ram 64") as refusal:
        tried(**TARGET, max_ram=64)
    needed = str(refusal.value).partition(" of RAM")[0].split()[-1].replace(",", "")
    assert tried(**TARGET, max_ram=needed, generations=0)


def test_a_known_network_without_an_int8_export_is_left_out():
    roomy = {"max_parameters": 10**6, "max_flash": "9MB", "max_ram": "9MB"}
    settings = resolve({"search": TARGET | roomy | {"start_from": ["pet-cgdnn", "ulcnn"]}})
    assert [known.role for known in known_networks(settings, 128, 11)] == ["excluded", "competes"]

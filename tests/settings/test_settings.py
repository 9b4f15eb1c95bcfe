import re
from pathlib import Path

import pytest

from bonsma_hpc.errors import BadInput
from bonsma_hpc.settings.loading import flatten, overlay, read_choices, resolve

ROOT = Path(__file__).parents[2]


def test_the_paper_preset_is_table_2():
    settings = flatten(resolve({"preset": "paper"}))
    table = {
        "search.population": 6,
        "space.initial_blocks": 8,
        "space.max_dense_layers": 4,
        "space.max_width": 32,
        "space.max_depth": 4,
        "space.dense_probability": 0.4,
        "space.pool_probability": 0.5,
        "search.max_parameters": 100_000,
        "search.generations": 10,
        "search.trials": 100,
        "search.convergence_generations": 3,
        "search.convergence_threshold": 1e-4,
        "training.epochs": 10,
        "search.swap_probability": 0.6,
        "search.target_accuracy": 0.9,
        "search.target_parameters": 10_000,
        "search.tournament_size": 2,
        "space.max_length": 20,
    }
    assert {name: settings[name] for name in table} == table


def test_a_budget_replaces_the_one_below_it_in_either_unit():
    file, flags = {"training": {"steps": 5, "threads": 2}}, {"training": {"epochs": 3}}
    training = resolve(overlay(file, flags)).training
    assert (training.steps, training.epochs, training.threads) == (None, 3, 2)


def test_a_resumed_run_keeps_what_is_not_given_again():
    stored = resolve({"preset": "paper", "seed": 4})
    assert resolve({}, stored) == stored


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"search": {"populaton": 4}}, "search.populaton. Did you mean search.population?"),
        ({"population": 4}, "Did you mean search.population?"),
        ({"search": {"population": 1}}, "search.population = 1: input should be greater"),
        ({"search": {"population": True}}, "search.population = True"),
        ({"seed": "4"}, "a valid integer, without quotes"),
        ({"search": {"swap_probability": 1.5}}, "search.swap_probability = 1.5"),
        ({"search": {"tournament_size": 700}}, "tournament_size must not exceed"),
        ({"search": 3}, "must be a section"),
        ({"training": {"learning_rate": float("nan")}}, "training.learning_rate = nan"),
        ({"training": {"steps": 5, "epochs": 5}}, "steps or epochs, not both"),
        ({"preset": "quick"}, "Unknown preset 'quick'"),
    ],
)
def test_mistakes_are_named(choices, message):
    with pytest.raises(BadInput, match=re.escape(message)):
        resolve(choices)


def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path):
    (path := tmp_path / "a.toml").write_bytes(b"\xef\xbb\xbfseed = 3\r\n[search]\r\n trials=4 \r\n")
    assert read_choices(path) == {"seed": 3, "search": {"trials": 4}}


def test_keys_and_words_may_be_typed_in_any_case(tmp_path):
    (path := tmp_path / "a.toml").write_text(
        'Preset = " Paper"\n[SEARCH]\nMax-Parameters = 900\nobjective = "MACs"\nracing = true\n'
        '[training]\nprecision = "Auto"\n[data]\nclasses = "True FM"\nMinSNR = 0\nColour = 1\n'
    )
    assert read_choices(path) == {
        "preset": "paper",
        "search": {"max_parameters": 900, "objective": "macs", "racing": True},
        "training": {"precision": "auto"},
        "data": {"classes": ["True FM"], "min_snr": 0, "Colour": 1},
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"seed = ", "not valid TOML"),
        (b"\npreset = fast\n", "It reads 'preset = fast'"),
        (b"search.racing = True", "It reads 'search.racing = True'. Write values like 3, true"),
        (b"seed = 1\nSeed = 2", "set twice"),
        ("seed = 3".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_unreadable_files_are_explained(tmp_path, content, message):
    (path := tmp_path / "a.toml").write_bytes(content)
    with pytest.raises(BadInput, match=message):
        read_choices(path)


def test_every_setting_is_documented():
    manual = (ROOT / "docs/settings.md").read_text()
    assert [name for name in flatten(resolve({})) if f"`{name.split('.')[-1]}`" not in manual] == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.toml")), ids=lambda path: path.name)
def test_the_examples_are_valid(path):
    assert resolve(read_choices(path)) != resolve({})


def test_a_built_in_name_is_respelled_and_a_mistyped_one_gets_one_message(tmp_path):
    (path := tmp_path / "a.toml").write_text('algorithm = "NSGA net"\nspace.kind = "Radio"')
    assert read_choices(path) == {"algorithm": "nsga-net", "space": {"kind": "radio"}}
    with pytest.raises(
        BadInput, match=r"^Setting space.kind = 'raido': input should be 'paper'.*\Z"
    ):
        resolve({"space": {"kind": "raido"}})

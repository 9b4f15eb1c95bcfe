"""From a file and a run's settings to what its models say of themselves."""

import json
import re

import h5py
import numpy as np
import pytest

from bonsma_hpc.data.dataset import open_dataset
from bonsma_hpc.data.generate import generate
from bonsma_hpc.data.importing import write_dataset
from bonsma_hpc.deploy.conditions import conditions_of, in_words
from bonsma_hpc.deploy.metadata import parse_about
from bonsma_hpc.errors import BadInput
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.run_data import load_run_data
from bonsma_hpc.settings.loading import resolve

LOCKED = {"training": {"locked": True}}
FIELD = {"set": "field", "samples_per_symbol": [3, 8], "frequency_offset": 0, "phase_offset": 0}


def facts_of(path, test=None, **choices):
    return load_run_data(path, test, resolve(choices), Layout(path.parent), None, lambda: None)[2]


def words(path, test=None, **choices):
    facts = facts_of(path, test, **choices)
    recipe = facts.recipes(resolve(choices), "float32").final
    return in_words(conditions_of(facts, recipe), facts.sample_rate)


@pytest.fixture
def generated(tmp_path):
    def generated(set_name, seed=0):
        generate(
            path := tmp_path / f"{set_name}{seed}.h5", set_name=set_name, per_cell=4, seed=seed
        )
        return path

    return generated


def test_the_default_recipe_adds_what_the_baseline_set_lacks(generated):
    assert words(generated("baseline"), data={"min_snr": 0}) == [
        "any carrier phase",
        "any symbol timing",
        "a frequency offset of up to 0.1% of the sample rate (200 Hz) either way",
        "an SNR of 0 to 18 dB",
        "200,000 samples a second, and 4 samples a symbol",
    ]


@pytest.mark.parametrize("choices", [LOCKED, {"preset": "paper"}, {"training": {"augment": False}}])
def test_without_offsets_a_model_knows_only_what_its_data_had(generated, choices):
    phase, timing, frequency, *_ = words(generated("baseline"), **choices)
    assert "only the phases" in phase and "only the symbol timings" in timing
    assert frequency == "no frequency offset"
    phase, timing, frequency, _, rate = words(generated("field"), **choices)
    assert (phase, timing) == ("any carrier phase", "any symbol timing")
    assert "Hz) either way" in frequency and re.search(r"[\d.]+ to [\d.]+ samples a symbol", rate)


def test_nothing_is_claimed_of_data_that_says_nothing(tones):
    assert words(tones)[1:] == [
        "any symbol timing, if a symbol is at most 8 samples long",
        "a frequency offset of up to 0.1% of the sample rate either way, on top of any that its "
        "data had",
        "the SNRs that its data had",
        "its data's sample rate",
    ]


def test_the_snrs_of_a_test_file_do_not_count(generated):
    test = generated("baseline", seed=1)
    with h5py.File(test, "r+") as file:
        file["Z"][:] = 40
    assert "an SNR of -6 to 18 dB" in words(generated("baseline"), test)


def test_import_keeps_what_the_generator_said(generated, tmp_path):
    path = generated("baseline")
    write_dataset(open_dataset(path), tmp_path / "copy.h5", False, lambda done, total: None)
    assert words(tmp_path / "copy.h5") == words(path)


@pytest.mark.parametrize(
    "attribute",
    [
        *("GNU Radio", "[]", 7, np.arange(3), np.bytes_(b"\xff\xfe"), json.dumps({"set": "field"})),
        *(json.dumps(FIELD | {"samples_per_symbol": odd}) for odd in (None, [8, 3], [0, 0], "4")),
        json.dumps(FIELD | {"frequency_offset": float("nan")}),
        json.dumps(FIELD | {"set": "theirs"}),
    ],
)
def test_a_foreign_generator_means_unknown_and_changes_no_fingerprint(generated, attribute):
    before = facts_of(path := generated("baseline"))
    with h5py.File(path, "r+") as file:
        file.attrs["generator"] = attribute
    assert before.signals and facts_of(path) == before.model_copy(update={"signals": None})


def test_a_model_from_a_later_release_is_refused():
    with pytest.raises(BadInput, match="newer bonsma-hpc"):
        parse_about('{"format_version": 4}', "model.onnx")

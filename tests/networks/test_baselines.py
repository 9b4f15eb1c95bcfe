from typing import get_args

import pytest

from bonsma_hpc.networks.baselines import BASELINES
from bonsma_hpc.settings.schema import Baseline

TABLE_3 = {
    "lstm": (200_075, 201_236),
    "resnet": (255_115, 313_620),
    "resnext": (85_051, 86_212),
    "cnn": (100_811, 142_932),
}


def test_every_name_that_the_settings_take_is_a_baseline():
    assert set(get_args(Baseline)) == set(BASELINES)


@pytest.mark.parametrize("name", TABLE_3)
def test_the_parameters_are_those_of_table_3(name):
    build = BASELINES[name]
    assert (build(128, 11).parameters, build(1024, 20).parameters) == TABLE_3[name]


@pytest.mark.parametrize(
    ("name", "frame_length", "classes", "parameters", "millions_of_macs"),
    [
        ("ulcnn", 128, 11, 9_287, 0.2),
        ("pet-cgdnn", 128, 11, 71_871, 8.1),
        ("pet-cgdnn", 1024, 24, 75_340, 70.2),
    ],
)
def test_a_rival_has_its_published_size(name, frame_length, classes, parameters, millions_of_macs):
    network = BASELINES[name](frame_length, classes)
    assert (network.parameters, round(network.macs / 1e6, 1)) == (parameters, millions_of_macs)


@pytest.mark.parametrize("name", BASELINES)
@pytest.mark.parametrize("frame_length", [1, 2, 11, 12, 33, 381, 382, 383, 5000])
def test_any_frame_length_gives_one_logit_a_class(name, frame_length):
    network = BASELINES[name](frame_length, 3)
    network.check()
    assert network.footprints[-1].shape == (1, 3)

"""Whatever a setting, an option or a network's field holds, the job is refused or gets to train."""

import datetime
import json
import typing
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import bonsma_hpc as bonsma
from bonsma_hpc.api import jobs
from bonsma_hpc.master.options import CompareOptions, SearchOptions, TrainOptions
from bonsma_hpc.settings.loading import flatten, resolve
from bonsma_hpc.settings.network_file import parse_network
from bonsma_hpc.settings.schema import Settings

EXAMPLES = Path(__file__).parents[2] / "examples"
IN_FILES = [
    *(0, -1, 2, 0.5, 1e-320, 1e308, 2**62, 10**400, float("nan"), float("inf"), True, None),
    *("", "x", "\0", "~nobody-at-all/x", "é" * 5000, "\ud800", "plugin:x"),
    *([], [[]], [1, 2], [1e308, 1e308], ["x"], [None], [{}], {}, {"x": {}}, {"kind": []}),
]
ODD = [
    *IN_FILES,
    *(10**5000, b"x", 1j, {1}, {1: 2}, range(10**7), object(), print, datetime.date(2020, 1, 1)),
    *(np.int64(2), np.zeros((2, 2)), np.array([]), Path()),
]
SMALL = {"search": {"population": 2, "generations": 1, "screening": 1}}


class Accepted(Exception):
    pass


@pytest.fixture
def attempt(tmp_path, tones, monkeypatch):
    """Calls a job's function up to where it would start training. Gives what else it raises."""

    def accept(*_):
        raise Accepted

    monkeypatch.setattr(jobs, "run_job", accept)
    monkeypatch.setattr(jobs, "warn_of_idle_workers", accept)
    monkeypatch.chdir(tmp_path)

    def attempt(function, run="run", **options):
        try:
            with suppress(bonsma.BadInput, bonsma.Stopped, Accepted):
                function(run, **{"data": tones, "device": "cpu"} | options)
        except Exception as error:
            return repr(error)[:200]
        assert not any(tmp_path.iterdir())

    return attempt


def crashes(outcomes):
    return {at: outcome for at, outcome in enumerate(outcomes) if outcome}


def with_setting(name, value, base=SMALL):
    section, _, key = name.rpartition(".")
    return base | ({section: base.get(section, {}) | {key: value}} if section else {key: value})


@pytest.mark.slow
@pytest.mark.parametrize("name", dict.fromkeys([*flatten(resolve({})), *Settings.model_fields]))
def test_any_setting(attempt, name):
    assert not crashes(attempt(bonsma.search, config=with_setting(name, value)) for value in ODD)


STUDY = SMALL | {"seeds": 1, "arms": [{"name": "a"}]}
CALLS = {
    SearchOptions: (bonsma.search, {"config": SMALL}),
    TrainOptions: (bonsma.train, {"network": "cnn"}),
    CompareOptions: (bonsma.compare, {"config": STUDY}),
}
KEYWORDS = [
    *((SearchOptions, name) for name in ("run", "data", *typing.get_type_hints(SearchOptions))),
    *((TrainOptions, name) for name in ("network", "steps", "epochs", "workers", "config")),
    *((CompareOptions, name) for name in ("config", "locked")),
]


@pytest.mark.slow
@pytest.mark.parametrize(("options", "name"), KEYWORDS)
def test_any_keyword(attempt, options, name):
    function, usual = CALLS[options]
    assert not crashes(attempt(function, **usual | {name: value}) for value in ODD)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["seeds", "arms", "name", "network", "preset", "search", "final"])
def test_any_study(attempt, name):
    studies = [STUDY | {name: value} for value in ODD]
    studies += [STUDY | {"arms": [{"name": "a"} | {name: value}]} for value in ODD]
    assert not crashes(attempt(bonsma.compare, config=study) for study in studies)


@pytest.mark.parametrize("keyword", ["run", "data"])
def test_a_path_that_no_record_could_hold(tmp_path, tones, keyword):
    paths = {"run": tmp_path / "run", "data": tones, keyword: tmp_path / "caf\udce9"}
    with pytest.raises(bonsma.BadInput, match="not UTF-8"):
        bonsma.search(**paths)


def altered(tree, value):
    """Copies of it, each with another of its parts replaced."""
    yield value
    if isinstance(tree, dict):
        for key, part in tree.items():
            yield from (tree | {key: other} for other in altered(part, value))
    elif isinstance(tree, list):
        for at, part in enumerate(tree):
            yield from ([*tree[:at], other, *tree[at + 1 :]] for other in altered(part, value))


@pytest.mark.slow
def test_any_field_of_a_network():
    network = json.loads(min(EXAMPLES.glob("networks/field-*.json"), key=most_kinds).read_text())
    refused = 0
    for described in (each for value in ODD for each in altered(network, value)):
        try:
            assert parse_network(described, "It").id
        except bonsma.BadInput as error:
            refused += 1
            assert len(str(error)) < 600
    assert refused


def most_kinds(path):
    return -len({node["layer"]["kind"] for node in json.loads(path.read_text())["nodes"]})

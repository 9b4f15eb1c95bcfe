"""Options, arrays, known networks and plug-ins, through the real master with made-up trainings."""

import re
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import journal

import bonsma_hpc as bonsma
from benchmarks.quality.optuna_search import nsga2
from benchmarks.simulation import made_up_pool
from bonsma_hpc.cli.main import app
from bonsma_hpc.master.options import SearchOptions
from bonsma_hpc.networks.layers import Conv, GlobalPool
from examples.plugins.own_algorithm import hill_climbing
from examples.plugins.own_space import ConvStacks

ROOT = Path(__file__).parents[2]
KNOWN = ROOT / "examples/networks/field-500.json"
SMALL = {"population": 3, "generations": 1}
STACK = ConvStacks(32, 3).network((4,))


def announcing_networks(space, settings, seed):
    yield bonsma.Evaluate([STACK])
    yield bonsma.Generation(0, [STACK])


@pytest.fixture
def call(tmp_path, tones, monkeypatch):
    monkeypatch.setattr(bonsma.Run, "write_report", lambda run: None)

    def call(name="run", function=bonsma.search, data=tones, **options):
        pool = made_up_pool(tmp_path / name, 2)
        monkeypatch.setattr("bonsma_hpc.api.jobs.make_pool", lambda *_: pool)
        return function(tmp_path / name, data, **options)

    return call


def first_population(run):
    stored = (run.path / "generations/0000.json").read_text()
    return set(re.findall(r'"id": "(\w+)"', stored))


def test_every_flag_is_a_keyword_and_is_documented():
    from typer.main import get_command

    flags = {parameter.name for parameter in get_command(app).commands["search"].params}
    keywords = SearchOptions.__annotations__.keys()
    assert flags - keywords == {"run", "data", "dry_run"}
    manual = (ROOT / "docs/python.md").read_text()
    assert [name for name in [*bonsma.__all__, *keywords - flags] if name not in manual] == []


def test_keywords_override_a_dictionary_of_settings(call):
    config = {"Seed": 3, "search": {"population": 9}, "search.generations": 0}
    run = call(config=config, population=np.int64(2), exclude_class=[2], hang_time=30)
    assert (run.settings.seed, run.settings.search.population, run.classes) == (3, 2, ("0", "1"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"populaton": 4}, "no option populaton. Did you mean population?"),
        ({"population": 1}, "search.population = 1"),
        ({"algorithm": "bonsai"}, "'bonsma', 'samunet'"),
        ({"workers": 0}, "--workers 0: input should be greater"),
        ({"function": bonsma.train, "network": "cnn", "workers": 0}, "--workers 0"),
        ({"device": "tpu"}, "--device 'tpu'"),
        ({"time_limit": "30"}, "is not a duration"),
        ({"config": {"seeds": 2, "arms": []}}, "for `bonsma compare`"),
        ({"config": 3}, "config must be"),
        ({"data": np.zeros((9, 8, 2))}, "not this ndarray"),
        ({"data": (np.ones((9, 8, 2)), [0, 1])}, "`data`: Y has shape (2,)"),
        ({"data": ([[1j], [1j, 2j]], [0, 1])}, "no array"),
        ({"data": (np.ones((2, 8, 2)), ["a", None])}, "none may be missing"),
        ({"start_from": "absent.json"}, "Cannot read the network file absent.json"),
        ({"start_from": KNOWN, "max_parameters": 100}, "Every network of --start-from is over"),
        ({"algorithm": lambda *_: (yield [1])}, "must yield Evaluate"),
        ({"algorithm": lambda *_: (yield bonsma.Evaluate(["cnn"]))}, "gave a str"),
        ({"algorithm": lambda *_: (yield from ())}, "without asking for a full training"),
        ({"space": lambda length, classes: ConvStacks(length, 9)}, "the data has 3 classes"),
        ({"space": ConvStacks(32, 3)}, "Give the class ConvStacks"),
        ({"space": bonsma.Space}, "must define draw, mutate, network"),
        ({"algorithm": lambda space: (yield)}, "must take (space, settings, seed)"),
        ({"algorithm": lambda *_: []}, "must be a generator function"),
        ({"algorithm": lambda *_: (yield bonsma.Evaluate(STACK))}, "takes a list of networks"),
        ({"algorithm": announcing_networks}, "must list some of the scores"),
        ({"algorithm": announcing_networks, "max_parameters": 9}, "it is over a size cap"),
        ({"should_stop": threading.Event()}, "such as an event's is_set"),
        ({"function": bonsma.train, "network": None}, "as --network, or a model as --from"),
        ({"function": bonsma.train, "network": 3}, "A network is a name"),
        ({"function": bonsma.compare}, "needs --config"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(call, tmp_path, options, message):
    with pytest.raises(bonsma.BadInput, match=re.escape(message)):
        call(**options)
    assert not any(tmp_path.iterdir())


def test_arrays_may_be_named_or_come_from_pandas(call, arrays):
    frames, labels = arrays
    table = pd.DataFrame({"label": labels, "snr": np.arange(600) % 2 * 10})
    plain = call(
        "plain", data=(frames, table.label.str.encode("utf-8"), table.to_numpy()[:, 1]), **SMALL
    )
    named = call(
        "named",
        data={"iq": pd.Series(list(frames)), **table, "sample_rate": 1e6},
        min_snr=5,
        **SMALL,
    )
    assert plain.classes == named.classes == ("low", "mid", "top")
    assert '"sample_rate": 1000000.0' in (named.path / "run.json").read_text()
    assert '"frames": 300' in (named.path / "run.json").read_text()


def test_a_known_network_breeds_and_a_stranger_only_competes(call, caplog):
    stranger = ConvStacks(64, 5).network((4, 4))
    run = call(start_from=[KNOWN, stranger], **SMALL)
    known, other = (network.refitted(32, 3).id for network in run.settings.search.start_from)
    assert {known, other} <= {row["id"] for row in run.trials if row["stage"] == "full"}
    assert first_population(run) & {known, other} == {known}
    assert re.search(f"{other} .* competes for the front but does not breed", caplog.text)
    assert "is in the first population" in (run.path / "logs/master.log").read_text()
    assert call().trials == run.trials
    with pytest.raises(bonsma.BadInput, match="start_from is"):
        call(start_from=KNOWN)


def test_a_search_starts_from_another_s_front_and_its_report_can_repeat_it(call):
    from bonsma_hpc.report.provenance import provenance
    from bonsma_hpc.report.reported_run import ReportedRun

    first = call("first", **SMALL)
    second = call("second", start_from=first.path, seed=1, population=8, generations=0)
    assert {network.id for network in first.front} <= first_population(second)
    shown = provenance(ReportedRun(second.path))["settings"]
    (config := second.path / "again.toml").write_text("\n".join(map(" = ".join, shown.items())))
    assert call("third", config=config).settings == second.settings
    call("first", generations=3)
    assert call("second", start_from=first).trials == second.trials


def test_plug_ins_work_together_and_resume_only_from_python(call):
    both = {"space": ConvStacks, "algorithm": hill_climbing}
    run = call(**both, **SMALL)
    assert {n.layer.kind for n in run.best.network.nodes} == {"conv", "global_pool", "dense"}
    assert call(**both, generations=3).status.generation == 3
    with pytest.raises(bonsma.BadInput, match="from Python"):
        call()


def test_a_study_takes_plug_ins_and_known_networks(call):
    arms = [
        {"name": "Ours", "search": {"start_from": [KNOWN]}},
        {"name": "Hills", "algorithm": hill_climbing},
        {"name": "Optuna", "algorithm": nsga2, "search": {"max_work": 5e11}},
        {"name": "CNN", "network": "cnn"},
    ]
    study = call(
        function=bonsma.compare,
        config={"seeds": range(2), "search": SMALL, "space": {"max_blocks": 3}, "arms": arms},
    )
    rows = pd.DataFrame(study.searches)
    assert rows.groupby("arm").seed.count().to_dict() == {
        "CNN": 2,
        "Hills": 2,
        "Optuna": 2,
        "Ours": 2,
    }
    assert {entry["arm"] for entry in journal(study.path, "batch")} == {"Ours", "Hills", "Optuna"}


def test_a_run_without_models_says_so(call):
    run = call(final_steps=0, **SMALL)
    assert run.best.test_accuracy is None
    with pytest.raises(bonsma.BadInput, match="no final training"):
        run.best.load_model()


def test_a_plug_in_that_runs_out_of_networks_is_ended(call):
    def stuck(space, settings, seed):
        while True:
            yield bonsma.Evaluate([STACK])

    assert call(algorithm=stuck).status.reason == "the algorithm asks for nothing new"


def test_a_plug_in_without_an_end_has_no_estimate(call):
    def restless(space, settings, seed):
        for depth in range(10**6):
            widths = tuple(int(digit) + 1 for digit in f"{depth:04d}")
            yield bonsma.Evaluate([space.network(widths)])

    with pytest.raises(bonsma.BadInput, match=r"Set search\.max_work"):
        call(algorithm=restless, space=ConvStacks, dry_run=True)


def test_a_plug_in_space_may_use_numpy_s_values_and_be_narrowed(call):
    class Drawn(bonsma.Space):
        def draw(self, rng):
            return rng.integers(2, 30), rng.choice(["relu", "tanh"])

        def mutate(self, genome, rng):
            return self.draw(rng)

        def network(self, genome):
            builder = bonsma.NetworkBuilder(self.frame_length)
            builder.add(Conv(genome[0], 3, genome[1]))
            builder.add(GlobalPool("average"))
            return builder.finish(self.classes)

    for name, algorithm in (("ours", "bonsma"), ("theirs", hill_climbing)):
        narrow = {"space.activations": ["relu"]}
        run = call(name, space=Drawn, algorithm=algorithm, config=narrow, **SMALL)
        tried = [entry["network"]["nodes"][0]["layer"] for entry in journal(run.path, "result")]
        assert {layer["activation"] for layer in tried} == {"relu"}


def test_the_working_folder_may_change_during_a_job(call, tones, tmp_path, monkeypatch):
    call(**SMALL)
    monkeypatch.chdir(tmp_path)
    run = bonsma.search("run", tones, on_status=lambda _: monkeypatch.chdir(tmp_path.parent))
    assert run.path == tmp_path / "run" and bonsma.load_run(run).front == run.front

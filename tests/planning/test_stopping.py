"""A job hears a stop at once, however long its algorithm takes between two batches."""

import itertools
import signal
import time

import pytest
from helpers import Job, command, wait_until

import bonsma_hpc as bonsma
from bonsma_hpc.algorithms.interruption import interrupted_by
from bonsma_hpc.algorithms.size_limit import SizeLimit
from bonsma_hpc.planning.rehearsal import plans_of
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.trials.recipes import Recipes
from bonsma_hpc.trials.search_spec import SearchSpec

ALGORITHMS = [{"algorithm": name} for name in ("bonsma", "samunet", "evocnn", "nsga-net", "random")]


@pytest.mark.slow
@pytest.mark.parametrize("choices", [*ALGORITHMS, {"preset": "paper"}], ids=str)
def test_the_largest_population_is_never_long_without_a_tick(choices):
    settings = resolve(choices | {"search": {"population": 1000, "generations": 1}})
    ticks = [time.process_time()]
    with interrupted_by(lambda: ticks.append(time.process_time())):
        plans_of(SearchSpec(Recipes(settings, 128, 1000, (), "float32"), 11), lambda: None)
    ticks.append(time.process_time())
    assert max(later - earlier for earlier, later in itertools.pairwise(ticks)) < 1.5


STUDY = "seeds = 3\nsearch.population = 1000\n[[arms]]\nname = 'a'\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("verb", "config"), [("search", "search.population = 1000"), ("compare", STUDY)]
)
def test_sigterm_ends_a_dry_run(tmp_path, tones, verb, config):
    (path := tmp_path / "config.toml").write_text(config)
    options = "--data", tones, "--config", path, "--dry-run", "--workers", "1", "--device", "cpu"
    with Job(command(verb, tmp_path / "run", *options), tmp_path / "log") as job:

        def seconds():
            return sum(job.process.cpu_times()[:2])

        wait_until(job.trainers)
        started = seconds()
        wait_until(lambda: seconds() > started + 3)  # Waiting for a trainer takes far less.
        spent = [seconds()]
        job.process.send_signal(signal.SIGTERM)
        wait_until(lambda: spent.append(seconds()) or "Stopped by SIGTERM" in job.output)
        assert job.wait() == 75
        assert spent[-1] - spent[0] < 2
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_a_search_that_is_stopped_while_it_breeds_resumes_to_the_same_answer(
    tmp_path, tones, monkeypatch
):
    options = {"population": 2, "generations": 1, "steps": 4, "final_steps": 0, "workers": 1}
    options |= {"max_parameters": 800, "device": "cpu"}
    whole = bonsma.search(tmp_path / "whole", tones, **options)
    matings, mate = [], SizeLimit.mate

    def slow_mate(*arguments):
        matings.append(time.sleep(0.2))
        return mate(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(SizeLimit, "mate", slow_mate)
        with pytest.raises(bonsma.Stopped):
            bonsma.search(tmp_path / "cut", tones, should_stop=lambda: bool(matings), **options)
    assert len(matings) == 1
    assert bonsma.load_run(tmp_path / "cut").status.state == "stopped"
    assert bonsma.search(tmp_path / "cut", tones, **options).status.front == whole.status.front

"""Whole seeded jobs, with made-up trainings. A change to a digest changes users' answers."""

import pytest
from helpers import journal

from benchmarks.simulation import simulate
from bonsma_hpc.keys import digest
from bonsma_hpc.master.preflight import Request

SMALL = {"population": 6, "generations": 3, "max_parameters": 20_000}


@pytest.mark.parametrize(
    ("choices", "pinned"),
    [
        ({}, "957ac0ccf1e8"),
        ({"training": {"locked": True}}, "84894ed00082"),
        ({"search": {"max_work": 6e11}}, "19246cb41fd6"),
        ({"search": {"screening": 1, "lag": 0, "objective": "macs"}}, "9d4b1ce08119"),
        ({"search": {"racing": True}}, "f93f77963473"),
        ({"preset": "paper"}, "ae2ac40ebdb6"),
        ({"space": {"kind": "layers"}}, "75a6fee71f04"),
        ({"space": {"kind": "resnet"}}, "8b4c080e6203"),
        ({"algorithm": "samunet"}, "2c470b4a13c3"),
        ({"algorithm": "evocnn"}, "7edd3f8fa244"),
        ({"algorithm": "nsga-net"}, "76b36e316e28"),
        ({"algorithm": "random"}, "02afe3205701"),
    ],
)
def test_a_seed_gives_the_answer_that_it_always_has(choices, pinned, tones, tmp_path):
    choices = choices | {"seed": 7, "search": SMALL | choices.get("search", {})}
    status, _ = simulate(Request(tmp_path, tones, choices), 3)
    answer = [
        status.model_dump(
            include={"reason", "trainings", "population", "front"},
            exclude={"front": {"__all__": {"test_share", "dominated_by"}}},
        ),
        sorted(entry["key"] for entry in journal(tmp_path, "result")),
        [path.read_text() for path in sorted(tmp_path.glob("generations/*.json"))],
    ]
    assert digest(answer)[:12] == pinned

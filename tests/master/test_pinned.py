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
        ({}, "7b139246f4f6"),
        ({"training": {"locked": True}}, "10853296a512"),
        ({"search": {"max_work": 2e12}}, "2f662ec6f374"),
        ({"search": {"racing": False, "objective": "macs"}}, "7ec2f18ddcd4"),
        ({"preset": "paper"}, "ae2ac40ebdb6"),
        ({"space": {"kind": "layers"}}, "f906dad17ea1"),
        ({"space": {"kind": "resnet"}}, "aaf6892ae22c"),
        ({"algorithm": "samunet"}, "695edba38214"),
        ({"algorithm": "evocnn"}, "c2add685b2ca"),
        ({"algorithm": "nsga-net"}, "93f3e080c218"),
        ({"algorithm": "random"}, "fe709cc76d57"),
    ],
)
def test_a_seed_gives_the_answer_that_it_always_has(choices, pinned, tones, tmp_path):
    choices = choices | {"seed": 7, "search": SMALL | choices.get("search", {})}
    status, _ = simulate(Request(tmp_path, tones, choices), 3)
    answer = [
        status.model_dump(
            include={"reason", "trainings", "population", "front"},
            exclude={"front": {"__all__": {"test_share"}}},
        ),
        sorted(entry["key"] for entry in journal(tmp_path, "result")),
        [path.read_text() for path in sorted(tmp_path.glob("generations/*.json"))],
    ]
    assert digest(answer)[:12] == pinned

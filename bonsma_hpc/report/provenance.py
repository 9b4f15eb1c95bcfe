"""What a paper must state of a run or a study."""

import json
from collections import Counter

from bonsma_hpc.report.stored_run import StoredRun
from bonsma_hpc.settings.loading import flatten


def provenance(run: StoredRun) -> dict[str, object]:
    hours = run.status.gpu_hours
    on_gpus = any(slot["gpu"] for start in run.of_type("start") for slot in start["workers"])
    return {
        "run": run,
        "data": run.data,
        "stages": Counter(map(run.stage, run.results)),
        "used": f"{hours:.1f}" if hours >= 10 else f"{hours:.2g}",
        "hours": "GPU-hours (on CPUs, worker-hours)" if on_gpus else "worker-hours on CPUs",
        "hardware": _hardware(run),
        "software": _software(run),
        "settings": _settings(run),
    }


def _hardware(run: StoredRun) -> Counter[str]:
    """The most trainers of each kind that any job had."""
    most: Counter[str] = Counter()
    for start in run.of_type("start"):
        most |= Counter(f"{slot['hardware']} with {slot['backend']}" for slot in start["workers"])
    return most


def _software(run: StoredRun) -> list[str]:
    """Each set of versions that the run has met, in order."""
    sets = (run.record.software, *(start["software"] for start in run.of_type("start")))
    return list(dict.fromkeys(", ".join(map(" ".join, each.items())) for each in sets))


def _settings(run: StoredRun) -> dict[str, str]:
    """As TOML would have them."""
    unused = () if run.is_search else ("algorithm", "search.", "space.", "network.")
    return {
        name: json.dumps(value, ensure_ascii=False)
        for name, value in flatten(run.settings).items()
        if value not in (None, []) and not name.startswith(unused)
    }

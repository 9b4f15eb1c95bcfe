"""What a paper must state of a run or a study."""

import json
from collections import Counter

from bonsma_hpc.report.reported_run import ReportedRun
from bonsma_hpc.settings.loading import flatten


def provenance(run: ReportedRun) -> dict[str, object]:
    hours = run.status.gpu_hours
    on_gpus = any(trainer.gpu for start in run.starts for trainer in start.workers)
    return {
        "run": run,
        "data": run.data,
        "stages": Counter(trial.stage for trial in run.trials),
        "used": f"{hours:.1f}" if hours >= 10 else f"{hours:.2g}",
        "hours": "GPU-hours (on CPUs, worker-hours)" if on_gpus else "worker-hours on CPUs",
        "hardware": _hardware(run),
        "software": _software(run),
        "settings": _settings(run),
    }


def _hardware(run: ReportedRun) -> Counter[str]:
    """The most trainers of each kind that any job had."""
    most: Counter[str] = Counter()
    for start in run.starts:
        most |= Counter(f"{trainer.hardware} with {trainer.backend}" for trainer in start.workers)
    return most


def _software(run: ReportedRun) -> list[str]:
    """Each set of versions that the run has met, in order."""
    sets = [each.software for each in (run.record, *run.starts) if each]
    return list(dict.fromkeys(", ".join(map(" ".join, each.items())) for each in sets))


def _settings(run: ReportedRun) -> dict[str, str]:
    """As TOML would have them."""
    unused = () if run.is_search else ("algorithm", "search.", "space.", "network")
    return {
        name: json.dumps(value, ensure_ascii=False)
        for name, value in flatten(run.settings).items()
        if value not in (None, []) and not name.startswith(unused)
    }

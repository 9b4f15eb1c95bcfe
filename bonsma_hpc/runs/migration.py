"""Run folders of earlier formats. They are migrated as they are read, and rewritten only by a job.

Settings and recipes need no change: each that came later has as its default what format 1 did.
The journal's older lines are read as they are: see events.py.
"""

from typing import Any

from bonsma_hpc.settings.schema import PRESETS, Presets

_FIRST_FAST: dict[str, Any] = {
    "search": {
        "population": 16,
        "generations": 12,
        "max_parameters": 25_000,
        "stop_at_target": False,
        "size_scale": "log",
        "racing": True,
        "race_floor": 0.5,
        "screening": 8,
    },
    "space": {"initial_blocks": 3, "resize_probability": 0.25, "scale_initial_weights": True},
    "training": {
        "steps": 1600,
        "learning_rate": 0.03,
        "full_rate_parameters": 25_000,
        "schedule": "cosine",
        "clip_norm": 1.0,
        "weight_decay": 0.03,
        "scale_input": True,
        "augment": True,
        "validate_each_epoch": False,
        "max_validation_frames": 20_000,
        "precision": "auto",
    },
    "final": {"steps": 18_000, "wanted_parameters": 10_000},
}
_SECOND_FAST = _FIRST_FAST | {
    "training": _FIRST_FAST["training"] | {"locked": False},
    "final": {"steps": 18_000, "wanted_parameters": (10_000, 2000, 500, 1000)},
}
EARLIER_PRESETS: dict[int, Presets] = {
    version: PRESETS | {"fast": _FIRST_FAST if version == 1 else _SECOND_FAST}
    for version in (1, 2, 3, 4)
}
"""By format. A study's file is read afresh at each resume, and must go on meaning what it did."""


def migrated(record: dict[str, Any]) -> dict[str, Any]:
    """The content of `run.json` as the present format has it, but for its `format_version`."""
    version, data = record["format_version"], record["data"]
    if version == 1:
        # Its one range of SNRs includes those of a separate test file.
        data = data | {"training_snr_range": None if data["test_file"] else data["snr_range"]}
    created_in = record.get("migrated_from") or (version if version in EARLIER_PRESETS else None)
    return record | {"migrated_from": created_in, "data": data}

"""Run folders of earlier formats. They are migrated as they are read, and rewritten only by a job.

Settings and recipes need no change: each that came later has as its default what format 1 did.
The journal's older lines are read as they are: see events.py.
"""

from typing import Any

from bonsma_hpc.settings.schema import PRESETS, Presets

FORMAT_1_PRESETS: Presets = PRESETS | {
    "fast": {
        "search": {
            "population": 16,
            "generations": 12,
            "max_parameters": 25_000,
            "stop_at_target": False,
            "size_scale": "log",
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
}
"""A study's file is read afresh at each resume, and must go on meaning what it did."""


def migrated(record: dict[str, Any]) -> dict[str, Any]:
    """The content of `run.json` as format 4 has it, but for its `format_version`."""
    if record["format_version"] != 1:
        return record
    data = record["data"]
    # Format 1 has one range of SNRs, which includes those of a separate test file.
    training_snrs = None if data["test_file"] else data["snr_range"]
    return record | {"migrated_from": 1, "data": data | {"training_snr_range": training_snrs}}

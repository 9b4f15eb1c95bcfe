"""`run.json`: what is fixed when a run is created, and the checks that a resume must pass."""

import json
import platform
from importlib import metadata
from typing import Literal

from pydantic import BaseModel, ValidationError

from bonsma_hpc.data.dataset import DataSet
from bonsma_hpc.data.division import Rules
from bonsma_hpc.data.signal_facts import SignalFacts
from bonsma_hpc.errors import BadInput
from bonsma_hpc.files import write_text
from bonsma_hpc.runs.events import TrialEnded
from bonsma_hpc.runs.journal import read_events
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.migration import EARLIER_PRESETS, migrated
from bonsma_hpc.runs.origin import OriginFacts
from bonsma_hpc.settings.loading import flatten
from bonsma_hpc.settings.schema import PRESETS, Precision, Presets, Settings, Symmetry
from bonsma_hpc.trials.recipes import Recipes

FORMAT_VERSION = 5
_MAY_CHANGE = ("search.generations", "final.")
_GUESTS = ("slurm-*.out", ".bonsma-*", "data-*.npz")
_PACKAGES = ("bonsma-hpc", "keras", "tensorflow", "numpy")


class SeparateTest(BaseModel):
    """A file that was given as the test split."""

    path: str
    fingerprint: str
    shared_frames: int = 0
    """Frames that were left out of training and validation, because they share samples with it."""


class DataFacts(BaseModel):
    """`path` and `fingerprint` are of the whole file; the rest is of the frames that are used."""

    path: str
    fingerprint: str
    frames: int
    frame_length: int
    classes: tuple[str, ...]
    split_frames: tuple[int, int, int]
    split_sha256: str
    symmetries: tuple[Symmetry, ...]
    """Those that augmentation may use even for a locked receiver."""
    sample_rate: float | None = None
    snr_range: tuple[float, float] | None = None
    training_snr_range: tuple[float, float] | None = None
    """Without a separate test file's."""
    signals: SignalFacts | None = None
    test_file: SeparateTest | None = None
    split_rules: int = 1
    """The version of `Rules`. This and what follows were not recorded before format 4."""
    has_unequal_classes: bool = False
    window_frames: int = 0
    test_recordings: tuple[int, ...] | None = None
    """For each class, where recordings are known or frames overlap."""
    overlapping_frames: int = 0
    split_by_time: tuple[str, ...] = ()
    """The classes whose overlapping frames had to be."""

    def rules(self, settings: Settings) -> Rules:
        may_overlap = bool(self.overlapping_frames)
        return Rules(settings.data, settings.split_seed, self.split_rules, may_overlap)

    def recipes(self, settings: Settings, precision: Precision) -> Recipes:
        shape = self.frame_length, self.split_frames[0]
        sampling = self.has_unequal_classes, self.window_frames
        return Recipes(settings, *shape, self.symmetries, precision, *sampling)


class RunRecord(BaseModel):
    format: Literal["bonsma-run"] = "bonsma-run"
    format_version: int = FORMAT_VERSION
    """That of the folder as it was read. It is always written as the current one."""
    migrated_from: Literal[1, 2, 3, 4] | None = None
    """The format that the run was created in, if that was an earlier one."""
    settings: Settings
    data: DataFacts
    origin: OriginFacts | None = None
    precision: Precision
    software: dict[str, str]


def software_versions() -> dict[str, str]:
    installed = {
        package: distribution.version
        for package in _PACKAGES
        for distribution in metadata.distributions(name=package)
    }
    return {"python": platform.python_version()} | installed


def read_record(layout: Layout) -> RunRecord | None:
    """None where a new run may start. Refuses a folder that holds something else."""
    root = layout.root
    if root.exists() and not root.is_dir():
        raise BadInput(f"{root} is a file. Give a new folder for the run.")
    if not layout.record.exists():
        ours = layout.lease.exists() or not root.exists()
        strangers = (
            [] if ours else [p.name for p in root.iterdir() if not any(map(p.match, _GUESTS))]
        )
        if strangers:
            raise BadInput(
                f"{root} is not a run folder, and holds {min(strangers)}. Give a new or empty one."
            )
        if any(isinstance(event, TrialEnded) for event in read_events(layout.journal)):
            raise BadInput(f"{layout.record} is missing. Restore it, or use a new run folder.")
        return None
    try:
        stored = json.loads(layout.record.read_bytes())
        if stored["format"] == "bonsma-run" and stored["format_version"] > FORMAT_VERSION:
            raise BadInput(f"{root} was written by a newer bonsma-hpc. Upgrade to open it.")
        return RunRecord.model_validate(migrated(stored))
    except (ValueError, KeyError, TypeError, ValidationError) as error:
        raise BadInput(
            f"{layout.record} is damaged, or is not ours. Restore it, or use a new folder."
        ) from error


def presets_of(record: RunRecord | None) -> Presets:
    """What the presets were when the run was created."""
    return EARLIER_PRESETS[record.migrated_from] if record and record.migrated_from else PRESETS


def write_record(layout: Layout, record: RunRecord) -> None:
    current = record.model_copy(update={"format_version": FORMAT_VERSION})
    write_text(layout.record, current.model_dump_json(indent=2) + "\n")


def require_same_settings(stored: Settings, wanted: Settings) -> None:
    if stored.network != wanted.network:
        raise BadInput("The run was created with another network. Give a new run folder.")
    before, now = flatten(stored), flatten(wanted)
    changes = [
        f"{name} is {before[name]} there and {value} here".replace("None", "unset")
        for name, value in now.items()
        if value != before[name] and not name.startswith(_MAY_CHANGE)
    ]
    if changes:
        raise BadInput(
            f"The run was created with other settings: {'; '.join(changes)}.\n"
            "Resume with the same ones, or give a new run folder."
        )


def require_same_data(stored: DataFacts, found: DataSet, fingerprint: str, is_whole: bool) -> None:
    """`is_whole`: the run uses every frame of the file, and no others."""
    if stored.fingerprint == fingerprint:
        return
    changes = [
        f"{name} was {getattr(stored, name)} and is {getattr(found, name)}"
        for name in ("frames", "frame_length", "classes")
        if getattr(stored, name) != getattr(found, name) and (is_whole or name == "frame_length")
    ]
    raise BadInput(
        f"{found.path} is not the data that the run was created with ({stored.path}): "
        f"{'; '.join(changes) or 'its contents differ'}.\n"
        "Resume with the same data, or give a new run folder."
    )


def require_same_test(stored: SeparateTest | None, found: SeparateTest | None) -> None:
    if (stored and stored.fingerprint) == (found and found.fingerprint):
        return
    before = f"with --test-data {stored.path}" if stored else "without --test-data"
    change = f", and {found.path} holds other data" if stored and found else ""
    raise BadInput(
        f"The run was created {before}{change}.\nResume it the same way, or give a new run folder."
    )

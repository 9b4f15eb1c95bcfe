"""The trained models of a run, each with what must travel with it."""

from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

from bonsma_hpc.deploy.about import About
from bonsma_hpc.deploy.conditions import conditions_of
from bonsma_hpc.errors import BadInput
from bonsma_hpc.files import sha256_of
from bonsma_hpc.runs.journal import Entry, read_entries
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.record import RunRecord, read_record
from bonsma_hpc.runs.status import read_status
from bonsma_hpc.trials.trial import Recipe


@dataclass(frozen=True)
class Trained:
    layout: Layout
    record: RunRecord
    file: Path
    about: About


def trained_network(run: Path, network: str | None) -> Trained:
    """`network` is an id, its start, or a model's name. None is the best on validation."""
    layout, status = Layout(run), read_status(run)
    front = [member for member in status.front if member.model]
    if not front:
        remedy = {
            "running": "Wait for it to finish: models come from its final training.",
            "finished": "It skipped the final training; run it again with --final-epochs above 0.",
        }.get(status.state, "It has not finished; run the same command again to resume it.")
        raise BadInput(f"{run} has no trained model. {remedy}")
    if network is None:
        network = max(front, key=lambda member: (member.validation_accuracy, -member.parameters)).id
    # A study also has models off its front, and may have trained a network with several seeds.
    worst_first = sorted(_saved(layout), key=itemgetter("validation_accuracy"))
    files = {entry["id"]: entry["model"]["file"] for entry in worst_first}
    files |= {member.id: member.model for member in front}
    wanted = Path(network.strip().lower()).stem
    named = {e["model"]["file"] for e in worst_first if Path(e["model"]["file"]).stem == wanted}
    matches = list(named) or [file for known, file in files.items() if known.startswith(wanted)]
    if len(matches) != 1:
        raise BadInput(
            f"--network {network!r} does not name one of the run's trained networks. "
            f"Its front has {', '.join(member.id for member in front)}."
        )
    return trained_in(layout, run / matches[0])


def trained_in(layout: Layout, file: Path) -> Trained:
    """The journal's checksum says which training `file` came from."""
    record = read_record(layout)
    checksum = sha256_of(file) if file.is_file() else None
    for entry in _saved(layout):
        if record and entry["model"]["sha256"] == checksum:
            about = About(
                network=entry["id"],
                classes=record.data.classes,
                frame_length=record.data.frame_length,
                sample_rate=record.data.sample_rate,
                scales_input=entry["recipe"]["scale_input"],
                conditions=conditions_of(record.data, Recipe(**entry["recipe"])),
            )
            return Trained(layout, record, file, about)
    raise BadInput(
        f"{file} is missing, or is not as the run saved it. "
        "Restore it, or repeat the run's command to train it again."
    )


def _saved(layout: Layout) -> list[Entry]:
    entries = read_entries(layout.journal)
    return [entry for entry in entries if entry["type"] == "result" and entry["model"]]

"""The trained models of a run, each with what must travel with it."""

from dataclasses import dataclass
from pathlib import Path

from bonsma_hpc.deploy.conditions import conditions_of
from bonsma_hpc.deploy.metadata import About
from bonsma_hpc.errors import BadInput
from bonsma_hpc.files import sha256_of
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.reader import StoredRun
from bonsma_hpc.runs.record import RunRecord
from bonsma_hpc.runs.status import most_accurate


@dataclass(frozen=True)
class Trained:
    layout: Layout
    record: RunRecord
    file: Path
    about: About


def trained_network(root: Path, network: str | None) -> Trained:
    """`network` is an id, its start, or a model's name. None is the best on validation."""
    run = StoredRun(root)
    front = [member for member in run.status.front if member.model]
    if not front:
        remedy = {
            "running": "Wait for it to finish: models come from its final training.",
            "finished": "It skipped the final training; run it again with --final-epochs above 0.",
        }.get(run.status.state, "It has not finished; run the same command again to resume it.")
        raise BadInput(f"{root} has no trained model. {remedy}")
    wanted = Path(network.strip().lower()).stem if network is not None else most_accurate(front).id
    # A study also has models off its front, and may have trained a network with several seeds.
    worst_first = sorted(run.models, key=lambda file: run.models[file].validation_accuracy)
    files = {run.models[file].id: file for file in worst_first}
    files |= {member.id: str(member.model) for member in front}
    named = [file for file in run.models if Path(file).stem == wanted]
    matches = named or [file for known, file in files.items() if known.startswith(wanted)]
    if len(matches) != 1:
        raise BadInput(
            f"--network {network!r} does not name one of the run's trained networks. "
            f"Its front has {', '.join(member.id for member in front)}."
        )
    return trained_in(run, root / matches[0])


def trained_in(run: StoredRun, file: Path) -> Trained:
    """The journal's checksum says which trial `file` came from."""
    checksum, record = sha256_of(file) if file.is_file() else None, run.record
    for trial in run.trials:
        if record and trial.model and trial.model.sha256 == checksum:
            about = About(
                network=trial.id,
                classes=record.data.classes,
                frame_length=record.data.frame_length,
                sample_rate=record.data.sample_rate,
                scales_input=trial.recipe.scale_input,
                conditions=conditions_of(record.data, trial.recipe),
            )
            return Trained(run.layout, record, file, about)
    raise BadInput(
        f"{file} is missing, or is not as the run saved it. "
        "Restore it, or repeat the run's command to train it again."
    )

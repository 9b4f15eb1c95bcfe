"""The trained models of a run, each with what must travel with it."""

from dataclasses import dataclass
from pathlib import Path

from bonsma_hpc.deploy.conditions import conditions_of
from bonsma_hpc.deploy.metadata import About, DataIdentity
from bonsma_hpc.errors import BadInput
from bonsma_hpc.files import sha256_of
from bonsma_hpc.networks.network import Network
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.reader import StoredRun
from bonsma_hpc.runs.record import RunRecord
from bonsma_hpc.runs.status import most_accurate
from bonsma_hpc.trials.fitted import Fitted


@dataclass(frozen=True)
class Trained:
    layout: Layout
    record: RunRecord
    file: Path
    about: About
    network: Network


def trained_network(root: Path, network: str | None) -> Trained:
    """`network` is an id, its start, or a model's name. None is the best on validation."""
    run = StoredRun(root)
    models = run.status.with_models
    if not models:
        remedy = {
            "running": "Wait for it to finish: models come from its final training.",
            "finished": "It skipped the final training; run it again with --final-epochs above 0.",
        }.get(run.status.state, "It has not finished; run the same command again to resume it.")
        raise BadInput(f"{root} has no trained model. {remedy}")
    if network is not None:
        wanted = Path(network.strip().lower()).stem
        # One network may have been trained for several lengths or, in a study, with several seeds.
        matches = [model for model in models if model.name.startswith(wanted)]
        if len({model.id for model in matches}) != 1:
            raise BadInput(
                f"--network {network!r} does not name one of the run's trained networks. "
                f"It has {', '.join(dict.fromkeys(model.id for model in models))}."
            )
        models = matches
    return trained_in(run, root / str(most_accurate(models).model))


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
                data=_identity(record),
                **dict(Fitted.stored_in(file)),
            )
            about.seen = [*about.seen, *(record.origin.seen if record.origin else ())]
            return Trained(run.layout, record, file, about, trial.network)
    raise BadInput(
        f"{file} is missing, or is not as the run saved it. "
        "Restore it, or repeat the run's command to train it again."
    )


def _identity(record: RunRecord) -> DataIdentity:
    data, rules = record.data, record.data.rules(record.settings)
    return DataIdentity(
        fingerprint=data.fingerprint,
        test_fingerprint=data.test_file.fingerprint if data.test_file else None,
        choice=rules.choice,
        split_seed=rules.seed,
        split_rules=rules.version,
        may_overlap=rules.may_overlap,
        split_sha256=data.split_sha256,
    )

"""What `train --from` makes of a request: the model to go on from, and its network."""

from pathlib import Path

from bonsma_hpc.api.arrays import as_path
from bonsma_hpc.api.results import FoundNetwork
from bonsma_hpc.data.sources.source import blaming
from bonsma_hpc.deploy.metadata import About, read_zip_member, read_zipped_network
from bonsma_hpc.deploy.trained import trained_in, trained_network
from bonsma_hpc.errors import BadInput
from bonsma_hpc.files import sha256_of
from bonsma_hpc.networks.network import Network
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.origin import OriginFacts
from bonsma_hpc.runs.reader import StoredRun
from bonsma_hpc.runs.record import read_record
from bonsma_hpc.settings.loading import Choices


def origin_of(run: Path, given: object, network: object) -> tuple[OriginFacts | None, Choices]:
    """Also gives the settings that follow from it, which the user's own override."""
    record = read_record(layout := Layout(run))
    stored = record.origin if record else None
    if given is not None and record and not stored:
        raise BadInput(f"{run} was created without --from. Leave it out, or give a new run folder.")
    if given is None and not stored:
        return None, {}
    path = None if given is None else _path_of(given)
    # Another run may have gone on or moved since, and a requeued job cannot drop the flag.
    if stored and stored.is_kept_in(layout) and (path is None or _names(path, network, stored)):
        return stored, {}
    if path is None:
        raise BadInput(f"{layout.origin} is missing or damaged. Give its model again with --from.")
    with blaming(path):
        origin, choices = _read(path, network)
    if stored and stored.sha256 != origin.sha256:
        raise BadInput(
            f"The run was created --from another model ({stored.path}). Resume it with that one, "
            "or give a new run folder."
        )
    return origin, {} if stored else choices


def _names(path: Path, network: object, origin: OriginFacts) -> bool:
    """Whether these are what the run was given, and no file that could be compared."""
    model = Path(origin.path).resolve()
    is_same_network = model.stem.startswith(str(network or "").strip().lower())
    return not path.is_file() and path.resolve() in (model, model.parent.parent) and is_same_network


def _path_of(given: object) -> Path:
    if not isinstance(given, FoundNetwork):
        return as_path(given, "--from")
    if given.model is None:
        raise BadInput(f"Network {given.id} has no model: it has had no final training.")
    return given.model


def _read(path: Path, network: object) -> tuple[OriginFacts, Choices]:
    if not path.exists():
        raise BadInput(f"--from {path} does not exist. Give a run folder or a .keras model.")
    if network is not None and not (path.is_dir() and isinstance(network, str)):
        raise BadInput("With --from, --network can only name a model of a run. Leave it out.")
    if path.is_dir():
        trained = trained_network(path, None if network is None else str(network))
    elif path.suffix != ".keras":
        raise BadInput(
            f"--from {path}: only a .keras model keeps its weights in a form that can be trained. "
            "Give its run folder, or export that to a .keras file."
        )
    elif (about := read_zip_member(path)) and (layers := read_zipped_network(path)):
        return _described(path, about, layers)
    elif not about and Layout(run := path.resolve().parent.parent).record.exists():
        trained = trained_in(StoredRun(run), path)
    else:
        raise BadInput(
            f"--from {path} does not describe its layers. Give its run folder, or export it again."
        )
    return _described(trained.file, trained.about, trained.network)


def _described(file: Path, about: About, network: Network) -> tuple[OriginFacts, Choices]:
    origin = OriginFacts(
        path=str(file.absolute()), sha256=sha256_of(file), classes=about.classes, seen=about.seen
    )
    return origin, {"network": network, "training": {"scale_input": about.scales_input}}

"""A network's JSON file, such as a search leaves."""

from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from bonsma_hpc.errors import BadInput
from bonsma_hpc.networks.baselines import BASELINES
from bonsma_hpc.networks.network import Network
from bonsma_hpc.settings.loading import MAX_FILE_BYTES

_EXPECTED = f"Give {', '.join(BASELINES)}, or a file from a run's networks folder."


def read_network(path: Path) -> Network:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError("it is too large")
        network = TypeAdapter(Network).validate_json(path.read_text(encoding="utf-8-sig"))
        network.check()
    except OSError as error:
        raise BadInput(f"Cannot read the network {path}: {error.strerror}. {_EXPECTED}") from error
    except ValidationError as error:
        problem = error.errors()[0]
        where = "".join(f"{part}: " for part in problem["loc"])
        raise BadInput(f"{path} is not a network ({where}{problem['msg']}). {_EXPECTED}") from error
    except ValueError as error:
        raise BadInput(f"{path} is not a network ({error}). {_EXPECTED}") from error
    return network

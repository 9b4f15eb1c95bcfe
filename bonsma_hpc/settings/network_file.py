"""A network's JSON file, such as a search leaves, or the same as a dictionary."""

import json
import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from bonsma_hpc.errors import BadInput
from bonsma_hpc.networks.baselines import BASELINES
from bonsma_hpc.networks.layers import KINDS
from bonsma_hpc.networks.network import Network
from bonsma_hpc.settings.text_file import read_text, require_bounded, too_deep

_EXPECTED = (
    f" Give {', '.join(BASELINES)}, or a JSON file such as those in a run's networks folder."
)
_NETWORK = TypeAdapter(Network)


def read_network(path: Path) -> Network:
    text = read_text(path, "network file", _EXPECTED)
    try:
        described = json.loads(text, object_pairs_hook=_fields)
    except RecursionError:
        raise too_deep(path) from None
    except ValueError as error:
        raise BadInput(f"{path} is not a network ({error}).{_EXPECTED}") from error
    return parse_network(described, path)


def parse_network(described: object, name: object) -> Network:
    """`name` begins each message."""
    require_bounded(described, name)
    try:
        network = _NETWORK.validate_python(described)
        network.check()
    except ValidationError as error:
        cause = _explain(error.errors()[0])
        raise BadInput(f"{name} is not valid: {cause}. See docs/networks.md.") from error
    except ValueError as error:
        raise BadInput(f"{name} cannot be trained: {error}. See docs/networks.md.") from error
    return network


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise ValueError(f"{key} is given twice between one pair of braces")
        fields[key] = list(map(_word, value)) if isinstance(value, list) else _word(value)
    return fields


def _word(value: object) -> object:
    """Capitals do not count, as in a settings file."""
    return value.strip().lower() if isinstance(value, str) else value


def _explain(problem: Mapping[str, Any]) -> str:
    """Nodes are numbered from 1, as their inputs number them."""
    given = reprlib.repr(problem["input"])
    match problem["loc"]:
        case ("nodes", int(at), "layer", kind, *keys):
            owner = f"node {at + 1} ({kind})"
        case ("nodes", int(at), *keys):
            owner = f"node {at + 1}"
        case keys:
            owner = "it"
    key = keys[0] if keys else None
    match problem["type"]:
        case "missing" if len(keys) == 1:
            return f"{owner} needs {key}"
        case "unexpected_keyword_argument":
            return f"{owner} takes no {key}"
        case "union_tag_invalid" | "union_tag_not_found":
            found = problem["ctx"].get("tag", "none")[:80]
            return f"the layer of {owner} needs a kind among {', '.join(KINDS)}; not {found}"
        case "dataclass_type":
            return f"{owner} must have fields between braces, and is {given}"
    cause = problem["msg"].lower().replace("tuple", "list")
    return f"{owner} has {key} = {given}: {cause}"

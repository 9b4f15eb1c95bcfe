"""What travels with a model. It is JSON, so that reading it needs no code of ours."""

import json
import zipfile
from pathlib import Path
from typing import Literal

from pydantic import BaseModel
from pydantic_core import to_json

from bonsma_hpc.deploy.conditions import Conditions
from bonsma_hpc.errors import BadInput
from bonsma_hpc.files import append_to_zip
from bonsma_hpc.networks.network import Network
from bonsma_hpc.settings.network_file import parse_network
from bonsma_hpc.settings.schema import DataSettings
from bonsma_hpc.trials.fitted import Fitted

ZIP_MEMBER = "bonsma.json"
NETWORK_MEMBER = "network.json"
ONNX_KEY = "bonsma"
_VERSION = 3


class DataIdentity(BaseModel):
    """What it takes to know the run's data, and to split it again. It names no file."""

    fingerprint: str
    test_fingerprint: str | None
    """Of the file that was given as --test-data."""
    choice: DataSettings
    split_seed: int
    split_rules: int
    may_overlap: bool
    split_sha256: str


class About(Fitted):
    format_version: Literal[3] = 3
    network: str
    classes: tuple[str, ...]
    """In the order of the model's outputs."""
    frame_length: int
    sample_rate: float | None
    scales_input: bool
    """If not, frames must have the amplitude that the training data had."""
    conditions: Conditions | None = None
    """None in a file of format 1."""
    data: DataIdentity | None = None
    """None in a file of format 1 or 2."""


def parse_about(text: str | bytes, path: Path) -> About:
    stored = json.loads(text)
    if stored["format_version"] > _VERSION:
        raise BadInput(f"{path} was exported by a newer bonsma-hpc. Upgrade to open it.")
    return About.model_validate(stored | {"format_version": _VERSION})


def attach_as_zip_member(about: About, path: Path) -> None:
    """A Keras file is a zip archive, and LiteRT's way to attach files is to append one."""
    append_to_zip(path, ZIP_MEMBER, about.model_dump_json())


def read_zip_member(path: Path) -> About | None:
    if not zipfile.is_zipfile(path):
        return None
    member = zipfile.Path(path, ZIP_MEMBER)
    return parse_about(member.read_bytes(), path) if member.exists() else None


def attach_network(network: Network, path: Path) -> None:
    """To a Keras file, which can then be fine-tuned without its run."""
    append_to_zip(path, NETWORK_MEMBER, to_json(network).decode())


def read_zipped_network(path: Path) -> Network | None:
    if not (zipfile.is_zipfile(path) and (member := zipfile.Path(path, NETWORK_MEMBER)).exists()):
        return None
    return parse_network(json.loads(member.read_bytes()), str(path))

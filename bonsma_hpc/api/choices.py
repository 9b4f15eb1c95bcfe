"""From keywords and a settings file to choices that name no file and hold no user's object."""

import difflib
import os
import reprlib
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from bonsma_hpc.algorithms.registry import Plugins
from bonsma_hpc.api.arrays import as_path, require_utf8
from bonsma_hpc.api.plugins import is_plugin, register
from bonsma_hpc.api.results import FoundNetwork, load_run
from bonsma_hpc.errors import BadInput
from bonsma_hpc.logs import Log
from bonsma_hpc.master.options import (
    CompareOptions,
    Plugin,
    SearchOptions,
    TrainOptions,
    settings_in,
)
from bonsma_hpc.networks.baselines import BASELINES
from bonsma_hpc.networks.network import Network
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.record import presets_of, read_record
from bonsma_hpc.runs.study_record import read_study
from bonsma_hpc.settings.loading import Choices, overlay, read_choices, respelled
from bonsma_hpc.settings.network_file import parse_network, read_network
from bonsma_hpc.settings.schema import Settings
from bonsma_hpc.settings.study import Study, StudyFile, parse_study
from bonsma_hpc.settings.text_file import MAX_NESTING, require_bounded, too_deep

Command = Literal["search", "train", "compare"]

_OPTIONS: dict[Command, type] = {
    "search": SearchOptions,
    "train": TrainOptions,
    "compare": CompareOptions,
}

log = Log(__name__)


def read_request(
    command: Command, run: Path, options: Mapping[str, Any], network: object = None
) -> tuple[Choices, Study | None, Plugins]:
    plugins: dict[str, Plugin] = {}
    config, schema = options.get("config"), StudyFile if command == "compare" else Settings
    if config is None and command == "compare":
        raise BadInput("A study needs --config, with its arms and seeds.")
    if config is None or isinstance(config, Mapping):
        written, folder = respelled(_plain(config or {}, plugins), schema), Path()
    elif isinstance(config, str | os.PathLike):
        written, folder = read_choices(path := as_path(config, "config"), schema), path.parent
    else:
        raise BadInput(f"config must be a TOML file or a dictionary, not {config!r}.")
    flags = respelled(_plain(settings_in(_OPTIONS[command], options), plugins))
    if command == "search":
        for name, other in (("arms", "compare"), ("network", "train")):
            if name in written:
                raise BadInput(f"The settings have {name}, so they are for `bonsma {other}`.")
    if command == "train":
        written.pop("network", None)
        require_bounded(network, "The network")
        flags |= {} if network is None else {"network": network}
    record = read_record(layout := Layout(run))
    stored = record.settings if record else None
    written, flags = _with_networks(written, folder, stored), _with_networks(flags, Path(), stored)
    if command != "compare":
        return overlay(written, flags), None, plugins
    stored_arms = (
        {arm.name: arm.settings for arm in study.arms} if (study := read_study(layout)) else {}
    )
    for at, arm in enumerate(arms if isinstance(arms := written.get("arms"), list) else []):
        if isinstance(arm, dict):
            name = " ".join(str(arm.get("name")).split())
            written["arms"][at] = _with_networks(arm, folder, stored_arms.get(name))
    return *parse_study(written, flags, presets_of(record)), plugins


def check_keywords(command: Command, options: Mapping[str, Any]) -> None:
    """Before any of them is used."""
    known = _OPTIONS[command].__annotations__
    for name, value in options.items():
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            remedy = f"Did you mean {close[0]}? " if close else ""
            raise BadInput(f"{command} has no option {name}. {remedy}Other settings go in config.")
        if name != "test_data":
            require_bounded(value, f"The option {name}")
        if name in ("should_stop", "on_status") and not (value is None or callable(value)):
            raise BadInput(f"{name} must be a function, such as an event's is_set, not {value!r}.")


def _plain(value: Any, plugins: dict[str, Plugin], key: str = "", level: int = 0) -> Any:
    """As TOML would give it. A plug-in goes into `plugins`, and leaves its name."""
    if level > MAX_NESTING:
        raise too_deep("A setting")
    if is_plugin(key, value):
        return register(key, value, plugins)
    if isinstance(value, Mapping):
        table: Choices = {}
        for dotted, item in value.items():
            name, dot, rest = str(dotted).partition(".")
            _put(table, name, _plain({rest: item} if dot else item, plugins, name, level + 1))
        return table
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple | range):
        require_bounded(value, key)
        return [_plain(item, plugins, key, level + 1) for item in value]
    if isinstance(value, str):
        require_utf8(value, key)
    return str(value) if key in ("classes", "exclude_classes") and type(value) is int else value


def _put(table: Choices, name: str, value: Any) -> None:
    """Dotted names and a dictionary may each give a part of one section."""
    if name not in table:
        table[name] = value
    elif isinstance(table[name], dict) and isinstance(value, dict):
        for inner, item in value.items():
            _put(table[name], inner, item)
    else:
        raise BadInput(f"{name} is set twice in config. Keep one.")


def _with_networks(choices: Choices, folder: Path, stored: Settings | None) -> Choices:
    """Reads the networks that are named, with paths taken from `folder`."""
    if "network" in choices:
        choices = choices | {"network": _network(choices["network"], folder)}
    if not (isinstance(search := choices.get("search"), dict) and "start_from" in search):
        return choices
    sources = given if isinstance(given := search["start_from"], list) else [given]
    paths = [path for source in sources if (path := _path(source, folder))]
    if stored and stored.search.start_from and not all(path.is_file() for path in paths):
        # Another run may have gone on or moved since, and a requeued job cannot drop the flag.
        log.info("The run keeps the networks that it started from")
        known: list[object] = list(stored.search.start_from)
    else:
        known = [network for source in sources for network in _networks(source, folder)]
    return choices | {"search": search | {"start_from": known}}


def _path(given: object, folder: Path) -> Path | None:
    if isinstance(given, str | os.PathLike) and str(given).strip().lower() not in BASELINES:
        return as_path(folder / as_path(given, "The network"), "The network")
    return None


def _network(given: object, folder: Path) -> object:
    if path := _path(given, folder):
        return read_network(path)
    if isinstance(given, str | os.PathLike):
        return str(given).strip().lower()
    if isinstance(given, FoundNetwork):
        return given.network
    if isinstance(given, Network | dict):
        return parse_network(asdict(given) if isinstance(given, Network) else given, "The network")
    shown = reprlib.repr(given)
    raise BadInput(f"A network is a name, a file, a Network or one of a front, not {shown}.")


def _networks(source: object, folder: Path) -> list[object]:
    if not ((path := _path(source, folder)) and path.is_dir()):
        return [_network(source, folder)]
    if not (front := load_run(path).front):
        raise BadInput(f"{path} has no front yet, so a search cannot start from it.")
    # Where the population has no room for all, the more accurate breed.
    return [found.network for found in sorted(front, key=lambda n: -n.validation_accuracy)]

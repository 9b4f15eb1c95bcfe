"""From keywords and a settings file to choices that name no file and hold no user's object."""

import difflib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from bonsma_hpc.algorithms.registry import Plugins
from bonsma_hpc.api.results import FoundNetwork, Run, load_run
from bonsma_hpc.errors import BadInput
from bonsma_hpc.master.options import (
    CompareOptions,
    Plugin,
    SearchOptions,
    TrainOptions,
    settings_in,
)
from bonsma_hpc.networks.baselines import BASELINES
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.record import presets_of, read_record
from bonsma_hpc.settings.loading import Choices, overlay, read_choices, respelled
from bonsma_hpc.settings.names import PLUGIN
from bonsma_hpc.settings.network_file import named_network
from bonsma_hpc.settings.schema import Settings
from bonsma_hpc.settings.study import Study, StudyFile, parse_study

Command = Literal["search", "train", "compare"]

_OPTIONS: dict[Command, type] = {
    "search": SearchOptions,
    "train": TrainOptions,
    "compare": CompareOptions,
}


def read_request(
    command: Command, run: Path, options: Mapping[str, Any], network: object = None
) -> tuple[Choices, Study | None, Plugins]:
    _require_known(command, options)
    plugins: dict[str, Plugin] = {}
    config, schema = options.get("config") or {}, StudyFile if command == "compare" else Settings
    if isinstance(config, Mapping):
        written, folder = respelled(_plain(config, plugins), schema), Path()
    elif isinstance(config, str | os.PathLike):
        written, folder = read_choices(Path(config), schema), Path(config).parent
    else:
        raise BadInput(f"config must be a TOML file or a dictionary, not {config!r}.")
    flags = respelled(_plain(settings_in(_OPTIONS[command], options), plugins))
    if command == "search":
        for name, other in (("arms", "compare"), ("network", "train")):
            if name in written:
                raise BadInput(f"The settings have {name}, so they are for `bonsma {other}`.")
    if command == "train":
        if network is None:
            raise BadInput("Give the network to train.")
        written.pop("network", None)
        flags["network"] = network
    written, flags = _with_networks(written, folder), _with_networks(flags, Path())
    if command != "compare":
        return overlay(written, flags), None, plugins
    if isinstance(arms := written.get("arms"), list):
        written["arms"] = [_with_networks(a, folder) if isinstance(a, dict) else a for a in arms]
    return *parse_study(written, flags, presets_of(read_record(Layout(run)))), plugins


def _require_known(command: Command, options: Mapping[str, Any]) -> None:
    known = _OPTIONS[command].__annotations__
    for name in options.keys() - known:
        close = difflib.get_close_matches(name, known, n=1)
        remedy = f"Did you mean {close[0]}? " if close else ""
        raise BadInput(f"{command} has no option {name}. {remedy}Other settings go in config.")


def _plain(value: Any, plugins: dict[str, Plugin]) -> Any:
    """As TOML would give it. A plug-in goes into `plugins`, and leaves its name."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item, plugins) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item, plugins) for item in value]
    if callable(value):
        if not hasattr(value, "__name__"):
            raise BadInput(f"A plug-in must be a function or a class, and {value!r} is neither.")
        if plugins.setdefault(name := PLUGIN + value.__name__, value) != value:
            raise BadInput(
                f"Two plug-ins are called {value.__name__}. Give each a name of its own."
            )
        return name
    return value.tolist() if hasattr(value, "tolist") else value


def _with_networks(choices: Choices, folder: Path) -> Choices:
    """Reads the networks that are named, with paths taken from `folder`."""

    def read(given: object) -> object:
        if isinstance(given, str | os.PathLike):
            return named_network(os.fspath(given), folder)
        return given.network if isinstance(given, FoundNetwork) else given

    def read_all(given: object) -> list[object]:
        is_path = isinstance(given, str | os.PathLike) and given not in BASELINES
        if is_path and (path := folder / str(given)).is_dir():
            given = load_run(path)
        if not isinstance(given, Run):
            return [read(given)]
        if not given.front:
            raise BadInput(f"{given.path} has no front yet, so a search cannot start from it.")
        # Where the population has no room for all, the more accurate breed.
        return [n.network for n in sorted(given.front, key=lambda n: -n.validation_accuracy)]

    if "network" in choices:
        choices = choices | {"network": read(choices["network"])}
    if isinstance(search := choices.get("search"), dict) and "start_from" in search:
        sources = given if isinstance(given := search["start_from"], list) else [given]
        known = [network for source in sources for network in read_all(source)]
        choices = choices | {"search": search | {"start_from": known}}
    return choices

"""Gives a command the flags that master/options.py declares, and lets signals stop it."""

import inspect
import signal
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import typer

from bonsma_hpc.cluster.defaults import STOP_SIGNALS
from bonsma_hpc.master.options import JobOptions, flags_of

Command = Callable[..., None]

_SETTINGS = "Settings (they override --config, and a resumed run keeps its own)"
_FRAMES = "Which frames to use (settings too)"
_JOB = "This job (may change when resuming)"


def with_options(options: Mapping[str, tuple[Any, Any]]) -> Callable[[Command], Command]:
    """Each has its annotation and its default. They take the place of the command's `**options`."""

    def decorate(command: Command) -> Command:
        *parameters, _ = inspect.signature(command).parameters.values()
        parameters += (
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, annotation=kind, default=default
            )
            for name, (kind, default) in options.items()
        )
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return command

    return decorate


def with_flags(declared: type, frames_panel: str = _FRAMES) -> Callable[[Command], Command]:
    options = {}
    for name, (kind, flag) in flags_of(declared).items():
        panel = _JOB if name in JobOptions.__annotations__ else None
        if flag.setting:
            panel = frames_panel if flag.setting.startswith("data.") else _SETTINGS
        typed = flag.name or f"--{name.replace('_', '-')}"
        metavar = flag.metavar or ("NAME" if kind == list[str] else None)
        option = typer.Option(typed, help=flag.help, metavar=metavar, rich_help_panel=panel)
        options[name] = Annotated[kind, option], flag.default
    return with_options(options)


def stop_signal() -> Callable[[], str | None]:
    """From now on Ctrl-C and Slurm's signals are only noted. The function names the first."""
    received: list[str] = []
    for name in STOP_SIGNALS:
        signal.signal(signal.Signals[name], lambda n, _: received.append(signal.Signals(n).name))
    return lambda: next(iter(received), None)

"""Find small, accurate radio modulation classifiers. docs/python.md describes this API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bonsma_hpc.errors import BadInput, CommandError, Stopped

if TYPE_CHECKING:
    from bonsma_hpc.api import *  # noqa: F403

__all__ = [  # noqa: F405
    "BadInput",
    "CommandError",
    "Estimate",
    "Evaluate",
    "FoundNetwork",
    "Generation",
    "Network",
    "NetworkBuilder",
    "Prediction",
    "Run",
    "Scored",
    "Search",
    "SearchSettings",
    "SizeLimit",
    "Space",
    "Stopped",
    "compare",
    "load_run",
    "predict",
    "search",
    "train",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """The API loads on first use, since `bonsma --help` and every trainer import this too."""
        if name == "__version__":
            return import_module("importlib.metadata").version("bonsma-hpc")
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("bonsma_hpc.api"), name)

    def __dir__() -> list[str]:
        return __all__

"""The names by which users choose algorithms and spaces. `--help` loads this, so it stays light."""

from typing import Literal

Algorithm = Literal["bonsma", "samunet", "evocnn", "nsga-net", "random"]
SpaceKind = Literal["paper", "radio", "layers", "resnet", "samunet", "evocnn", "nsga-net"]
"""An algorithm's own space has that algorithm's name."""
Target = Literal["microcontroller"]
PLUGIN = "plugin:"
"""Begins the name of a user's own algorithm or space."""

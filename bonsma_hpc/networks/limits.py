"""The largest network that is built. No setting raises these, and every real one is far below."""

from collections.abc import Sequence

from bonsma_hpc.networks.layers import Conv, GlobalPool, Layer

MAX_LAYERS = 800
"""Keras walks a model by recursion, one call for each operation, and Python allows 1,000."""
MAX_BRANCHES = 4096
"""A saved model has a convolution for each."""
MAX_PARAMETERS = 500_000_000
"""In float32, about all that an ONNX or LiteRT file can hold."""
MAX_CONSTANTS = 100_000_000
MAX_ACTIVATIONS = 2**30
"""For one frame. The baselines stay below it on the longest frames."""
MAX_BATCH_FRAMES = 65_536
MAX_BATCH_ACTIVATIONS = 2**35
"""128 GiB in float32."""

# The most Keras operations in a row, for the kinds that are made of several.
_OPERATIONS = {
    "view": 8,
    "products": 20,
    "lines": 35,
    "amplitude_phase": 8,
    "resample": 20,
    "derotate": 8,
    "complex_norm": 4,
    "channel_attention": 7,
    "interleave": 8,
    "fold": 4,
    "merge": 2,
}
_BRANCHED_OPERATIONS, _MOMENTS_OPERATIONS = 3, 10


class PastLimit(ValueError):
    """A network is too large, whatever else may be right or wrong with it."""


def require_within(what: str, count: int, limit: int) -> None:
    if count > limit:
        raise PastLimit(f"it has {count:,} {what}, and the limit is {limit:,}")


def operations(layer: Layer) -> int:
    """What it counts for towards `MAX_LAYERS`."""
    if isinstance(layer, Conv) and layer.branches != 1:
        return _BRANCHED_OPERATIONS
    if isinstance(layer, GlobalPool) and layer.mode == "moments":
        return _MOMENTS_OPERATIONS
    return _OPERATIONS.get(layer.kind, 1)


def require_few_layers(layers: Sequence[Layer]) -> None:
    require_within("layers", len(layers), MAX_LAYERS)
    parts = sum(map(operations, layers))
    require_within("layers, counting the parts of compound ones", parts, MAX_LAYERS)
    branches = sum(each.branches for each in layers if isinstance(each, Conv))
    require_within("branches", branches, MAX_BRANCHES)

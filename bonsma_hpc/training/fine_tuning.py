"""Gives a model for training the weights of one that was saved."""

from pathlib import Path

import keras
import numpy as np

from bonsma_hpc.training.complex_layers import FoldedLayer
from bonsma_hpc.training.convolutions import BranchConv
from bonsma_hpc.trials.trial import Origin


def load_origin(file: Path, origin: Origin, fused: keras.Model) -> None:
    """The reverse of `copy_weights`. A class that is new starts as the mean of the old ones."""
    plain = keras.saving.load_model(file, compile=False)
    *hidden, output = fused.layers
    for layer in hidden:
        if isinstance(layer, BranchConv):
            names = (f"{layer.name}_branch{branch}" for branch in range(layer.conv.branches))
            shares = zip(*(plain.get_layer(name).get_weights() for name in names), strict=True)
            layer.set_weights([np.concatenate(share, axis=-1) for share in shares])
        elif isinstance(layer, FoldedLayer):
            layer.copy_from(plain)
        else:
            layer.set_weights(plain.get_layer(layer.name).get_weights())
    output.set_weights(
        [
            np.stack([x.mean(axis=-1) if at is None else x[..., at] for at in origin.outputs], -1)
            for x in plain.get_layer(output.name).get_weights()
        ]
    )

"""Reads checkpoints of version 1, which had the weights in the order of a Keras graph's layers."""

import math
from dataclasses import replace

import keras
import numpy as np
from keras import ops

from bonsma_hpc.networks.layers import ComplexNorm, Conv, Layer, Norm
from bonsma_hpc.networks.network import Network
from bonsma_hpc.training.fused import FusedModel
from bonsma_hpc.training.learner import State, statistics_among
from bonsma_hpc.training.model import plain_model
from bonsma_hpc.trials.trial import Recipe


def reordered(state: State, model: FusedModel, network: Network, recipe: Recipe) -> State:
    """In the order of the model's variables, and without the lines' fixed matrices."""
    nodes = tuple(replace(n, layer=_as_one_operation(n.layer, recipe)) for n in network.nodes)
    graph = plain_model(replace(network, nodes=nodes), recipe)
    ours = {layer.name: layer for layer in model.layers}
    names = (layer.name.removesuffix("_branch0") for layer in graph.layers if layer.weights)
    stored = [ours.get(name) or graph.get_layer(name) for name in names]

    def vector(values: np.ndarray, is_trained: bool) -> np.ndarray:
        def size(layer: keras.Layer) -> int:
            kept = statistics_among(layer.non_trainable_weights)
            return sum(
                math.prod(v.shape) for v in (layer.trainable_weights if is_trained else kept)
            )

        parts = np.split(values, np.cumsum([size(layer) for layer in stored]))
        by_name = {layer.name: part for layer, part in zip(stored, parts, strict=False)}
        return np.concatenate([by_name[name] for name in ours])

    vectors = (ops.convert_to_numpy(values) for values in state)
    kinds = (name != "statistics" for name in State._fields)
    return State(*map(ops.convert_to_tensor, map(vector, vectors, kinds)))


def _as_one_operation(layer: Layer, recipe: Recipe) -> Layer:
    """Keras orders layers by their depth, so each must be as deep as it was in training."""
    if isinstance(layer, Conv):
        return replace(layer, filters=layer.filters * layer.branches, branches=1, grouped=False)
    return Norm() if isinstance(layer, ComplexNorm) and not recipe.origin else layer

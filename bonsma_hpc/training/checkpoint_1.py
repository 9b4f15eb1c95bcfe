"""Reads checkpoints of version 1, which had the weights in the order of a Keras graph's layers."""

import math
import re
from dataclasses import replace

import keras
import numpy as np
from keras import ops

from bonsma_hpc.networks.layers import Conv
from bonsma_hpc.networks.network import Network, Node
from bonsma_hpc.training.fused import FusedModel
from bonsma_hpc.training.learner import State, statistics_among
from bonsma_hpc.training.model import plain_model
from bonsma_hpc.trials.trial import Recipe


def reordered(state: State, model: FusedModel, network: Network, recipe: Recipe) -> State:
    """In the order of the model's variables, and without the lines' fixed matrices."""
    graph = plain_model(replace(network, nodes=tuple(map(_in_one_branch, network.nodes))), recipe)
    ours = {layer.name: layer for layer in model.layers}
    names = (_name_in(ours, layer) for layer in graph.layers if layer.weights)
    stored = [ours.get(name) or graph.get_layer(name) for name in dict.fromkeys(names)]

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


def _in_one_branch(node: Node) -> Node:
    if not isinstance(conv := node.layer, Conv):
        return node
    wide = replace(conv, filters=conv.filters * conv.branches, branches=1, grouped=False)
    return replace(node, layer=wide)


def _name_in(ours: dict[str, keras.Layer], plain: keras.Layer) -> str:
    name: str = plain.name
    return name if name in ours else re.sub("_(branch0|direct|crossed)$", "", name)

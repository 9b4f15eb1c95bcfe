"""Networks that have every layer between them, and models of any network to export."""

from typing import get_args

import numpy as np

from bonsma_hpc.deploy.calibration import Samples
from bonsma_hpc.deploy.export import export_model
from bonsma_hpc.deploy.metadata import About
from bonsma_hpc.deploy.runtimes import open_model
from bonsma_hpc.networks import layers as nets
from bonsma_hpc.networks.network import NetworkBuilder
from bonsma_hpc.networks.signal_layers import FilterBank, Line, Lines, Product, Products
from bonsma_hpc.training.model import plain_model
from bonsma_hpc.trials.trial import Recipe

LENGTH = 21
CLASSES = ("a", "[b]", "π/4")


def of_layers(*layers, length=32):
    builder = NetworkBuilder(length)
    for layer in layers:
        builder.add(layer)
    return builder.finish(len(CLASSES))


def convolutional():
    builder = NetworkBuilder(LENGTH)
    add = builder.add
    polar, lag, powers = (add(nets.View(mode), 0) for mode in ("polar", "lag", "powers"))
    add(nets.Merge("concat_channels"), add(nets.Merge("concat_channels"), polar, lag), powers)
    source = add(nets.Conv(3, 4, "selu", branches=2))
    add(nets.Conv(3, 3, "relu", branches=2, grouped=True))
    add(nets.Merge("add"), add(nets.Norm()), source)
    source = add(nets.DepthwiseConv(3))
    add(nets.Merge("multiply"), add(nets.Conv(6, 1, "sigmoid")), source)
    source = add(nets.Conv(6, 4, "tanh", stride=2))
    for layer in (nets.GlobalPool("average"), nets.Dense(5, "relu"), nets.Dense(6, "sigmoid")):
        add(layer)
    add(nets.Merge("gate"), source, builder.last)
    source = add(nets.Conv(4, 3, "linear", padding="valid"))
    add(nets.Merge("concat_time"), add(nets.Pool("max")), add(nets.Pool("average"), source))
    flat = add(nets.GlobalPool("flatten"))
    add(nets.Fold(4), source)
    add(nets.Merge("concat_channels"), flat, add(nets.GlobalPool("max")))
    for layer in (nets.Dense(8, "selu"), nets.Dropout(0.5), nets.Dense(8, "tanh")):
        add(layer)
    return builder.finish(len(CLASSES))


def recurrent():
    builder = NetworkBuilder(LENGTH)
    builder.add(nets.GlobalPool("flatten"))
    builder.add(nets.Resample(), 0, builder.add(nets.Dense(6, "linear")))
    builder.add(nets.Merge("concat_channels"), builder.last, builder.add(nets.AmplitudePhase(), 0))
    builder.add(nets.Lstm(4))
    source = builder.last
    for activation in get_args(nets.Activation):
        source = builder.add(nets.Merge("add"), source, builder.add(nets.Activate(activation)))
    builder.add(nets.Lstm(4, last_step_only=True))
    return builder.finish(len(CLASSES))


def invariant():
    builder = NetworkBuilder(LENGTH)
    add = builder.add
    filtered = add(FilterBank(3, 5))
    add(Products(get_args(Product), lag=2))
    add(nets.Conv(4, 1, "relu"))
    pooled = add(nets.GlobalPool("moments"))
    # Whole, and in segments that leave a sample over.
    for lines in (Lines(get_args(Line), 0.03), Lines(get_args(Line), segment=8)):
        pooled = add(nets.Merge("concat_channels"), pooled, add(lines, filtered))
    add(nets.Norm(affine=False))
    return builder.finish(len(CLASSES))


NETWORKS = {"convolutional": convolutional(), "recurrent": recurrent(), "invariant": invariant()}


class Subject:
    """A saved model with random weights. If `settled`, its norms have its frames' statistics."""

    def __init__(self, network, folder, scale_input=True, amplitude=1, settled=False):
        recipe = Recipe(seed=0, steps=1, batch_size=1, learning_rate=1, scale_input=scale_input)
        self.model, self.folder = plain_model(network, recipe), folder
        rng = np.random.default_rng(0)
        for variable in self.model.weights:  # Zero biases and unit variances would hide faults.
            if variable.ndim == 1:
                variable.assign(variable.numpy() + rng.normal(0, 0.1, variable.shape))
        self.about = About(
            network=network.id,
            classes=CLASSES,
            frame_length=network.frame_length,
            sample_rate=2e5,
            scales_input=scale_input,
        )
        frames = rng.standard_normal((140, network.frame_length, 2), np.float32)
        if settled:  # Noise alone pools to one value, and a norm would magnify the rounding in it.
            turns = rng.uniform(-0.3, 0.3, (140, 1)) * np.arange(network.frame_length)
            frames += rng.uniform(0, 4, (140, 1, 1)) * np.stack([np.cos(turns), np.sin(turns)], -1)
        # Like a coarse converter's: samples on the axes, and zeros of both signs.
        frames[::2] = frames[::2].round()
        frames *= amplitude
        if settled:
            for layer in self.model.layers:
                if hasattr(layer, "momentum"):
                    layer.momentum = 0.0
            self.model(frames[40:], training=True)
        self.model.save(folder / "trained.keras")
        self.frames = frames[:40]
        self.expected = self.model.predict_on_batch(self.frames + 0)
        # Labels that it never gives: its near ties are not to count as a loss of accuracy.
        self.samples = Samples(frames[40:], self.frames, self.expected.argmin(axis=1))

    def export(self, name, int8=False):
        self.write(name, int8)
        return open_model(self.folder / name)

    def write(self, name, int8=False):
        out = self.folder / name
        return export_model(self.folder / "trained.keras", self.about, out, self.samples, int8)

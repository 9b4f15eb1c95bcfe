"""Fits the screen, which tells a data set's signals from noise and from other signals.

It never sees the model's outputs, so it works as well for a poor model as for a good one.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from . import decoys
from .features import Floats, Signal, as_signal, features
from .rule import MOST_SCORE, Doubles, Screen

Places = NDArray[np.intp]

# Examples of each of the three kinds: fewer of long frames, whose features scatter less.
_SAMPLES, _FEWEST_EXAMPLES, _MOST_EXAMPLES = 3_000_000, 2_000, 12_000
_SAMPLES_PER_BATCH = 1 << 16
_UNITS, _STEPS, _BATCH, _RATE, _DECAY = 32, 3000, 256, 0.02, 0.015
# In dB. Weaker frames would teach it that noise is a signal.
_WEAKEST_TRAINED, _WEAKEST_PROMISED = -4.0, 0.0
# Other receivers' signals score lower than the data's own, so the bar never rises above this.
_HIGHEST_BAR = -1.75
# In dB. From weaker data it learns that every clean signal is another kind, so it must pass all.
_WEAK_DATA = 10.0
# A few recordings show little of how a class varies, and a validation among them no more.
_FEW_RECORDINGS, _HIGHEST_BAR_FOR_FEW = 200, -4.5


@dataclass(frozen=True)
class Examples:
    """Labelled frames, which are read on demand."""

    read: Callable[[Places], Floats]
    labels: NDArray[Any]
    snrs: Doubles | None
    recordings: NDArray[Any] | None = None
    """Without them, each frame is its own."""

    def draw(self, rng: Generator, count: int, weakest: float) -> Places:
        """Each class equally often. A class without frames of that SNR gives its strongest."""
        snrs = np.zeros(len(self.labels)) if self.snrs is None else self.snrs
        classes, drawn = np.unique(self.labels), []
        for label in classes:
            own = np.flatnonzero(self.labels == label)
            strong = own[snrs[own] >= min(weakest, snrs[own].max())]
            drawn.append(np.resize(rng.permutation(strong), -(-count // len(classes))))
        return np.sort(np.concatenate(drawn))


def fit_screen(
    training: Examples, validation: Examples, length: int, tick: Callable[[], None] = lambda: None
) -> Screen:
    """A function of the frames alone. `tick` is called often, as a sign of life."""
    rng = np.random.default_rng(0)
    count = min(max(_SAMPLES // length, _FEWEST_EXAMPLES), _MOST_EXAMPLES)

    def over(items: NDArray[Any], measure: Callable[[NDArray[Any]], Floats]) -> Floats:
        measured = []
        size = max(4, _SAMPLES_PER_BATCH // length)
        for start in range(0, len(items), size):
            measured.append(measure(items[start : start + size]))
            tick()
        return np.concatenate(measured)

    places = training.draw(rng, count, _WEAKEST_TRAINED)
    # Near the data's own SNRs, or the screen would learn to go by the SNR.
    highest = 18 if training.snrs is None else np.clip(training.snrs.max(), 10, 30)
    snrs = rng.uniform(3, highest, (count, 1))
    kinds = [
        over(places, lambda some: features(_varied(rng, training, some))),
        over(places, lambda some: features(decoys.noise(rng, len(some), length))),
        over(
            snrs,
            lambda some: features(decoys.other_signals(rng, some, length)),
        ),
    ]
    screen = _trained(rng, kinds)

    places = validation.draw(rng, count // 3, _WEAKEST_PROMISED)
    own = over(places, lambda some: screen.scores(as_signal(validation.read(some))))
    varied = over(places, lambda some: screen.scores(_varied(rng, validation, some)))
    noise = over(places, lambda some: screen.scores(decoys.noise(rng, len(some), length)))
    recordings = training.labels if training.recordings is None else np.unique(training.recordings)
    highest_bar = _HIGHEST_BAR_FOR_FEW if len(recordings) < _FEW_RECORDINGS else _HIGHEST_BAR
    if _strongest(training, rng) < _WEAK_DATA:
        highest_bar = -MOST_SCORE
    return _with_bars(screen, own, varied, validation.labels[places], noise, highest_bar)


def _strongest(examples: Examples, rng: Generator) -> float:
    """The SNR of the better frames. If it is not known, the quietest bands are taken for noise."""
    if examples.snrs is not None:
        return float(examples.snrs.max())
    signal = as_signal(examples.read(examples.draw(rng, 256, 0)))
    bands = np.array_split(np.abs(np.fft.fft(signal)) ** 2, min(8, signal.shape[1]), axis=1)
    floors = np.min([band.mean(axis=1) for band in bands], axis=0) / signal.shape[1]
    return float(-10 * np.log10(np.quantile(floors, 0.25) + 1e-12))


def _varied(rng: Generator, examples: Examples, places: Places) -> Signal:
    """As another receiver might get them: detuned, and some with noise down to about 0 dB."""
    signal, column = as_signal(examples.read(places)), (len(places), 1)
    present = 0 if examples.snrs is None else 10 ** (-examples.snrs[places, None].clip(-60) / 10)
    wanted = (rng.random(column) < 0.4) * 10 ** (-rng.uniform(-2, 20, column) / 10)
    signal = decoys.shifted(signal, 0.01 * rng.uniform(-1, 1, column) ** 3, signal.shape[1])
    noisy = decoys.with_noise(rng, signal, (wanted - present).clip(0) / (1 + present))
    return decoys.received(rng, noisy)


def _trained(rng: Generator, kinds: list[Floats]) -> Screen:
    """One hidden layer under a softmax of the three kinds, by Adam with weight decay."""
    inputs = np.concatenate(kinds)
    targets = np.eye(3, dtype=np.float32).repeat([len(kind) for kind in kinds], axis=0)
    mean, spread = inputs.mean(axis=0), inputs.std(axis=0) + 0.01
    inputs = (inputs - mean) / spread

    weights = []
    for rows, columns in ((inputs.shape[1], _UNITS), (_UNITS, 3)):
        weights += [rng.normal(0, rows**-0.5, (rows, columns)), np.zeros(columns)]
    weights = [weight.astype(np.float32) for weight in weights]
    hidden, hidden_bias, output, output_bias = weights
    moments = [(np.zeros_like(weight), np.zeros_like(weight)) for weight in weights]
    for step in range(_STEPS):
        batch = rng.integers(len(inputs), size=_BATCH)
        units = np.maximum(inputs[batch] @ hidden + hidden_bias, 0)
        logits = units @ output + output_bias
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        error = (odds / odds.sum(axis=1, keepdims=True) - targets[batch]) / _BATCH
        inner = error @ output.T * (units > 0)
        slopes = (inputs[batch].T @ inner, inner.sum(axis=0), units.T @ error, error.sum(axis=0))
        rate = _RATE * (1 - step / _STEPS)
        for weight, slope, (first, second) in zip(weights, slopes, moments, strict=True):
            first += 0.1 * (slope - first)
            second += 0.01 * (slope * slope - second)
            scale = np.sqrt(second / (1 - 0.99 ** (step + 1))) + 1e-8
            weight -= rate * (first / scale + _DECAY * weight)

    # The scaling goes into the weights, and the three logits become two differences.
    first_layer = np.vstack([hidden / spread[:, None], hidden_bias - mean / spread @ hidden])
    second_layer = np.vstack([output, output_bias])
    layers = (first_layer, second_layer[:, :1] - second_layer[:, 1:])
    stored = [layer.astype(np.float64).round(3).tolist() for layer in layers]
    return Screen(stored[0], stored[1], (0, 0), (0, 0), [])


def _with_bars(
    screen: Screen, own: Floats, varied: Floats, labels: NDArray[Any], noise: Floats, highest: float
) -> Screen:
    """From the scores of validation frames, as they are and varied, and of fresh noise."""
    noise_bars = np.array([np.quantile(noise[:, 0], 0.996).clip(0), 0])
    noise_like = [int(c) for c in np.unique(labels) if np.median(own[labels == c, 0]) < 1]
    for label in noise_like:
        noise_bars = np.minimum(noise_bars, np.quantile(own[labels == label, 0], [0.01, 0.1]))

    # Even a burst whose frames all scored alike would then be refused in only 2% of cases.
    scores, labels = np.concatenate([own, varied]), np.tile(labels, 2)
    is_heard = scores[:, 0] >= min(noise_bars[1], scores[:, 0].max())
    scores, labels = scores[is_heard, 1], labels[is_heard]
    of_classes = [np.quantile(scores[labels == label], 0.15) for label in np.unique(labels)]
    many = min(highest, np.quantile(scores, 0.02), *of_classes)
    one = min(many, np.quantile(scores, 0.005))
    # A little lower, so that a score which equals the bar reaches it after rounding.
    bars = (np.array([[noise_bars[0], one], [noise_bars[1], many]]) - 0.01).round(2).tolist()
    return replace(
        screen, least_for_one=tuple(bars[0]), least_for_many=tuple(bars[1]), noise_like=noise_like
    )

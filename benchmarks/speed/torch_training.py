"""Our recipes as a PyTorch training loop, eager or compiled."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.speed.torch_model import TorchModel
from bonsma_hpc.training.batches import Part
from bonsma_hpc.trials.trial import Recipe, Trial

_WARM_UP_SHARE = 0.1
_VALIDATION_SAMPLES = 65_536
_KEPT_BYTES = 1 << 26  # As in our trainer.

Batch = tuple[Tensor, Tensor]


class Augmentation:
    """Takes (n, length, 2) frames as they are stored, and gives (n, 2, length) ones."""

    def __init__(self, recipe: Recipe, length: int) -> None:
        if recipe.added_noise or "rotation" not in recipe.augmentations:
            raise ValueError("only the default augmentation is written in PyTorch")
        self._recipe = recipe
        self._radians_by_delay = -2 * math.pi * torch.fft.fftfreq(2 * length)
        self._radians_by_frequency = 2 * math.pi * (torch.arange(length) - (length - 1) / 2)

    def draw(self, count: int) -> tuple[Tensor, ...]:
        """The sign of Q, the phase, the delay and the frequency, each as a column."""
        recipe = self._recipe
        side, phase, delay, frequency = torch.empty(4, count, 1).uniform_(-1, 1)
        sign = torch.ones_like(side)
        if "conjugation" in recipe.augmentations:
            sign = sign.copysign(side)
        return sign, phase * math.pi, delay * recipe.time_shift, frequency * recipe.frequency_offset

    def apply(self, frames: Tensor, *draws: Tensor) -> Tensor:
        sign, phase, delay, frequency = draws
        signal = torch.view_as_complex(frames)
        # Conjugation and rotation commute with the delay, and so can join the last step.
        spectrum = torch.fft.fft(torch.cat([signal, signal.flip(1)], dim=1))
        angles = delay * self._radians_by_delay
        delayed = torch.fft.ifft(spectrum.mul_(torch.complex(angles.cos(), angles.sin())))
        i, q = torch.view_as_real(delayed[:, : signal.shape[1]]).permute(2, 0, 1).contiguous()
        q *= sign
        angles = torch.addcmul(phase, frequency, self._radians_by_frequency)
        cos, sin = angles.cos(), angles.sin()
        return torch.stack([(i * cos).addcmul_(q, sin, value=-1), (i * sin).addcmul_(q, cos)], 1)


class TorchTraining:
    def __init__(
        self, trial: Trial, train: Part, validation: Part, compiled: bool, kept: list[Batch]
    ) -> None:
        """`kept` has the first batches of an earlier training by this recipe, or receives them."""
        self._kept = kept
        self._recipe = recipe = trial.recipe.for_size(trial.network.parameters)
        if recipe.schedule != "cosine" or recipe.balance_classes or recipe.window_frames:
            raise ValueError("only the default schedule and order are written in PyTorch")
        torch.manual_seed(recipe.seed)
        self.model = TorchModel(trial.network, recipe.scale_input)
        prepared = partial(torch.compile, fullgraph=True, dynamic=False, disable=not compiled)
        self._loss, self._compiled_logits = prepared(self._eager_loss), prepared(self.model)
        self._parameters = list(self.model.parameters())
        # As views of one vector, all weights are clipped and updated by one call each.
        self._weights = torch.nn.utils.parameters_to_vector(self._parameters).detach()
        torch.nn.utils.vector_to_parameters(self._weights, self._parameters)
        self._optimiser = torch.optim.AdamW(
            [self._weights], eps=1e-7, weight_decay=recipe.weight_decay, fused=True
        )
        self._frames = torch.from_numpy(train.all_frames)
        self._labels = torch.from_numpy(train.all_labels).long()
        self._batches = _shuffled(torch.from_numpy(train.rows), recipe.batch_size)
        self._augmentation = Augmentation(recipe, trial.network.frame_length)
        self._validation = validation.at_most(recipe.max_validation_frames)
        self.steps_taken = 0

    def run(self, compiles_validation: bool = False) -> float:
        """Takes the steps that are left, and gives the best of the validations' accuracies."""
        steps, best = self._recipe.steps, 0.0
        interval = self._recipe.validate_every or steps
        for stop in (*range(interval, steps, interval), steps):
            self.advance(stop - self.steps_taken)
            best = max(best, self.validate(compiles_validation))
        return best

    def advance(self, steps: int) -> None:
        self.model.train()
        for _ in range(steps):
            self.learn_from(*self._next_batch())

    def learn_from(self, frames: Tensor, labels: Tensor) -> None:
        loss = self._loss(frames, labels)
        gradient = torch.cat([x.reshape(-1) for x in torch.autograd.grad(loss, self._parameters)])
        if (limit := self._recipe.clip_norm) and (norm := gradient.norm().item()) > limit:
            gradient *= limit / norm
        self._weights.grad = gradient
        self._optimiser.param_groups[0]["lr"] = learning_rate(self._recipe, self.steps_taken)
        self._optimiser.step()
        self.steps_taken += 1

    @torch.no_grad()
    def validate(self, compiled: bool = False) -> float:
        self.model.eval()
        logits = self._compiled_logits if compiled else self.model
        rows, size = self._validation.rows, max(1, _VALIDATION_SAMPLES // self._frames.shape[1])
        # Full batches only, so that there is one shape to compile.
        batches = torch.from_numpy(np.resize(rows, (math.ceil(len(rows) / size), size)))
        predicted = torch.cat(
            [logits(self._frames.index_select(0, x).mT.contiguous()).argmax(1) for x in batches]
        )
        return (predicted[: len(rows)] == self._labels[rows]).float().mean().item()

    def _next_batch(self) -> Batch:
        if self.steps_taken < len(self._kept):
            return self._kept[self.steps_taken]
        rows, augmentation = next(self._batches), self._augmentation
        frames = self._frames.index_select(0, rows)
        batch = augmentation.apply(frames, *augmentation.draw(len(rows))), self._labels[rows]
        if (self.steps_taken + 1) * frames.nbytes <= _KEPT_BYTES:
            self._kept.append(batch)
        return batch

    def _eager_loss(self, frames: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(self.model(frames), labels)


def learning_rate(recipe: Recipe, step: int) -> float:
    warm_up = math.ceil(recipe.steps * _WARM_UP_SHARE)
    if step < warm_up:
        return recipe.learning_rate * (step + 1) / warm_up
    decayed = (step - warm_up) / max(1, recipe.steps - warm_up)
    return recipe.learning_rate * (1 + math.cos(math.pi * decayed)) / 2


def _shuffled(rows: Tensor, batch_size: int) -> Iterator[Tensor]:
    while True:
        epoch = rows[torch.randperm(len(rows))]
        yield from epoch[: len(rows) - len(rows) % batch_size].view(-1, batch_size)

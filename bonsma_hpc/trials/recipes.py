"""From a run's settings and the facts of its data to its recipes."""

import math
from dataclasses import dataclass

from bonsma_hpc.algorithms.protocol import Evaluate
from bonsma_hpc.networks.network import Network
from bonsma_hpc.settings.schema import Budget, Precision, Settings, Symmetry
from bonsma_hpc.trials.trial import Origin, Recipe, Trial

_BATCH_RANGE = (32, 256)
_FINAL_VALIDATIONS = 8
# What a shift brings into a frame is only a mirror image of the signal.
MOST_SHIFTED_SHARE = 1 / 8


@dataclass(frozen=True)
class Recipes:
    settings: Settings
    frame_length: int
    training_frames: int
    symmetries: tuple[Symmetry, ...]
    precision: Precision
    has_unequal_classes: bool = False
    window_frames: int = 0
    origin: Origin | None = None

    @property
    def search(self) -> Recipe:
        return self._recipe(self.settings.training, final=False)

    @property
    def short(self) -> Recipe:
        """The lower rung of successive halving: the same schedule, run through in fewer steps."""
        steps = math.ceil(self.search.steps * self.settings.training.short_share)
        return self.search.model_copy(update={"steps": steps})

    def for_request(self, request: Evaluate) -> list[Trial]:
        full, short = self.search, self.short
        return [Trial(n, full) for n in request.networks] + [
            Trial(n, short, "short") for n in request.short
        ]

    @property
    def final(self) -> Recipe | None:
        recipe = self._recipe(self.settings.final, final=True)
        return recipe if recipe.steps else None

    def final_for(self, network: Network) -> Recipe | None:
        """For a network that a search found: within `final.max_work`, but as long as a trial."""
        budget, recipe = self.settings.final, self.final
        if not (recipe and budget.max_work):
            return recipe
        affordable = int(budget.max_work / (network.work * recipe.batch_size))
        steps = min(recipe.steps, max(affordable, self.search.steps))
        return self._recipe(Budget(steps=steps, batch_samples=budget.batch_samples), final=True)

    def _recipe(self, budget: Budget, final: bool) -> Recipe:
        training = self.settings.training
        low, high = _BATCH_RANGE
        by_length = min(max(budget.batch_samples // self.frame_length, low), high)
        batch_size = min(training.batch_size or by_length, self.training_frames)
        epoch = math.ceil(self.training_frames / batch_size)
        steps = budget.steps or (budget.epochs or 0) * epoch
        occasionally = math.ceil(steps / _FINAL_VALIDATIONS) if final else 0
        unlocked = training.augment and not training.locked
        symmetries = self.symmetries if training.augment else ()
        if unlocked and "rotation" not in symmetries:
            symmetries += ("rotation",)
        shift = min(training.time_shift, self.frame_length * MOST_SHIFTED_SHARE)
        return Recipe(
            seed=self.settings.seed,
            steps=steps,
            batch_size=batch_size,
            learning_rate=training.learning_rate,
            full_rate_parameters=training.full_rate_parameters,
            schedule=training.schedule,
            clip_norm=training.clip_norm,
            weight_decay=training.weight_decay,
            scale_input=training.scale_input,
            augmentations=symmetries,
            time_shift=shift if unlocked else 0.0,
            frequency_offset=training.frequency_offset if unlocked else 0.0,
            added_noise=training.added_noise if training.augment else 0.0,
            balance_classes=self.has_unequal_classes,
            window_frames=self.window_frames,
            validate_every=epoch if training.validate_each_epoch else occasionally,
            max_validation_frames=training.max_validation_frames,
            precision=self.precision,
            threads=training.threads,
            origin=self.origin,
            final=final,
        )

"""The batch for each step: a function of the seed and the step, so a training resumes exactly."""

import math
import mmap
from dataclasses import dataclass, replace
from types import EllipsisType

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.keys import generator_for
from bonsma_hpc.training.augmentation import Frames, augmented
from bonsma_hpc.trials.scoring import Marks
from bonsma_hpc.trials.trial import Recipe
from bonsma_hpc.trials.windows import shuffled_in_windows, stretch_frames

Labels = NDArray[np.int32]
Places = NDArray[np.intp]

_KEPT_BYTES = 1 << 26
# Any other field of a recipe may change its batches.
_NO_MATTER = {"steps", "learning_rate", "validate_every", "final"}
# Linux may read no more than this for one request.
_READ_AHEAD_BYTES = 1 << 17


@dataclass(frozen=True)
class Part:
    """Some rows of a data set, whose frames may be mapped from disk."""

    all_frames: Frames
    all_labels: Labels
    rows: NDArray[np.intp]
    all_recordings: NDArray[np.int32] | None = None
    is_balanced: bool = False
    """Each class counts equally, in a batch, a sample and a score, however few its frames."""

    def __len__(self) -> int:
        return len(self.rows)

    def frames(self, places: Places) -> Frames:
        return self.all_frames[self.rows[places]]

    def read_ahead(self, first: int, count: int) -> None:
        """Have the kernel fetch neighbouring frames together, and not a page at a time."""
        frames, rows = self.all_frames, self.rows[first : first + count]
        if isinstance(mapped := frames.base, mmap.mmap):
            offset = frames.ctypes.data - np.frombuffer(mapped, np.uint8).ctypes.data
            # A whole recording of another split may lie between two of the rows.
            span = rows[0], min(rows[-1] + 1, rows[0] + 2 * count)
            start, stop = (offset + int(row) * frames.strides[0] for row in span)
            for at in range(start - start % mmap.PAGESIZE, stop, _READ_AHEAD_BYTES):
                mapped.madvise(mmap.MADV_WILLNEED, at, min(_READ_AHEAD_BYTES, stop - at))

    def labels(self, places: Places | EllipsisType = ...) -> Labels:
        return self.all_labels[self.rows[places]]

    def at_most(self, count: int) -> "Part":
        """A sample that is the same in every run; a count of 0 means all."""
        if not 0 < count < len(self):
            return self
        rng = generator_for("subset")
        if self.is_balanced:
            members = [rng.permutation(places) for places in self.by_class()]
            turns = np.concatenate([np.arange(len(places)) for places in members])
            rows = self.rows[np.concatenate(members)[np.argsort(turns, kind="stable")[:count]]]
        else:
            rows = rng.choice(self.rows, count, replace=False)
        return replace(self, rows=np.sort(rows))

    def by_class(self) -> list[Places]:
        labels = self.labels()
        order = np.argsort(labels, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)

    def marks(self, predicted: Labels) -> Marks:
        labels = self.labels()
        recordings = None if self.all_recordings is None else self.all_recordings[self.rows]
        return Marks(predicted == labels, labels if self.is_balanced else None, recordings)


class Batches:
    """Shuffles afresh in each epoch, whose last batch is filled up from its first.

    Trials that differ only in their network or steps have the same batches, so the first are kept.
    """

    def __init__(self, train: Part, recipe: Recipe) -> None:
        self._train = train
        self._frames = frames = len(train)
        self._classes = train.by_class() if train.is_balanced else None
        self._recipe = recipe
        self._steps_per_epoch = math.ceil(frames / recipe.batch_size)
        self._epoch = -1
        self._order = np.empty((0, 0), np.intp)
        self._stretches_read: set[int] = set()
        self._kept: dict[int, tuple[Frames, Labels]] = {}

    def suits(self, recipe: Recipe) -> bool:
        return recipe.model_dump(exclude=_NO_MATTER) == self._recipe.model_dump(exclude=_NO_MATTER)

    def batch(self, step: int) -> tuple[Frames, Labels]:
        if step in self._kept:
            return self._kept[step]
        places, rng = self.places(step), generator_for(self._recipe.seed, "augment", step)
        frames = augmented(self.frames(places), self._recipe, rng)
        batch = np.ascontiguousarray(frames), self._train.labels(places)
        if (step + 1) * frames.nbytes <= _KEPT_BYTES:
            self._kept[step] = batch
        return batch

    def places(self, step: int) -> Places:
        recipe = self._recipe
        epoch, place = divmod(step, self._steps_per_epoch)
        if epoch != self._epoch:
            rng = generator_for(recipe.seed, "order", epoch)
            places = self._places_of_epoch(rng)
            if recipe.window_frames:
                shuffled = shuffled_in_windows(places, recipe.window_frames, rng)
            else:
                shuffled = rng.permutation(places)
            self._order = np.resize(shuffled, (self._steps_per_epoch, recipe.batch_size))
            self._epoch = epoch
            self._stretches_read.clear()
        return np.asarray(self._order[place])

    def frames(self, places: Places) -> Frames:
        if self._recipe.window_frames:
            size = stretch_frames(self._recipe.window_frames)
            unread = set((places // size).ravel().tolist()) - self._stretches_read
            for stretch in sorted(unread):
                self._train.read_ahead(stretch * size, size)
            self._stretches_read |= unread
        return self._train.frames(places)

    def _places_of_epoch(self, rng: np.random.Generator) -> Places:
        """Where classes are balanced, a rare one's frames repeat and a common one's take turns."""
        if self._classes is None:
            return np.arange(self._frames)
        each = math.ceil(self._frames / len(self._classes))
        return np.concatenate([np.resize(rng.permutation(x), each) for x in self._classes])

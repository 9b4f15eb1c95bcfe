"""The 80/10/10 split, stratified by class and SNR.

A *cell* is the frames of one class at one SNR. A *bundle* is a set of frames that must not be
parted: they share samples or a recording, directly or through other frames. Large
bundles are placed one by one, the rest are dealt out, and any class still missing from a split
is then given a bundle there.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from bonsma_hpc.data.chains import tied
from bonsma_hpc.data.dataset import DataSet
from bonsma_hpc.errors import BadInput

TRAIN, VALIDATION, TEST = 0, 1, 2
SHARES = np.array([0.8, 0.1, 0.1])
SHARES_WITHOUT_TEST = np.array([0.9, 0.1, 0.0])
SPLITS = len(SHARES)

# Beyond this many, a bundle is too small a part of the data to be worth a step of a Python loop.
MOST_PLACED_ONE_BY_ONE = 20_000
# Where cells are too small to be split, the balance of the whole class has to prevail.
CELL_WEIGHT = 0.5

_BY_TIME = "split any that are 5 frames long by time (`bonsma data import --split-by-time`)"


@dataclass(frozen=True)
class _Bundles:
    """One row for each bundle, in the order of their first frames."""

    size: NDArray[np.int64]
    label: NDArray[np.int64]  # of the first frame
    cell: NDArray[np.int64]  # of the first frame
    class_counts: "scipy.sparse.csr_array"
    cell_counts: "scipy.sparse.csr_array"


def split_frames(
    dataset: DataSet, ties: NDArray[Any], seed: int, shares: NDArray[np.float64] = SHARES
) -> NDArray[np.uint8]:
    """Give each frame TRAIN, VALIDATION or TEST. Frames with equal `ties` stay together."""
    bundle_of_frame, bundles = _bundle(dataset, ties)
    _check_splittable(dataset, bundles, int(np.count_nonzero(shares)))
    rng = np.random.default_rng(seed)

    order = _largest_first(bundles, rng)
    large, small = order[:MOST_PLACED_ONE_BY_ONE], order[MOST_PLACED_ONE_BY_ONE:]
    split = np.empty(len(bundles.size), np.uint8)
    split[large] = _place_one_by_one(bundles, large, shares)

    is_small = bundles.size == 1
    is_small[small] = True
    class_sizes = np.bincount(dataset.labels)
    wanted = np.outer(class_sizes, shares) - _tally(bundles.class_counts[large], split[large])
    split[is_small] = _deal(bundles, np.flatnonzero(is_small), wanted, shares, rng)

    if not _tally(bundles.class_counts, split)[:, shares > 0].all():
        _fill_gaps(dataset, bundles, split, shares > 0, rng)
    return split[bundle_of_frame]


def bundles_per_class(dataset: DataSet, ties: NDArray[Any]) -> NDArray[np.int64]:
    return np.bincount(_bundle(dataset, ties)[1].class_counts.indices)


def require_two_classes(dataset: DataSet) -> None:
    if len(dataset.classes) < 2:
        raise BadInput(
            f"{dataset.path} gives only one class, {dataset.classes[0]!r}. "
            "A classifier needs frames of at least two."
        )


def _bundle(dataset: DataSet, ties: NDArray[Any]) -> tuple[NDArray[np.int64], _Bundles]:
    bundle, cells = tied(ties, dataset.groups), dataset.exact_cells()
    first = np.unique(bundle, return_index=True)[1]
    return bundle, _Bundles(
        size=np.bincount(bundle),
        label=dataset.labels[first],
        cell=cells[first],
        class_counts=_count_pairs(bundle, dataset.labels, (len(first), len(dataset.classes))),
        cell_counts=_count_pairs(bundle, cells, (len(first), int(cells.max()) + 1)),
    )


def _count_pairs(
    rows: NDArray[np.int64], columns: NDArray[np.int64], shape: tuple[int, ...]
) -> "scipy.sparse.csr_array":
    return scipy.sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)


def _tally(class_counts: "scipy.sparse.csr_array", split: NDArray[np.uint8]) -> NDArray[np.float64]:
    """The frames of each class (rows) in each split (columns)."""
    return np.asarray(class_counts.T @ np.eye(SPLITS)[split])


def _check_splittable(dataset: DataSet, bundles: _Bundles, needed: int) -> None:
    require_two_classes(dataset)
    counts = np.bincount(bundles.class_counts.indices)
    label = int(counts.argmin())
    if counts[label] >= needed:
        return
    members = dataset.labels == label
    if members.sum() < needed:
        cause, remedy = f"frames ({members.sum()})", "Add frames"
    elif dataset.groups is None:
        cause = f"distinct frames ({counts[label]}; copies and overlapping ones count as one)"
        remedy = "Add others"
    else:
        cause = f"recordings ({counts[label]}; those that share samples count as one)"
        remedy = f"Add recordings, {_BY_TIME}"
    splits = "training, validation and test" if needed == SPLITS else "training and validation"
    raise BadInput(
        f"{dataset.path}: class {dataset.classes[label]!r} has too few {cause} to split; "
        f"{splits} need one each. {remedy}, or leave the class out with --exclude-class."
    )


def _largest_first(bundles: _Bundles, rng: np.random.Generator) -> NDArray[np.int64]:
    """The bundles of several frames. Equal ones come cell by cell, so each cell splits evenly."""
    several = np.flatnonzero(bundles.size > 1)
    cell_rank = rng.random(bundles.cell_counts.shape[1])[bundles.cell[several]]
    return several[np.lexsort((rng.random(len(several)), cell_rank, -bundles.size[several]))]


def _place_one_by_one(
    bundles: _Bundles, order: NDArray[np.int64], shares: NDArray[np.float64]
) -> NDArray[np.uint8]:
    """Put each bundle in the split that is furthest behind in the bundle's classes and cells."""
    counts = scipy.sparse.hstack(
        [bundles.class_counts[order], CELL_WEIGHT * bundles.cell_counts[order]], format="csr"
    )
    owed = np.zeros((counts.shape[1], SPLITS))
    split = np.empty(len(order), np.uint8)
    for row in range(len(order)):
        entries = slice(counts.indptr[row], counts.indptr[row + 1])
        strata, frames = counts.indices[entries], counts.data[entries]
        owed[strata] += frames[:, None] * shares
        split[row] = (frames[:, None] * owed[strata]).sum(axis=0).argmax()
        owed[strata, split[row]] -= frames
    return split


def _deal(
    bundles: _Bundles,
    which: NDArray[np.int64],
    wanted: NDArray[np.float64],
    shares: NDArray[np.float64],
    rng: np.random.Generator,
) -> NDArray[np.uint8]:
    """Deal bundles in proportion to the frames still `wanted`, by class (rows) and split."""
    order = np.lexsort((rng.random(len(which)), bundles.size[which], bundles.cell[which]))
    labels = bundles.label[which[order]]
    wanted = wanted.clip(min=1e-9 * (shares > 0))
    not_for_training = wanted[:, VALIDATION] + wanted[:, TEST]
    held_out = _sample_evenly((not_for_training / wanted.sum(axis=1))[labels], rng)
    tested = _sample_evenly((wanted[:, TEST] / not_for_training)[labels[held_out]], rng)
    split = np.full(len(which), TRAIN, np.uint8)
    split[order[held_out]] = np.where(tested, TEST, VALIDATION)
    return split


def _sample_evenly(chances: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.bool_]:
    """Systematic sampling: any stretch of the items gets its expected number, to within one.

    So a fraction that one cell cannot take is carried to the next, and none is rounded away.
    """
    return np.diff(np.floor(rng.random() + np.cumsum(chances)), prepend=0) > 0


def _fill_gaps(
    dataset: DataSet,
    bundles: _Bundles,
    split: NDArray[np.uint8],
    in_use: NDArray[np.bool_],
    rng: np.random.Generator,
) -> None:
    """Move as few frames as will put every class in every split.

    Where bundles hold several classes, closing one gap can open another, so this is solved as an
    integer program over each class's smallest bundles.
    """
    # The random part breaks ties, which a solver might break differently in its next release.
    cost = bundles.size + rng.random(len(split)) / 2
    by_class = bundles.class_counts.tocsc()
    candidates = []
    for members in np.split(by_class.indices, by_class.indptr[1:-1]):
        cheapest = members[np.argsort(cost[members])]
        candidates += [cheapest[split[cheapest] == part][:SPLITS] for part in range(SPLITS)]
    movable = np.unique(np.concatenate(candidates))

    counts = bundles.class_counts[movable]
    staying = _tally(bundles.class_counts, split) - _tally(counts, split[movable])
    one_split_each = scipy.sparse.kron(scipy.sparse.eye_array(len(movable)), np.ones((1, SPLITS)))
    presence = scipy.sparse.kron(counts.sign().T, scipy.sparse.eye_array(SPLITS))
    solution = scipy.optimize.milp(
        (cost[movable, None] * (1 - np.eye(SPLITS)[split[movable]])).ravel(),
        integrality=1,
        bounds=(0, 1),
        constraints=[(one_split_each, 1, 1), (presence, ((staying == 0) & in_use).ravel(), np.inf)],
        options={"mip_rel_gap": 0},
    )
    if not solution.success:
        raise BadInput(
            f"{dataset.path} has too few recordings or distinct frames to put every class in "
            f"every split. Add more, above all for the rarest classes, or {_BY_TIME}."
        )
    split[movable] = solution.x.reshape(-1, SPLITS).argmax(axis=1)

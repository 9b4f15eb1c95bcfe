"""Cuts series of frames into stretches of time, which can then go to different splits."""

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.chains import Chains
from bonsma_hpc.data.sources.source import Rows, runs_of

GAP = -1
# Ten equal stretches split 80/10/10 exactly. Three put the series in every split.
MOST, FEWEST = 10, 3
FRAMES_PER_STRETCH = 5
GAP_SHARE = 0.005


def stretches(series: Rows, labels: Rows, chains: Chains, frame_length: int) -> Rows:
    """Each frame's stretch, or GAP. No two stretches share a sample.

    Frames are in the order of time, but for those whose chain says otherwise.
    """
    places = chains.places(frame_length)
    in_time = np.argsort(places, kind="stable")
    places = places[in_time]
    fresh = np.diff(places, prepend=places[0] - frame_length).clip(max=frame_length) / frame_length
    series, labels = series[in_time], labels[in_time]
    # Each class is cut by itself, unless classes take turns so often that gaps would erase them.
    turns = np.bincount(series, (np.diff(labels, prepend=labels[0]) != 0) & (fresh < 1))
    is_mixed = turns[series] > MOST * (classes := labels.max() + 1)
    cut = _equal_stretches(series * classes + np.where(is_mixed, 0, labels), fresh)

    kept = np.flatnonzero(cut != GAP)
    # Where the stretch changes, the new one must first get clear of the frame before it.
    changes = np.flatnonzero(np.diff(cut[kept])) + 1
    clear_from = np.full(len(kept), places[0])
    clear_from[changes] = places[kept[changes - 1]] + frame_length
    cut[kept[places[kept] < np.maximum.accumulate(clear_from)]] = GAP
    return cut[np.argsort(in_time)]


def _equal_stretches(series: Rows, fresh: NDArray[np.float64]) -> Rows:
    """`fresh` is the share of each frame's samples that the frame before it lacks."""
    order = np.argsort(series, kind="stable")
    result = np.empty(len(series), np.int64)
    made = 0
    for run in runs_of(series[order]):
        frames, length = run.stop - run.start, int(fresh[order[run]].sum())
        count = min(MOST, max(FEWEST, length // FRAMES_PER_STRETCH))
        if length < 2 * FEWEST - 1:
            count = 1
        gap = max(1, int(frames * GAP_SHARE))
        # Each stretch ends in a gap, and the last one's falls beyond the end.
        places = np.arange(frames + gap) * count // (frames + gap)
        result[order[run]] = np.where(places[:frames] == places[gap:], made + places[:frames], GAP)
        made += count
    return result

"""The frame length for recordings that must be split by time."""

import numpy as np

from bonsma_hpc.data.sources.source import Description
from bonsma_hpc.data.stretches import FEWEST, FRAMES_PER_STRETCH

_SHORTEST = 64


def length_to_split_by_time(recordings: Description) -> int:
    """Their own length, unless some class is too short for it to give every split a stretch."""
    length = recordings.frame_length
    if recordings.bursts is None or recordings.groups is None:
        return length
    series, frames = np.unique([recordings.labels, recordings.groups], axis=1, return_counts=True)
    longest = np.zeros(len(recordings.classes), np.int64)
    np.maximum.at(longest, series[0], frames)
    wanting = longest[(np.bincount(series[0]) < FEWEST) & (longest < 2 * FEWEST - 1)]
    if len(wanting):
        samples = int(wanting.min()) * length
        while length > _SHORTEST and samples // length < FEWEST * FRAMES_PER_STRETCH:
            length //= 2
    return length

"""Runs the burst finder over a recording."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from bonsma_hpc.data.sources.recordings.burst_frames import Signal, samples_of
from bonsma_hpc.data.sources.recordings.sample_file import ReadSamples, SampleFile, Samples
from bonsma_hpc.data.sources.source import Burst, LayoutError
from bonsma_hpc.receiver.bursts import BurstFinder

_BLOCK = 1 << 18


def find_bursts(
    recording: SampleFile,
    whole: Signal,
    watch: Callable[[int, Samples], None] = lambda stop, samples: None,
) -> list[Signal]:
    """The parts of `whole` that are not silence. `watch` sees the samples as they are stored."""
    # A lower rate keeps a part of the band, and only what is on the air in that part counts.
    heard = whole if whole.ratio < 1 else Signal(whole.recording, whole.start, whole.stop)
    finder, found = BurstFinder(), []
    with recording.opened() as read:
        checked = partial(_checked, read, watch)
        for start in range(0, heard.length, step := max(1, int(_BLOCK * heard.ratio))):
            span = range(start, min(start + step, heard.length))
            ended = finder.push(samples_of(heard, span, checked, recording.count))
            found += [(burst, finder.dc) for burst in ended]
    found += [(burst, finder.dc) for burst in finder.finish()]
    return [
        replace(
            whole,
            start=whole.start + burst.start // heard.ratio,
            stop=min(whole.stop, whole.start - -burst.stop // heard.ratio),
            # In a channel that was shifted, it is not the receiver's.
            dc=0 if heard.band.centre else dc,
        )
        for burst, dc in found
    ]


def bursts_among_frames(
    recording: SampleFile, whole: Signal, frames: range, frame_length: int
) -> list[Burst]:
    """The bursts of a signal that is cut whole into `frames`, each with those that it fills."""
    bursts = []
    for burst in find_bursts(recording, whole):
        start, stop = ((at - whole.start) * whole.ratio for at in (burst.start, burst.stop))
        # An edge is known to some samples, which should not cost a frame.
        slack = frame_length // 8
        own = frames[-((slack - start) // frame_length) : (stop + slack) // frame_length]
        bursts.append(Burst(recording.name, burst.start, burst.stop - burst.start, own))
    return bursts


def _checked(
    read: ReadSamples, watch: Callable[[int, Samples], None], start: int, stop: int
) -> Samples:
    samples = read(start, stop)
    if not np.isfinite(samples.view(np.float32)).all():
        raise LayoutError(
            f"sample {start + np.isfinite(samples).argmin():,} is NaN, or infinite as float32. "
            "Set such samples to zero, or record it again."
        )
    watch(stop, samples)
    return samples


def silence_in_words(samples: int, bursts: list[Signal]) -> list[str]:
    """The entry for `left_out`, if the bursts are not all the samples."""
    silent = samples - sum(burst.stop - burst.start for burst in bursts)
    line = f"{silent:,} of {samples:,} samples, as silence (--keep-silence keeps them)"
    return [line] * (silent > 0)

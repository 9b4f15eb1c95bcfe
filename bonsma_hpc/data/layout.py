"""What the data format fixes, the limits on a source, and how much of a file is read at once."""

from bonsma_hpc.data.sources.source import LayoutError
from bonsma_hpc.networks.shapes import MAX_FRAME_LENGTH

FORMAT_VERSION = 1
SYMMETRIES = frozenset({"negation", "conjugation", "rotation"})

MOST_FRAMES = 100_000_000
MOST_CLASSES = 10_000
DEEPEST_NESTING = 32

BLOCK_BYTES = 8 << 20
LARGEST_BLOCK_BYTES = 128 << 20


def refuse_past_limits(
    *, frames: int = 0, frame_length: int = 0, classes: int = 0, nesting: int = 0
) -> None:
    """Every reader calls this with what a source declares, before making anything that large."""
    for count, limit, what, remedy in (
        (frames, MOST_FRAMES, "frames", "Give a part of it."),
        (frame_length, MAX_FRAME_LENGTH, "samples in a frame", "Use shorter frames."),
        (classes, MOST_CLASSES, "classes", "Check that its labels are the frames' classes."),
        (nesting, DEEPEST_NESTING, "levels of nesting, or more", "Store it with fewer."),
    ):
        if count > limit:
            raise LayoutError(f"it has {count:,} {what}, and the limit is {limit:,}. {remedy}")


def rows_per_block(row_bytes: int, chunk_rows: int = 1) -> int:
    """How many rows to read at once: whole chunks where they fit, so none is unpacked twice."""
    rows = max(1, BLOCK_BYTES // (row_bytes * chunk_rows)) * chunk_rows
    return max(1, min(rows, LARGEST_BLOCK_BYTES // row_bytes))

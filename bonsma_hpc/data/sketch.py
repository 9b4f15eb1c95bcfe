"""A few kilobytes that tell whether other frames include some of a large set."""

import base64

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

SKETCHED_FRAMES = 1024
# A million strange frames then match by chance once in 275,000 times.
_BYTES = 6


class Sketch(BaseModel):
    frames: int
    """In the whole set."""
    digests: str
    """In base 64, the first bytes of the digests of a random sample of them."""

    @classmethod
    def of(cls, sampled: NDArray[np.uint64], frames: int) -> "Sketch":
        shortened = sampled.astype("<u8").view(np.uint8).reshape(-1, 8)[:, :_BYTES]
        return cls(frames=frames, digests=base64.b64encode(shortened.tobytes()).decode())

    def shared_with(self, digests: NDArray[np.uint64]) -> int:
        """An estimate of how many of these frames are in the set. Exact if that is small."""
        shortened = np.frombuffer(base64.b64decode(self.digests), np.uint8).reshape(-1, _BYTES)
        own = np.pad(shortened, ((0, 0), (0, 8 - _BYTES))).view("<u8")
        found = np.isin(own, digests & np.uint64(256**_BYTES - 1))
        return min(len(digests), round(self.frames * float(found.mean())))

import numpy as np
import pytest

from bonsma_hpc.data import layout
from bonsma_hpc.data.dataset import open_dataset
from bonsma_hpc.data.scan import scan
from bonsma_hpc.errors import BadInput


@pytest.fixture
def frames(monkeypatch):
    monkeypatch.setattr(layout, "BLOCK_BYTES", 4 * 16 * 2 * 4)
    return np.arange(12 * 16 * 2, dtype=np.float32).reshape(12, 16, 2)


def fingerprint(path):
    return scan(open_dataset(path)).fingerprint


def test_the_fingerprint_ignores_how_the_data_is_stored(write_file, frames):
    repacked = write_file(
        X=frames.astype(">i2"),
        Y=np.eye(3)[np.arange(12) % 3],
        Z=np.full((12, 1), 4),
        storage={"chunks": (5, 4, 1), "compression": "gzip"},
    )
    assert fingerprint(repacked) == fingerprint(write_file(X=frames, Z=np.full(12, 4.0)))


def test_the_fingerprint_follows_every_part_of_the_content(write_file, frames):
    nudged = frames.copy()
    nudged[-1, -1, -1] += 0.001
    changes = [
        {},
        {"X": nudged},
        {"X": frames[::-1]},
        {"Y": np.arange(12) // 4},
        {"classes": list("abc")},
        {"Z": np.zeros(12)},
        {"Z": np.ones(12)},
        {"group": np.zeros(12)},
        {"group": np.arange(12)},
        {"attributes": {"symmetries": "negation"}},
    ]
    fingerprints = {fingerprint(write_file(**{"X": frames} | change)) for change in changes}
    assert len(fingerprints) == len(changes)


def test_only_equal_frames_share_a_digest(write_file, frames):
    frames[9] = frames[0]
    frames[9, 0, 0] = -0.0
    ticks = []
    digests = scan(open_dataset(write_file(X=frames)), lambda *done: ticks.append(1)).digests
    assert digests[0] == digests[9]
    assert len(set(digests)) == 11
    assert len(ticks) == 3


@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e300])
def test_the_first_frame_that_is_not_finite_is_named(write_file, frames, value):
    frames = frames.astype(np.float64)
    frames[[7, 10], 3, 1] = value
    with pytest.raises(BadInput, match="frame 7 holds NaN"):
        scan(open_dataset(write_file(X=frames)))

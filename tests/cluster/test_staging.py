import tempfile

import h5py
import numpy as np
import pytest

from bonsma_hpc.cluster import staging
from bonsma_hpc.cluster.pool import SplitData
from bonsma_hpc.data.dataset import open_dataset
from bonsma_hpc.errors import CommandError

FRAMES = np.arange(30 * 16 * 2, dtype=np.float32).reshape(30, 16, 2)


def stage(tmp_path, monkeypatch, roomy, **storage):
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file.create_dataset("X", data=FRAMES, **storage)
        file["Y"] = np.arange(30) % 2
    for name in ("local", "run"):
        (tmp_path / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "local"))
    monkeypatch.setattr(staging, "_is_in_memory", lambda folder: False)
    monkeypatch.setattr(staging, "_has_room", lambda folder, size: folder.name in roomy)
    dataset = open_dataset(tmp_path / "data.h5")
    site = staging.choose_site(dataset, tmp_path / "run")
    staged = staging.StagedFrames(SplitData(dataset, np.zeros(30, np.uint8)), site)
    staged.fill(lambda: None)
    source = staged.source
    path = f"/dev/fd/{source.frames_descriptor}"
    assert np.array_equal(np.memmap(path, np.float32, "r", source.offset, source.shape), FRAMES)
    assert [*(tmp_path / "local").iterdir(), *(tmp_path / "run").iterdir()] == []
    staged.close()
    return site.path


def test_a_local_disk_with_room_gets_a_copy_that_has_no_name(tmp_path, monkeypatch):
    assert stage(tmp_path, monkeypatch, {"local", "run"}).parent.name == "local"


def test_without_room_the_file_is_mapped_where_it_is(tmp_path, monkeypatch):
    assert stage(tmp_path, monkeypatch, {"run"}).name == "data.h5"


def test_a_compressed_file_is_then_unpacked_beside_the_run(tmp_path, monkeypatch):
    assert stage(tmp_path, monkeypatch, {"run"}, compression="gzip").parent.name == "run"


def test_no_room_anywhere_is_explained(tmp_path, monkeypatch):
    with pytest.raises(CommandError, match="Set TMPDIR"):
        stage(tmp_path, monkeypatch, set(), compression="gzip")

import json
import tracemalloc

import h5py
import numpy as np
import pytest

from bonsma_hpc.data import generate as generator
from bonsma_hpc.data.dataset import open_dataset
from bonsma_hpc.data.generate import generate
from bonsma_hpc.data.scan import scan
from bonsma_hpc.errors import BadInput
from bonsma_hpc.signals.settings import FRAME_LENGTH

# I of sample 7 in each class's first frame at 18 dB. Published figures rest on these sets.
PINNED = {
    "baseline": "-.097478 -.070778 -.100927 -.017619 .047025 .039826 -.042748 -.098652 .069169 "
    ".049994 .052996",
    "extended": ".03263 .023004 .026877 .016628 -.023785 -.007365 -.019086 .033259 -.03285 "
    "-.000243 -.008403 .014819 .012376 -.041477 -.005622 -.009882 -.005451 .011783 .012983 .007866",
    "field": ".043422 .02235 -.097556 .064208 -.021109 .003998 -.053378 .071184 -.037631 .049862 "
    ".006046",
}


def samples_of(dataset):
    shape = (dataset.frames, dataset.frame_length)
    return np.memmap(dataset.path, np.complex64, "r", dataset.contiguous_offset(), shape)


@pytest.mark.parametrize(
    ("name", "classes", "length"), [("baseline", 11, 128), ("extended", 20, 1024)]
)
def test_the_papers_sets(tmp_path, monkeypatch, name, classes, length):
    monkeypatch.setattr(generator, "FRAMES_PER_BATCH", 2)
    generate(tmp_path / "new/d.h5", set_name=name, per_cell=3)
    dataset = open_dataset(tmp_path / "new/d.h5")
    assert (len(dataset.classes), dataset.frame_length) == (classes, length)
    assert dataset.labels.tolist() == np.arange(classes).repeat(13 * 3).tolist()
    assert dataset.snrs.tolist() == np.arange(-6, 19, 2).repeat(3).tolist() * classes
    assert (dataset.sample_rate, dataset.symmetries) == (200e3, {"negation", "conjugation"})
    assert np.allclose(np.linalg.norm(samples_of(dataset), axis=1), 1)
    assert len(set(scan(dataset).digests)) == dataset.frames


def pinned(name):
    return pytest.approx([float(value) for value in PINNED[name].split()], abs=1e-6)


@pytest.mark.parametrize("name", ["baseline", "extended"])
def test_the_papers_sets_are_as_released(tmp_path, name):
    generate(tmp_path / "d.h5", set_name=name, per_cell=1, seed=5)
    with h5py.File(tmp_path / "d.h5") as file:
        assert file["X"][12::13, 7, 0].tolist() == pinned(name)
        assert file.attrs["generator"] == (
            f'{{"set": "{name}", "per_cell": 1, "seed": 5, "timing_offset": 0.0, '
            '"frequency_offset": 0.0, "phase_offset": 0.0, "fading": "none", "k_factor": 4.0}'
        )


def test_the_field_sets_frames_do_not_drift(tmp_path):
    generate(tmp_path / "d.h5", per_cell=250, seed=112, options={"min_snr": 18})
    with h5py.File(tmp_path / "d.h5") as file:
        assert file["X"][::250, 7, 0].tolist() == pinned("field")


def test_the_default_is_the_field_set(tmp_path):
    generate(tmp_path / "d.h5", per_cell=2)
    dataset = open_dataset(tmp_path / "d.h5")
    assert (len(dataset.classes), dataset.frame_length) == (11, 128)
    assert dataset.snrs.tolist() == np.arange(-6, 19, 2).repeat(2).tolist() * 11
    assert dataset.symmetries == {"negation", "conjugation", "rotation"}
    assert np.allclose(np.linalg.norm(samples_of(dataset), axis=1), 1)
    assert len(set(scan(dataset).digests)) == dataset.frames
    with h5py.File(tmp_path / "d.h5") as file:
        said = json.loads(file.attrs["generator"])
    keys = ("set", "samples_per_symbol", "frequency_offset", "phase_offset")
    assert [said[key] for key in keys] == ["field", [2.8, 8.4], 2000, 180]


def test_a_cell_does_not_depend_on_the_other_cells_or_on_the_threads(tmp_path, monkeypatch):
    wide = {"classes": ("BPSK", "GFSK", "32APSK"), "min_snr": -9, "max_snr": 22}
    generate(tmp_path / "wide.h5", per_cell=2, options=wide)
    monkeypatch.setattr(generator, "MOST_THREADS", 1)
    narrow = {"classes": ("32APSK", "GFSK"), "min_snr": 18, "max_snr": 20}
    generate(tmp_path / "narrow.h5", per_cell=2, options=narrow)
    whole, part = (open_dataset(tmp_path / name) for name in ("wide.h5", "narrow.h5"))
    assert np.unique(whole.snrs).tolist() == [-9, *range(-8, 23, 2)]
    assert part.classes == narrow["classes"]
    for label, name in enumerate(part.classes):
        rows = (whole.labels == whole.classes.index(name)) & np.isin(whole.snrs, (18, 20))
        assert np.array_equal(samples_of(whole)[rows], samples_of(part)[part.labels == label])


def test_stored_frames_have_their_stored_class_and_snr(tmp_path):
    generate(tmp_path / "d.h5", set_name="baseline", per_cell=60)
    dataset = open_dataset(tmp_path / "d.h5")
    for name in ("BPSK", "PAM4", "DSB-AM", "SSB-AM"):
        for snr in range(-6, 19, 2):
            cell = (dataset.labels == dataset.classes.index(name)) & (dataset.snrs == snr)
            frames = samples_of(dataset)[cell]
            # These signals are real, so Q holds half of the noise and nothing else.
            noise = 2 * np.mean(frames.imag**2)
            measured = 10 * np.log10(np.mean(abs(frames) ** 2) / noise - 1)
            assert measured == pytest.approx(snr, abs=1 if snr < 0 else 0.5)


def test_the_seed_decides_the_frames(tmp_path):
    scans = []
    for seed in (0, 0, 1):
        generate(tmp_path / "d.h5", per_cell=1, seed=seed, force=True)
        scans.append(scan(open_dataset(tmp_path / "d.h5")))
    assert scans[0].fingerprint == scans[1].fingerprint
    assert not set(scans[0].digests) & set(scans[2].digests)


def interrupt(done, total):
    raise KeyboardInterrupt


def test_an_interrupted_run_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "d.h5"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        generate(path, per_cell=1, force=True, progress=interrupt)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_memory_grows_with_neither_the_cell_nor_the_frame(tmp_path, monkeypatch):
    monkeypatch.setattr(generator, "MOST_THREADS", 1)
    peaks = []
    for per_cell, length in ((250, 1024), (1000, FRAME_LENGTH.highest)):
        field = {"classes": ("CPFSK", "GFSK"), "frame_length": length, "min_snr": 18}
        tracemalloc.start()
        with pytest.raises(KeyboardInterrupt):
            generate(tmp_path / "d.h5", per_cell=per_cell, options=field, progress=interrupt)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0] < 100e6


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("d.h5", {"set_name": "huge"}, "--set .* field, baseline, extended"),
        ("d.h5", {"set_name": "baseline", "options": {"echo": 0}}, "fixed by the paper"),
        ("d.h5", {"per_cell": 0}, "at least 1"),
        ("d.h5", {"per_cell": 10**13}, "GB are free"),
        ("d.h5", {"seed": -1}, "0 or more"),
        ("old.h5", {}, "already exists.*--force"),
        ("old.h5/d.h5", {}, "cannot be written"),
        (".", {"force": True}, "not a regular file"),
    ],
)
def test_bad_requests_write_nothing(tmp_path, name, options, cause):
    (tmp_path / "old.h5").write_text("old")
    with pytest.raises(BadInput, match=cause):
        generate(tmp_path / name, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]

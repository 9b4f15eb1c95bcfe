import gzip
import pickle
from dataclasses import replace

import numpy as np
import pytest
import scipy.io
from array_files import WRITERS
from data_files import as_complex, frames_of, names_of, noise

from bonsma_hpc.data import layout
from bonsma_hpc.data.dataset import open_dataset
from bonsma_hpc.data.sources.source import Reading
from bonsma_hpc.data.to_classify import open_frames
from bonsma_hpc.errors import BadInput

FRAMES = (noise(12, 16, 2) * 100).round()
NUMBERS = np.arange(12) % 3
CLASSES = np.array(["AM", "BPSK", "Ω"])


@pytest.fixture(params=WRITERS)
def write(request, tmp_path, monkeypatch):
    """The name of the file says nothing of its format."""
    monkeypatch.setattr(layout, "BLOCK_BYTES", 700)

    def write(**arrays):
        WRITERS[request.param](tmp_path / "data.bin", arrays)
        return tmp_path / "data.bin"

    return write


def test_frames_in_any_shape(write):
    for stored in (
        FRAMES,
        FRAMES.swapaxes(1, 2).astype(np.int16),
        FRAMES.swapaxes(1, 2)[..., None],
        FRAMES.transpose(1, 2, 0),
        np.asfortranarray(FRAMES),
        as_complex(FRAMES),
        as_complex(FRAMES).T.astype(np.complex128),
    ):
        dataset = pickle.loads(pickle.dumps(open_dataset(write(IQ_data=stored, Labels=NUMBERS))))
        assert np.array_equal(frames_of(dataset), FRAMES)
        some = np.array([0, 5, 6, 11])
        assert np.array_equal(np.concatenate(list(dataset.select(some))), FRAMES[some])


def test_labels_in_any_form(write):
    for labels in (
        {"modulation": CLASSES[NUMBERS]},
        {"label": CLASSES[NUMBERS].astype(object)},
        {"y": NUMBERS + 1.0, "classNames": CLASSES.astype(object)},
        {"y": NUMBERS * 5, "mods": CLASSES},
        {"targets": np.eye(3)[NUMBERS], "classes": CLASSES},
        {"Y": np.eye(3)[NUMBERS].T, "classes": CLASSES},
    ):
        dataset = open_dataset(write(mine=FRAMES, SNR_dB=-NUMBERS, Fs=np.array([2e5]), **labels))
        assert names_of(dataset) == CLASSES[NUMBERS].tolist()
        assert (dataset.snrs.tolist(), dataset.sample_rate) == ((-NUMBERS).tolist(), 2e5)


@pytest.mark.parametrize("stored", [as_complex(FRAMES[:, :12]), FRAMES[:, :2], FRAMES[:, :12].mT])
def test_a_shape_that_reads_two_ways_is_refused(write, stored):
    with pytest.raises(BadInput, match=r"more than one way.*--axes"):
        open_dataset(write(x=stored, y=NUMBERS))


def test_axes_are_given_in_the_order_that_the_author_saw(write):
    path = write(x=as_complex(FRAMES[:, :12]), y=NUMBERS)
    dataset = open_dataset(path, Reading(axes="Frames, samples"))
    assert np.array_equal(frames_of(dataset), FRAMES[:, :12])


def test_frames_without_labels_can_only_be_classified(write):
    for stored in (FRAMES, as_complex(FRAMES), np.append(as_complex(FRAMES), [0, 0])):
        source = open_frames(path := write(samples=stored), 16)
        assert np.array_equal(frames_of(source), FRAMES)
        assert (source.frames, source.classes) == (12, ())
        with pytest.raises(BadInput, match="no labels"):
            open_dataset(path)


@pytest.mark.parametrize(
    ("stored", "axes"),
    [(as_complex(FRAMES).T, "samples,frames"), (FRAMES.transpose(1, 2, 0), "samples,iq,frames")],
)
def test_a_models_frame_length_turns_no_axes(write, stored, axes):
    path, reading = write(samples=stored), Reading(frame_length=16, needs_labels=False)
    with pytest.raises(BadInput, match=f"16 frames of 12 .*--axes {axes} for 12 frames of 16"):
        open_dataset(path, reading)
    assert np.array_equal(frames_of(open_dataset(path, replace(reading, axes=axes))), FRAMES)


def test_a_truncated_file_is_refused(write):
    path = write(X=FRAMES, Y=NUMBERS)
    content = path.read_bytes()
    for size in (130, len(content) // 2, len(content) - 30):
        path.write_bytes(content[:size])
        with pytest.raises(BadInput, match=r"truncated|not an HDF5"):
            frames_of(open_dataset(path))


def test_the_fields_of_a_matlab_struct_are_found(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"set": {"frames": FRAMES, "labels": NUMBERS}})
    assert np.array_equal(frames_of(open_dataset(tmp_path / "a.mat")), FRAMES)


def test_a_missing_label_in_an_array_of_objects_is_named(tmp_path):
    np.savez(tmp_path / "a.npz", X=FRAMES, Y=np.array(["AM"] * 11 + [None]))
    with pytest.raises(BadInput, match="frame 11 has no label"):
        open_dataset(tmp_path / "a.npz")


def test_an_archive_must_be_unpacked(tmp_path):
    (tmp_path / "a.pkl").write_bytes(gzip.compress(pickle.dumps({})))
    with pytest.raises(BadInput, match="Unpack it"):
        open_dataset(tmp_path / "a.pkl")


@pytest.mark.parametrize(("snr", "first"), [(-20, "OOK"), (-19, "0")])
def test_an_extract_of_radioml_2018_gets_its_names(write_file, snr, first):
    path = write_file(X=np.zeros((24, 1024, 2), "f4"), Y=np.eye(24), Z=np.full((24, 1), snr))
    assert open_dataset(path).classes[0] == first


def test_what_matlab_itself_wrote(outside, tmp_path):
    for name in ("v7_complex.mat", "v7.3_complex.mat"):
        frames = frames_of(open_frames(outside / "matlab-complex" / name, 7))
        assert as_complex(frames).tolist() == [[1, -1, 1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j, 1j]]
    renamed = tmp_path / "capture.mat"
    renamed.symlink_to(outside / "matlab-modclass/frames/frameBPSK001.mat")
    with pytest.raises(BadInput, match=r"Save cellstr\(label\)"):
        open_dataset(renamed)

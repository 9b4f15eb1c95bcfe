import pickle
import tracemalloc

import numpy as np
import pytest
from capture_files import RAW, class_folders, noise, qpsk, read, samples_in, save

from bonsma_hpc.data.dataset import open_dataset
from bonsma_hpc.data.sources.detect import open_source
from bonsma_hpc.data.sources.source import UNLABELLED, Reading
from bonsma_hpc.errors import BadInput

ERRORS = {"cf32": 1e-7, "cf64": 1e-7, "npy": 1e-7, "cs16": 3e-5, "cs8": 6e-3, "cu8": 6e-3}


@pytest.fixture
def rng():
    return np.random.default_rng(5)


@pytest.mark.parametrize("seed", range(25))
def test_what_is_written_comes_back_as_the_same_frames_and_labels(tmp_path, seed):
    rng = np.random.default_rng(seed)
    length = int(rng.integers(16, 300))
    names = sorted(rng.choice(["AM", "BPSK", "π/4 DQPSK", "wifi.b", "x y"], 3, replace=False))
    written = []
    for label, name in enumerate(names):
        for take in range(rng.integers(1, 4)):
            kind = rng.choice([*RAW, "npy"])
            samples = qpsk(rng, rng.integers(length, 5000), rng.uniform(0.05, 0.5))
            save(tmp_path / name.replace("/", "") / f"{take}.{kind}", samples)
            written.append((label, kind, samples[: len(samples) // length * length]))
    dataset = pickle.loads(pickle.dumps(read(tmp_path, length)))
    counts = [len(samples) // length for *_, samples in written]
    assert dataset.classes == tuple(name.replace("/", "") for name in names)
    assert dataset.labels.tolist() == np.repeat([own[0] for own in written], counts).tolist()
    assert dataset.groups.tolist() == np.arange(len(written)).repeat(counts).tolist()
    parts = np.split(samples_in(dataset), np.cumsum(counts)[:-1] * length)
    for part, (_, kind, samples) in zip(parts, written, strict=True):
        assert abs(part - samples).max() < ERRORS[kind]
    assert dataset.left_out == []


def test_silence_is_left_out_with_a_count_unless_it_is_kept(tmp_path, rng):
    samples = 0.002 * noise(rng, 12_800)
    for start in (1000, 7000):
        samples[start : start + 1300] += qpsk(rng, 1300)
    path = save(tmp_path / "QPSK" / "a.cfile", samples)
    dataset = read(tmp_path)
    places = [(burst.file, burst.start, burst.length, burst.frames) for burst in dataset.bursts]
    assert places == [(path, 1000, 1300, range(10)), (path, 7000, 1300, range(10, 20))]
    assert np.allclose(samples_in(dataset)[1280:], samples[7000:8280])
    assert dataset.left_out == ["10,200 of 12,800 samples, as silence (--keep-silence keeps them)"]
    assert read(tmp_path, keep_silence=True).frames == 100


def test_all_that_is_not_used_is_named(tmp_path, rng):
    class_folders(tmp_path, rng)
    save(tmp_path / "BPSK" / "empty.cfile", [])
    save(tmp_path / "BPSK" / "short.cfile", qpsk(rng, 100))
    save(tmp_path / "BPSK" / "zeros.cfile", np.zeros(1000))
    save(tmp_path / "loose.cfile", qpsk(rng, 1000))
    (tmp_path / "notes.txt").write_text("on the roof")
    with (tmp_path / "QPSK" / "0.cfile").open("ab") as file:
        file.write(bytes(4))
    dataset = read(tmp_path)
    assert dataset.frames == 48
    assert set(dataset.left_out) >= {
        "1 capture, empty: 'BPSK/empty.cfile'",
        "1 capture, all zeros: 'BPSK/zeros.cfile'",
        "1 capture, too short for a frame: 'BPSK/short.cfile'",
        "1 capture, in no class's folder: 'loose.cfile'",
        "1 last sample, cut short by the end of the file: 'QPSK/0.cfile'",
        "1 file, not captures: 'notes.txt'",
    }


def test_sample_type_is_for_the_files_whose_suffix_gives_none(tmp_path, rng):
    class_folders(tmp_path, rng)
    save(tmp_path / "FM" / "a.iq", qpsk(rng, 1024), "cu8")
    (tmp_path / "README").write_text("Recorded with\nan RTL-SDR\n")
    with pytest.raises(BadInput, match=r"a\.iq: its suffix does not say .* Give --sample-type"):
        read(tmp_path)
    assert read(tmp_path, sample_type="cu8").classes == ("BPSK", "FM", "QPSK")


def test_one_file_is_labelled_by_its_folder_or_by_name_and_for_a_model_not_at_all(tmp_path, rng):
    path = save(tmp_path / "FM" / "a.cfile", qpsk(rng, 1024))
    assert read(path).classes == ("FM",)
    assert read(path, class_names=("GFSK",)).classes == ("GFSK",)
    source = open_source(path, Reading(frame_length=128, needs_labels=False))
    assert source.labels.tolist() == [UNLABELLED] * 8


def test_zeros_give_a_model_nothing_to_classify(tmp_path):
    source = open_source(save(tmp_path / "a.cfile", np.zeros(4096)), Reading(needs_labels=False))
    assert (source.frames, source.bursts) == (0, [])


def test_memory_does_not_grow_with_a_capture(tmp_path, rng):
    peaks = []
    for repeats in (1, 4):
        path = save(tmp_path / "a.cs8", np.tile(qpsk(rng, 1 << 20), repeats))
        tracemalloc.start()
        assert sum(len(block) for _, block in read(path, 1024).blocks()) == 1024 * repeats
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


ROWS = [(name, take) for name in ("BPSK", "QPSK") for take in range(3)]


def write_table(path, header, row):
    path.write_text("\n".join([header, *(row(*own) for own in reversed(ROWS))]) + "\n")


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("file,label,snr,session", "{0}/{1}.cfile,{0}x,{1}.5,day{1}"),
        (
            "\ufeffCaptures\n\nSession;SNR (dB);File name;Class",
            "Day{1};{1},5;.\\{0}\\{1}.cfile;{0}x",
        ),
        (",path, mod, snr_db, session_id", "{1},/home/me/captures/{0}/{1}, {0}x, {1}.5 dB, {1}"),
    ],
)
def test_a_table_gives_labels_snrs_and_sessions(tmp_path, rng, header, row):
    write_table(class_folders(tmp_path, rng) / "about.csv", header, row.format)
    dataset = read(tmp_path)
    assert dataset.classes == ("BPSKx", "QPSKx")
    assert dataset.snrs[::8].tolist() == [0.5, 1.5, 2.5] * 2
    assert dataset.groups[::8].tolist() == [0, 1, 2] * 2
    assert not any("not captures" in line for line in dataset.left_out)


def test_a_table_may_leave_the_labels_to_the_folders_and_omit_a_capture(tmp_path, rng):
    root = class_folders(tmp_path / "in", rng, takes=4)
    write_table(tmp_path / "snrs.txt", "file\tsnr", "{0}/{1}.cfile\t{1}".format)
    dataset = read(root, label_file=tmp_path / "snrs.txt")
    assert (dataset.classes, dataset.frames) == (("BPSK", "QPSK"), 48)
    assert dataset.left_out == ["2 captures, not in snrs.txt: 'BPSK/3.cfile', 'QPSK/3.cfile'"]
    alone = read(root / "QPSK" / "2.cfile", label_file=tmp_path / "snrs.txt")
    assert set(alone.snrs) == {2}


@pytest.mark.parametrize(
    ("header", "row", "message"),
    [
        ("file,label", "{1}.cfile,{0}", "could be .* Write it with its folder"),
        ("file,label", "{0}/0.cfile,{0}", "lines 2 and 3 both name"),
        ("file,label", "{0}/{1}x.cfile,{0}", "line 2 names .* Did you mean '2.cfile'"),
        ("file,lable", "{0}/{1}.cfile,{0}", "'lable' may be the labels"),
        ("file,label,sesion", "{0}/{1}.cfile,{0},a", "'sesion' may be the sessions"),
        ("file,snr", "{0}/{1}.cfile,high", "line 2 has the SNR 'high'"),
        ("what,label", "{0}/{1}.cfile,{0}", "no line names a column of files"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, rng, header, row, message):
    write_table(class_folders(tmp_path, rng) / "about.csv", header, row.format)
    with pytest.raises(BadInput, match=message):
        read(tmp_path)


def test_folders_that_may_not_be_classes_are_settled_by_a_table(tmp_path, rng):
    class_folders(tmp_path / "monday", rng)
    with pytest.raises(BadInput, match=r"may not be classes.* CSV with the columns file and label"):
        read(tmp_path)
    write_table(tmp_path / "about.csv", "file,label", "monday/{0}/{1}.cfile,{0}".format)
    assert read(tmp_path).classes == ("BPSK", "QPSK")


def gated(rng):
    samples, gate = qpsk(rng, 12_800, 0.2), np.zeros(12_800)
    gate[1000:2280] = gate[7000:8280] = 1
    return samples * gate


@pytest.mark.parametrize("kind", ["cf32", "cf64"])
def test_a_gate_that_leaves_negative_zeros_is_silence(tmp_path, rng, kind):
    samples = gated(rng).conj()
    assert np.signbit(samples[:1000].imag).any()
    save(path := tmp_path / f"a.{kind}", samples)
    assert [(burst.start, burst.length) for burst in read(path, 128).bursts] == [
        (1000, 1280),
        (7000, 1280),
    ]


@pytest.mark.parametrize("resample", [None, 0.5])
def test_the_dc_term_that_the_silence_shows_is_subtracted(tmp_path, rng, resample):
    save(path := tmp_path / "a.cf32", gated(rng) + 0.01 * noise(rng, 12_800) + 0.1 - 0.1j)
    dataset = open_dataset(path, Reading(frame_length=128, resample=resample))
    assert abs(samples_in(dataset).mean()) < 0.02
    assert "less the DC term" in " ".join(dataset.found)


def test_a_click_in_a_quiet_capture_is_a_burst_without_frames(tmp_path, rng):
    samples = 0.01 * noise(rng, 12_800)
    samples[5000:5040] += 1
    save(path := tmp_path / "a.cf32", samples)
    (burst,) = open_source(path, Reading(frame_length=128, needs_labels=False)).bursts
    assert (burst.start, burst.length, len(burst.frames)) == (5000, 40, 0)

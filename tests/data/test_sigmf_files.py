"""SigMF's ways to store samples: types, headers, other names, archives and collections."""

import hashlib
import itertools
import os
import pickle
import re
import shutil
import tarfile

import numpy as np
import pytest
import scipy.io.wavfile
import sigmf
from data_files import as_complex, frames_of, names_of
from sigmf.convert.wav import wav_to_sigmf
from sigmf_writing import (
    ARCHIVES,
    RATE,
    SAMPLES,
    TUNED,
    by_name,
    collect,
    edit,
    note,
    pack,
    read,
    samples_of,
    write,
)

from bonsma_hpc.data import layout
from bonsma_hpc.data.sources.recordings import stored_files
from bonsma_hpc.errors import BadInput

WIDE = ("f16", "f32", "f64", "i16", "i32", "u16", "u32")
DATATYPES = ["ci8", "cu8", *(f"c{kind}_{order}" for kind in WIDE for order in ("le", "be"))]


def encoded(steps, datatype):
    """The bytes of whole numbers from -128 to 127, which stand for 128ths."""
    kind, bits = datatype[1], int(re.search(r"\d+", datatype)[0])
    values = steps / 128 if kind == "f" else (steps + 128 * (kind == "u")) << (bits - 8)
    return values.astype(f"{'>' if datatype.endswith('be') else '<'}{kind}{bits // 8}").tobytes()


def random_recording(stem, rng):
    """Writes one, and returns the frames and labels that it holds."""
    datatype, channels = rng.choice(DATATYPES), int(rng.choice([1, 1, 3]))
    offset, tuned = int(rng.choice([0, 7, 10**10])), float(rng.choice([0, TUNED]))
    edges_from = rng.choice([0, tuned])
    content, captures, notes, frames, labels, first = b"", [], [], [], [], offset
    for length in rng.integers(60, 200, rng.integers(1, 4)).tolist():
        steps, header = rng.integers(-128, 128, (length, channels, 2)), int(rng.choice([0, 5, 44]))
        content += rng.bytes(header) + encoded(steps, datatype)
        captures.append({"sample_start": first, "header_bytes": header, "frequency": tuned})
        cuts = [0, *np.sort(rng.choice(np.arange(20, length), 3, replace=False)).tolist(), length]
        for start, stop in list(itertools.pairwise(cuts))[::2]:
            label, shift = rng.choice(["FM", "AM", "ΩSK"]), rng.choice([0, rng.uniform(-0.4, 0.4)])
            edges = [edges_from + (shift + side) * RATE for side in (-0.05, 0.05)]
            notes.append(note(label, first + start, stop - start, edges if shift else None))
            count = (stop - start) // 16
            burst = as_complex(steps[start : start + 16 * count, 0] / 128)
            frames.append(burst * np.exp(-2j * np.pi * shift * np.arange(len(burst))))
            labels += [label] * count
        first += length
    trailing = int(rng.choice([0, 3]))
    content += rng.bytes(trailing)
    rng.shuffle(notes)
    whole = {"datatype": datatype, "offset": offset, "trailing_bytes": trailing}
    whole |= {"num_channels": channels, "sha512": hashlib.sha512(content).hexdigest()}
    write(stem, content, notes, captures, dataset=rng.choice([None, f"{stem.name}.x"]), **whole)
    return np.concatenate(frames), labels


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("form", ["folder", "collection", *ARCHIVES])
def test_what_is_written_comes_back(tmp_path, monkeypatch, form, seed):
    monkeypatch.setattr(layout, "BLOCK_BYTES", 600)
    rng, path = np.random.default_rng([seed, *form.encode()]), tmp_path / "set"
    frames, labels = zip(*(random_recording(path / name, rng) for name in "abc"), strict=True)
    if form == "collection":
        path = collect(path / "all.sigmf-collection", [{"name": "c"}, ["a", "hash"], "b"])
    elif form != "folder":
        path = pack(tmp_path / f"all{form}", dict(reversed(by_name(path, "all/").items())))
    dataset = pickle.loads(pickle.dumps(read(path)))
    assert np.allclose(samples_of(dataset), np.concatenate(frames), atol=1e-5)
    assert names_of(dataset) == list(itertools.chain(*labels))
    assert np.bincount(dataset.groups).tolist() == list(map(len, labels))
    assert [at for burst in dataset.bursts for at in burst.frames] == list(range(dataset.frames))
    some = np.append(True, rng.random(dataset.frames - 1) < 0.4)
    assert np.array_equal(frames_of(dataset.take(some)), frames_of(dataset)[some])


@pytest.mark.parametrize("datatype", [kind for kind in DATATYPES if "f16" not in kind])
def test_samples_equal_the_sigmf_library_s_to_the_bit(tmp_path, datatype):
    rng = np.random.default_rng(0)
    content = encoded(rng.normal(size=64), datatype) if "f" in datatype else rng.bytes(256)
    meta = write(tmp_path / "a", content, [note("a")], datatype=datatype)
    assert np.array_equal(samples_of(read(meta)), sigmf.fromfile(meta).read_samples())


@pytest.mark.parametrize("suffix", ["", *ARCHIVES])
def test_what_the_sigmf_library_writes_is_read(tmp_path, suffix):
    recording = sigmf.fromarray(SAMPLES)
    recording.add_annotation(0, 256, {"core:label": "FM"})
    recording.tofile(tmp_path / f"a{suffix}")
    for path in (tmp_path / f"a{suffix}", tmp_path / "a", tmp_path):
        dataset = read(path)
        assert np.array_equal(samples_of(dataset), SAMPLES)
        assert dataset.left_out == []


@pytest.mark.parametrize("in_place", [False, True])
def test_two_real_channels_are_read_once_they_are_called_i_and_q(tmp_path, in_place):
    pairs = np.random.default_rng(0).integers(-999, 999, (64, 2), np.int16)
    scipy.io.wavfile.write(tmp_path / "a.wav", 48000, pairs)
    wav_to_sigmf(tmp_path / "a.wav", tmp_path / "b", create_ncd=in_place)
    meta = tmp_path / "b.sigmf-meta"
    with pytest.raises(BadInput, match="`core:datatype` to ci16_le and `core:num_channels` to 1"):
        read(meta, needs_labels=False)
    edit(meta, "global", "core:datatype", to="ci16_le")
    edit(meta, "global", "core:num_channels", to=1)
    assert np.array_equal(samples_of(read(meta, needs_labels=False)) * 2**15, as_complex(pairs))


def test_a_header_is_skipped_unless_it_seems_not_to_be_there(tmp_path):
    captures = [{"sample_start": 0, "header_bytes": 44}]
    dataset = read(write(tmp_path / "a", bytes(44) + SAMPLES.tobytes(), [note("a")], captures))
    assert np.array_equal(samples_of(dataset), SAMPLES)
    with pytest.raises(BadInput, match="Remove `core:header_bytes`"):
        read(meta := write(tmp_path / "a", SAMPLES, [note("a")], captures))
    edit(meta, "captures", 0, "core:header_bytes", to=None)
    assert np.array_equal(samples_of(read(meta)), SAMPLES)


def test_other_channels_and_half_a_sample_are_named(tmp_path):
    dataset = read(write(tmp_path / "a", SAMPLES.tobytes() + b"1", [note("a")], num_channels="2"))
    assert np.array_equal(samples_of(dataset), SAMPLES[::2])
    assert dataset.left_out == [
        "1 sample, cut short by the end of the file: 'a.sigmf-meta'",
        "1 recording, every channel but the first: 'a.sigmf-meta'",
    ]


@pytest.mark.parametrize(
    ("stem", "data", "is_named"),
    [("a", "a.complex", True), ("a", "b.x", True), ("a", "a.cfile", False), ("a.x", "a.x", False)],
)
def test_a_raw_file_is_read_through_the_metadata_beside_it(tmp_path, stem, data, is_named):
    meta = write(tmp_path / stem, notes=[note("a")], dataset=data)
    if not is_named:
        edit(meta, "global", "core:dataset", to=None)
    for path in (meta, tmp_path / data, tmp_path):
        dataset = read(path)
        assert np.array_equal(samples_of(dataset), SAMPLES)
        assert dataset.left_out == []
        assert repr(data) in dataset.found[-1]


def test_half_a_recording_is_named_or_refused_with_a_remedy(tmp_path):
    write(tmp_path / "a", notes=[note("a")])
    write(tmp_path / "b").unlink()
    write(tmp_path / "c", metadata_only=True).with_suffix(".sigmf-data").unlink()
    assert read(tmp_path).left_out == [
        "1 file, without a .sigmf-meta file: 'b.sigmf-data'",
        "1 recording, marked `core:metadata_only`: 'c.sigmf-meta'",
    ]
    with pytest.raises(BadInput, match=r"'b.sigmf-meta' is missing") as refusal:
        read(tmp_path / "b.sigmf-data", needs_labels=False)
    (tmp_path / "b.sigmf-meta").write_text(re.search("{.*}", str(refusal.value))[0])
    assert np.array_equal(samples_of(read(tmp_path / "b.sigmf-data", needs_labels=False)), SAMPLES)
    (tmp_path / "a.sigmf-data").rename(tmp_path / "moved")
    with pytest.raises(BadInput, match=r"a.sigmf-data is missing.*`core:dataset`"):
        read(tmp_path)
    edit(tmp_path / "a.sigmf-meta", "global", "core:dataset", to="moved")
    assert read(tmp_path).frames == 16


@pytest.mark.parametrize("suffix", ARCHIVES)
def test_an_archive_beside_what_it_holds_is_not_read_twice(tmp_path, suffix):
    write(tmp_path / "other/rec", -SAMPLES, [note("b")])
    meta = write(tmp_path / "set/rec", SAMPLES, [note("old")])
    pack(tmp_path / f"set/a{suffix}", by_name(tmp_path / "set"))
    pack(tmp_path / f"set/b{suffix}", by_name(tmp_path / "other"))
    edit(meta, "annotations", 0, "core:label", to="new")
    dataset = read(tmp_path / "set")
    assert names_of(dataset) == ["b"] * 16 + ["new"] * 16
    assert dataset.left_out == [
        f"1 recording, in an archive and also read from elsewhere: 'a{suffix}/rec.sigmf-meta'"
    ]


@pytest.mark.parametrize("suffix", ARCHIVES)
@pytest.mark.parametrize("prefix", ["../", "../../x/", "ABSOLUTE", "./", "\n$(x)/", "x" * 999])
def test_names_in_an_archive_are_only_names(tmp_path, suffix, prefix):
    meta = write(tmp_path / "in/a", notes=[note("a")])
    files = by_name(meta.parent, prefix.replace("ABSOLUTE", f"{tmp_path}/out/"))
    archive = pack(tmp_path / f"a{suffix}", files | {"._a.sigmf-meta": meta, "notes\n": meta})
    before = set(tmp_path.rglob("*"))
    dataset = read(archive)
    assert np.array_equal(samples_of(dataset), SAMPLES)
    assert set(tmp_path.rglob("*")) == before
    assert re.fullmatch("2 files, in an archive but part of no recording: .*", *dataset.left_out)


def test_an_archive_cannot_name_samples_outside_itself(tmp_path):
    meta = write(tmp_path / "a", notes=[note("a")])
    data, archive = meta.with_suffix(".sigmf-data"), tmp_path / "x.sigmf"
    (tmp_path / "link").symlink_to(data)
    with tarfile.open(archive, "w") as tar:
        tar.add(meta, meta.name)
        tar.add(tmp_path / "link", data.name)
    with pytest.raises(BadInput, match="is missing"):
        read(archive)
    edit(meta, "global", "core:dataset", to=str(data))
    with pytest.raises(BadInput, match="is missing"):
        read(pack(archive, {meta.name: meta}))


def test_a_hard_link_in_an_archive_is_followed(tmp_path):
    meta = write(tmp_path / "in/b", notes=[note("a")])
    os.link(meta.with_suffix(".sigmf-data"), tmp_path / "in/a.raw")
    with tarfile.open(tmp_path / "x.sigmf", "w") as tar:
        tar.add(tmp_path / "in", "in")
    assert np.array_equal(samples_of(read(tmp_path / "x.sigmf")), SAMPLES)


def test_an_archive_is_not_unpacked_without_room(tmp_path, monkeypatch):
    meta = write(tmp_path / "in/a", notes=[note("a")])
    archive = pack(tmp_path / "a.sigmf.gz", by_name(meta.parent))
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(stored_files.shutil, "disk_usage", lambda _: usage)
    with pytest.raises(BadInput, match=r"no room.*unpack it and give the folder"):
        read(archive)
    shutil.unpack_archive(archive, tmp_path / "out", "gztar", filter="data")
    assert read(tmp_path / "out").frames == 16


def test_a_collection_gives_its_own_streams_and_needs_them_all(tmp_path):
    for name in "abc":
        write(tmp_path / name, notes=[note(name)])
    collection = collect(tmp_path / "x.sigmf-collection", [{"name": "a"}, {"name": "d"}])
    with pytest.raises(BadInput, match=r"'d.sigmf-meta' is missing.*take it out"):
        read(collection)
    edit(collection, "collection", "core:streams", 1, to=None)
    assert read(collection).classes == ("a",)
    assert names_of(read(tmp_path)) == [name for name in "abc" for _ in range(16)]


def test_recordings_of_one_signal_are_one_group(tmp_path):
    for name, second in zip("abcd", "1121", strict=True):
        captures = [{"sample_start": 0, "datetime": f"2024-01-01T00:00:0{second}Z"}]
        write(tmp_path / name, SAMPLES, [note(name, 0, 16)], captures)
    collect(tmp_path / "x.sigmf-collection", [{"name": name} for name in "abc"])
    write(tmp_path / "e", SAMPLES, [note("e", 8, 16)], dataset="d.sigmf-data")
    dataset = read(tmp_path)
    assert dataset.groups.tolist() == [0, 0, 1, 2, 2]
    assert dataset.simultaneous == {(name, name) for name in "abde"}


@pytest.mark.parametrize("damage", [b"", b"x" * 100, b"x" * 512 + b"the next file"])
def test_a_tar_that_breaks_off_between_recordings_is_refused(tmp_path, damage):
    for name in "ab":
        write(tmp_path / "in" / name, notes=[note(name)])
    archive = pack(tmp_path / "x.sigmf", by_name(tmp_path / "in"))
    whole = archive.read_bytes()
    archive.write_bytes(whole[: whole.index(b"b.sigmf-data")] + damage)
    with pytest.raises(BadInput, match="damaged or truncated"):
        read(archive)


def test_archives_of_the_same_names_are_each_unpacked_once_to_open_them(tmp_path):
    for sign, folder in ((1, tmp_path / "a"), (-1, tmp_path / "b")):
        for at in range(5):
            write(folder / f"{at}", sign * SAMPLES + at, [note("a")])
        pack(folder.with_suffix(".sigmf.xz"), by_name(folder))
        shutil.rmtree(folder)
    stored_files._last_unpacked.cache_clear()
    assert read(tmp_path).frames == 160
    assert stored_files._last_unpacked.cache_info().misses == 2

"""No SigMF file gives a traceback, and what is past a limit is refused at once."""

import copy
import json
import os
import time

import numpy as np
import pytest
from sigmf_writing import (
    ARCHIVES,
    SAMPLES,
    TUNED,
    by_name,
    collect,
    note,
    pack,
    read,
    samples_of,
    write,
)

from bonsma_hpc.errors import BadInput

pytestmark = pytest.mark.filterwarnings("error")
ODD_VALUES = [
    *(None, True, [], {}, [[]], [None], {"a": 1}, "", " ", "x", "/", "..", "7", "\0", "\ud800"),
    *("x" * 5000, 0, 1, -1, 0.5, 255, 2**31, 2**63, 2**64 - 1, 10**400, 1e308, -1e308, 5e-324),
    *(float("nan"), float("inf"), 1e15, 1e-6),
]


def read_or_refuse(path, needs_labels=True):
    """The samples, or None after a refusal of a length that can be read."""
    try:
        dataset = read(path, needs_labels)
        assert len("".join(dataset.found + dataset.left_out).encode()) < 3000
        return samples_of(dataset)
    except BadInput as refusal:
        assert len(str(refusal).replace(str(path), "")) < 700
        return None


def places_in(content, above=()):
    if isinstance(content, dict | list):
        for key in content if isinstance(content, dict) else range(len(content)):
            yield (*above, key)
            yield from places_in(content[key], (*above, key))


def replaced(content, place, value):
    content = part = copy.deepcopy(content)
    for key in place[:-1]:
        part = part[key]
    part[place[-1]] = value
    return content


@pytest.fixture
def meta(tmp_path):
    notes = [note("a", 1000, 99, (TUNED - 9e3, TUNED), description="b")]
    notes.append(note(None, 1050, None, (TUNED + 5e4, TUNED + 6e4)))
    capture = {"sample_start": 1128, "header_bytes": 8, "x:sample_rate": 2e5, "datetime": "now"}
    captures = [{"sample_start": 1000, "frequency": TUNED}, capture]
    whole = {"offset": 1000, "num_channels": 1, "trailing_bytes": 8, "metadata_only": False}
    return write(tmp_path / "in/a", SAMPLES, notes, captures, dataset="a.x", sha512="", **whole)


@pytest.mark.parametrize("kind", ["recording", "collection"])
def test_any_value_in_any_place_is_read_or_refused(meta, kind):
    path = meta
    if kind == "collection":
        path = collect(meta.with_name("x.sigmf-collection"), [{"name": "a"}, ["a", ""]])
    content, outcomes = json.loads(path.read_text()), set()
    for place in places_in(content):
        for at, value in enumerate(ODD_VALUES):
            path.write_text(json.dumps(replaced(content, place, value)))
            outcomes.add(read_or_refuse(path.parent if at % 3 else path, at % 2 == 0) is None)
    assert outcomes == {True, False}


@pytest.mark.parametrize("suffix", ARCHIVES)
def test_a_damaged_archive_is_refused_or_read_rightly(tmp_path, meta, suffix):
    archive = pack(tmp_path / f"a{suffix}", by_name(meta.parent))
    whole, expected, rng = archive.read_bytes(), samples_of(read(archive)), np.random.default_rng(0)
    for number, at in enumerate([0, 0, *rng.integers(len(whole), size=100).tolist()]):
        is_cut = number % 2 == 0
        damaged = tmp_path / f"{number}{suffix}"
        damaged.write_bytes(
            whole[:at] + (bytes([whole[at] ^ 0x55]) + whole[at + 1 :]) * (not is_cut)
        )
        samples = read_or_refuse(damaged)
        if is_cut or suffix != ".sigmf":  # A plain tar has no checksum of its content.
            assert samples is None or np.array_equal(samples, expected)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_metadata_as_people_type_and_save_it(tmp_path, encoding):
    notes = [note(8, "16", 32.0, ("432999000", "4.33001e8"))]
    whole = {"num_channels": "1", "sample_rate": "2e5", "offset": "0", "datatype": " CF32_LE\0"}
    meta = write(tmp_path / "a", SAMPLES, notes, **whole)
    meta.write_text(meta.read_text().replace('"1.2.0"', "null"), encoding)
    dataset = read(meta)
    assert np.array_equal(samples_of(dataset), SAMPLES[16:48])
    assert (dataset.classes, dataset.sample_rate) == (("8",), 2e5)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"cf32_le"', '"complex64"', "is 'complex64'. Give one of cf16.*complex64 is cf32_le"),
        ("200000.0", '"2 MHz"', "global core:sample_rate: .*number.* is '2 MHz'"),
        ("200000.0", "true", "global core:sample_rate"),
        ("200000.0", "NaN", "global core:sample_rate: .*finite"),
        ("200000.0", "9" * 5000, "not valid JSON.*digits"),
        ('"1.2.0"', "[" * 5000 + "]" * 5000, "nesting.*limit"),
        ('"global"', '"Global"', "global: field required. Add it"),
        ('"captures"', '"annotations"', "gives 'annotations' two values"),
        ("]}", "],}", "not valid JSON.*line 1"),
    ],
    ids=lambda text: text[:20],
)
def test_a_refusal_names_what_is_wrong(tmp_path, old, new, cause):
    meta = write(tmp_path / "a", notes=[note("a")])
    meta.write_text(meta.read_text().replace(old, new))
    with pytest.raises(BadInput, match=cause):
        read(meta)


def too_many_frames(stem):
    meta = write(stem, b"", [note("a")], datatype="ci8")
    os.truncate(meta.with_suffix(".sigmf-data"), 32 * 10**10)
    return meta


def too_much_metadata(stem):
    os.truncate(meta := write(stem), 10**10)
    return meta


def too_many_at_once(stem):
    return write(stem, notes=[note("a", edges=(at, at + 1)) for at in range(20_000)])


def too_many_bursts(stem):
    captures = [{"sample_start": at} for at in range(5000)]
    return write(stem, np.ones(5000), [note("a", 0, 5000)] * 5000, captures)


def too_many_objects(stem):
    (meta := write(stem)).write_text('{"captures": [' + "{}," * 3_000_000 + "{}]}")
    return meta


def too_many_pairs(stem):
    notes = [note(f"{at}", at // 1000 * 16, 16) for at in range(3000)]
    return write(stem, notes=notes)


@pytest.mark.parametrize(
    "make",
    [
        too_many_frames,
        too_much_metadata,
        too_many_objects,
        too_many_at_once,
        too_many_bursts,
        too_many_pairs,
    ],
)
def test_what_is_past_a_limit_is_refused_at_once(tmp_path, make):
    meta, began = make(tmp_path / "a"), time.process_time()
    with pytest.raises(BadInput, match="the limit is"):
        read(meta)
    assert time.process_time() - began < 5


def many_annotations(folder, count):
    notes = [note(f"{at % 2000}", 16 * at, 20, (at, at + 1)) for at in range(count)]
    notes += [note(None, 0, 16 * count, (5e4, 6e4))]
    captures = [{"sample_start": 16 * at, "header_bytes": 8} for at in range(count)]
    return write(folder / "a", np.ones(17 * count + 4), notes, captures)


def many_recordings(folder, count):
    for at in range(count):
        write(folder / f"{at}", SAMPLES[:16] + at, [note("a")], dataset=f"raw{at}")
    return folder


def many_members(folder, count):
    return pack(folder / "a.sigmf.gz", by_name(many_recordings(folder / "in", count)))


@pytest.mark.slow
@pytest.mark.parametrize("make", [many_annotations, many_recordings, many_members])
def test_time_is_linear(tmp_path, make):
    seconds = []
    for count in (10, 500, 4000):  # The first loads the libraries.
        path, began = make(tmp_path / str(count), count), time.process_time()
        assert len(samples_of(read(path))) == 16 * count
        seconds.append(time.process_time() - began)
    assert seconds[2] < 20 * seconds[1]

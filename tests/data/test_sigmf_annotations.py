"""Where annotations lie in time and frequency, and what is said of those that are not used."""

import json
import re

import numpy as np
import pytest
from data_files import names_of
from sigmf_writing import RATE, SAMPLES, TUNED, edit, note, read, samples_of, tone, write

from bonsma_hpc.errors import BadInput

AT_14_MHZ = {"captures": [{"sample_start": 0, "frequency": 14e6}], "sample_rate": 20e6}
UP_THEN_DOWN = np.concatenate([tone(0.25, 64), tone(-0.25, 64)])


def places(dataset):
    return [(burst.start, burst.length, burst.frames) for burst in dataset.bursts]


def test_every_capture_of_a_recording_without_annotations_is_a_burst(tmp_path):
    captures = [{"sample_start": start} for start in (0, 40, 50, 128, 999)]
    dataset = read(meta := write(tmp_path / "a", captures=captures), needs_labels=False)
    assert np.array_equal(samples_of(dataset), SAMPLES[np.r_[0:32, 50:114, 128:256]])
    expected = [(0, 40, range(2)), (40, 10, range(0)), (50, 78, range(2, 6))]
    assert places(dataset) == [*expected, (128, 128, range(6, 14))]
    assert {burst.file for burst in dataset.bursts} == {meta}
    assert dataset.left_out == [
        "1 burst, shorter than a frame: 1 without a label",
        "1 capture, without samples in the file: 'a.sigmf-meta at 999'",
    ]
    assert "with 22 left over" in dataset.found[1]


def test_whatever_gives_no_frames_is_named(tmp_path):
    notes = [note("FM", 16, 32), note("fm", 32, 32), note(None, 64, 32), note("AM", 96, 4)]
    notes += [note("AM", 100, 0), note("AM", 100, 100, (TUNED + 1e6, TUNED + 2e6))]
    write(tmp_path / "a", notes=notes)
    write(tmp_path / "b")
    assert read(tmp_path).left_out == [
        "1 burst, shorter than a frame: 1 of 'AM'",
        "1 annotation, without samples in the file: 'a.sigmf-meta at 100'",
        "2 spans, without an annotation: 'a.sigmf-meta from 0 to 16', "
        "'a.sigmf-meta from 200 to 256'",
        "1 annotation, centred outside the recorded band: 'a.sigmf-meta at 100'",
        "1 annotation, the part that repeats another: 'a.sigmf-meta at 32'",
        "1 annotation, without a `core:label`: 'a.sigmf-meta at 64'",
        "1 recording, without annotations: 'b.sigmf-meta'",
    ]


def test_a_recording_that_is_used_whole_has_nothing_left_out(tmp_path):
    dataset = read(write(tmp_path / "a", notes=[note("FM")]))
    assert (dataset.left_out, len(dataset.found)) == ([], 2)


def test_the_account_does_not_grow_with_the_recordings(tmp_path):
    for number in range(60):
        write(tmp_path / f"{number}", notes=[note("FM", 1, 99), note(f"{number}", 101, 2)])
    left_out = read(tmp_path).left_out
    assert [line.partition(":")[0] for line in left_out] == [
        "60 bursts, shorter than a frame",
        "180 spans, without an annotation",
    ]
    assert max(map(len, left_out)) < 250


def test_a_misspelt_key_is_named(tmp_path):
    meta = write(tmp_path / "a", notes=[note("FM", length=32, **{"mine:x": 1})], frequency=1e6)
    assert read(meta).left_out == [
        "2 keys, that SigMF does not have there: 'a.sigmf-meta has core:frequency in global', "
        "'a.sigmf-meta has core:length in annotations'"
    ]


@pytest.mark.parametrize("offset", [100, 256, 10**12])
@pytest.mark.parametrize("capture_below", [0, 30])
def test_an_annotation_below_the_offset_moves_no_other(tmp_path, offset, capture_below):
    notes = [note("gone", offset - 90, 50), note("a", offset - 20, 52), note("b", offset + 40, 32)]
    captures = [{"sample_start": offset - capture_below}, {"sample_start": offset + 170}]
    notes.append(note("c", offset + 138))
    dataset = read(write(tmp_path / "a", SAMPLES, notes, captures, offset=offset))
    assert np.array_equal(samples_of(dataset), SAMPLES[np.r_[0:32, 40:72, 138:170]])
    assert names_of(dataset) == list("aabbcc")
    assert dataset.left_out[:2] == [
        f"1 annotation, without samples in the file: 'a.sigmf-meta at {offset - 90}'",
        f"1 annotation, the part outside the file: 'a.sigmf-meta at {offset - 20}'",
    ]


def test_a_part_of_a_recording_takes_no_label_from_an_earlier_part(tmp_path):
    meta = write(tmp_path / "a", SAMPLES, [note("a", 0, 64)], [{"sample_start": 256}], offset=256)
    with pytest.raises(BadInput, match=r"covers none .* from 256 to 512"):
        read(meta)
    edit(meta, "annotations", 0, "core:sample_start", to=480)
    assert np.array_equal(samples_of(read(meta)), SAMPLES[224:])


def test_indices_that_all_lie_below_the_offset_count_from_0(tmp_path):
    captures = [{"sample_start": 0}, {"sample_start": 40}]
    dataset = read(write(tmp_path / "a", SAMPLES, [note("a", 8, 48)], captures, offset=5000))
    assert np.array_equal(samples_of(dataset), SAMPLES[8:56])
    assert sum("count from 0" in line for line in dataset.found) == 2


@pytest.mark.parametrize(
    ("place", "value", "expected"),
    [
        (("global", "core:offset"), None, np.r_[10:26, 100:116]),
        (("captures", 0, "core:sample_start"), 50, np.r_[50:66]),
    ],
)
def test_indices_that_could_count_either_way_need_a_decision(tmp_path, place, value, expected):
    meta = write(tmp_path / "a", notes=[note("a", 10, 16), note("b", 100, 16)], offset=50)
    with pytest.raises(BadInput, match=r"remove `core:offset`.*count from the offset too"):
        read(meta)
    edit(meta, *place, to=value)
    assert np.array_equal(samples_of(read(meta)), SAMPLES[expected])


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(("kilohertz", "far_edge"), [(-90, 120), (-90, 500), (-99.8, 100)])
def test_a_neighbour_ends_at_the_edge_of_the_recording(tmp_path, side, kilohertz, far_edge):
    at = side * kilohertz * 1e3
    notes = [note("CW", 512, 3072, (TUNED + at - 100, TUNED + at + 100))]
    notes.append(note(edges=sorted([TUNED + side * 70e3, TUNED + side * far_edge * 1e3])))
    dataset = read(write(tmp_path / "a", tone(at / RATE) + tone(side * 0.42), notes))
    assert np.allclose(abs(samples_of(dataset)), 1, atol=5e-3)


def test_neighbours_at_both_edges_are_filtered_where_they_meet(tmp_path):
    notes = [note("CW", 512, 3072, (-1e3, 1e3)), note(edges=(80e3, 1e5)), note(edges=(-1e5, -8e4))]
    dataset = read(write(tmp_path / "a", 1 + tone(0.5), notes))
    assert np.allclose(samples_of(dataset), 1, atol=5e-3)


def test_a_band_past_the_edge_is_shifted_by_its_own_middle(tmp_path):
    meta = write(tmp_path / "a", tone(0.475), [note("CW", edges=(TUNED + 70e3, TUNED + 120e3))])
    dataset = read(meta)
    assert np.allclose(samples_of(dataset), 1, atol=1e-4)
    assert "recorded only in part" in dataset.found[-1]


@pytest.mark.parametrize(("upper", "lower"), [(5e6, -5e6), (19e6, 9e6)])
def test_edges_count_the_same_way_throughout_a_file(tmp_path, upper, lower):
    notes = [note("a", 64 * at, 64, (f - 1e5, f + 1e5)) for at, f in enumerate([upper, lower])]
    dataset = read(write(tmp_path / "a", UP_THEN_DOWN, notes, **AT_14_MHZ))
    assert np.allclose(samples_of(dataset), np.ones(128), atol=1e-4)
    assert ("count from the centre" in dataset.found[-1]) == (lower < 0)


def test_a_stray_band_is_not_taken_to_count_from_the_centre(tmp_path):
    notes = [note("a", 0, 64, (18.9e6, 19.1e6)), note("b", 64, 64, (2.9e6, 3.1e6))]
    dataset = read(write(tmp_path / "a", UP_THEN_DOWN, notes, **AT_14_MHZ))
    assert dataset.classes == ("a",)
    assert "centred outside" in dataset.left_out[0]


def test_edges_that_could_count_either_way_need_a_decision(tmp_path):
    notes = [note("a", 0, 64, (4.9e6, 5.1e6)), note("b", 64, 64, (1.9e6, 2.1e6))]
    meta = write(tmp_path / "a", np.append(tone(0.25, 64), tone(0.1, 64)), notes, **AT_14_MHZ)
    with pytest.raises(BadInput, match="remove `core:frequency`"):
        read(meta)
    edit(meta, "captures", 0, "core:frequency", to=None)
    assert np.allclose(samples_of(read(meta)), 1, atol=1e-4)


def test_each_capture_is_tuned_by_its_own_frequency(tmp_path):
    captures = [{"sample_start": 64 * at, "frequency": TUNED + 1e5 * at} for at in (0, 1)]
    notes = [note("a", 0, 128, (TUNED + 49e3, TUNED + 51e3))]
    dataset = read(write(tmp_path / "a", UP_THEN_DOWN, notes, captures))
    assert np.allclose(samples_of(dataset), np.ones(128), atol=1e-4)


@pytest.mark.parametrize("key", ["sdrangel:sample_rate", "core:sample_rate", "mine:sample_rate"])
def test_a_capture_may_have_a_rate_of_its_own(tmp_path, key):
    captures = [{"sample_start": 0, key: RATE}, {"sample_start": 128, key: "400000"}]
    meta = write(tmp_path / "a", tone(0.1, 256), [note("a", 0, 256, (39e3, 41e3))], captures)
    with pytest.raises(BadInput, match=r"200,000 Hz at sample 0, and 400,000 Hz.*annotate only"):
        read(meta)
    edit(meta, "annotations", 0, "core:sample_start", to=128)
    edit(meta, "annotations", 0, "core:sample_count", to=128)
    dataset = read(meta)
    assert dataset.sample_rate == 400e3
    assert np.allclose(samples_of(dataset), tone(0.1)[128], atol=1e-4)


def test_rates_that_differ_by_rounding_are_one(tmp_path):
    for name, rate in (("a", 1e6), ("b", 999_999.999_99), ("c", 1_000_050)):
        write(tmp_path / name, notes=[note(name)], sample_rate=rate)
    assert read(tmp_path).sample_rate == 1e6
    meta = write(tmp_path / "d", notes=[note("d")], sample_rate=None)
    with pytest.raises(BadInput, match=r"'d.sigmf-meta' has none.*Give each its"):
        read(tmp_path)
    edit(meta, "global", "core:sample_rate", to=1e6)
    assert read(tmp_path).classes == tuple("abcd")


def test_descriptions_are_labels_only_where_there_is_no_label(tmp_path):
    notes = [note(None, 0, 16, description="BPSK"), note(None, 16, 16, description=" QPSK")]
    dataset = read(write(tmp_path / "a", notes=notes))
    assert names_of(dataset) == ["BPSK", "QPSK"]
    assert "`core:description`" in dataset.found[2]
    write(tmp_path / "b", notes=[note("FM", description="a strong one")])
    assert read(tmp_path).classes == ("FM",)


def test_the_remedies_for_missing_labels_work(tmp_path):
    meta = write(tmp_path / "a", notes=[note(**{"mine:modulation": "FM"})])
    with pytest.raises(BadInput, match="in 'mine:modulation', rename that key"):
        read(meta)
    meta.write_text(meta.read_text().replace("mine:modulation", "core:label"))
    assert read(meta).classes == ("FM",)
    with pytest.raises(BadInput) as refusal:
        read(write(tmp_path / "a"))
    edit(meta, "annotations", to=json.loads(re.search(r"\[{.*}]", str(refusal.value))[0]))
    assert names_of(read(meta)) == ["BPSK"] * 16


def test_a_model_s_answers_are_no_labels_until_they_are_checked(tmp_path):
    meta = write(tmp_path / "a", notes=[note("FM", 0, 32, generator="bonsma predict")])
    dataset = read(meta, needs_labels=False)
    assert (dataset.classes, dataset.frames) == ((), 16)
    assert dataset.left_out[0].startswith("1 annotation, written by `bonsma predict`")
    with pytest.raises(BadInput, match="remove `core:generator`"):
        read(meta)
    edit(meta, "annotations", 0, "core:generator", to=None)
    assert names_of(read(meta)) == ["FM", "FM"]

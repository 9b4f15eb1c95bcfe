import numpy as np
import pytest
from data_files import as_complex, frames_of, names_of, noise

from bonsma_hpc.data.dataset import open_dataset
from bonsma_hpc.data.sources.source import Reading
from bonsma_hpc.data.to_classify import open_frames
from bonsma_hpc.errors import BadInput

FRAMES = noise(4, 16, 2)
CLEAN = "idx, mode, snr\n2, morse, -2.5\n0, fax, 25\n3, morse, 0\n1, morse, 10\n"


def write(folder, table, name="hf_tags.csv"):
    np.save(folder / "hf.npy", as_complex(FRAMES).astype(np.complex128))
    (folder / name).write_bytes(table.encode() if isinstance(table, str) else table)
    return folder / "hf.npy"


@pytest.mark.parametrize(
    "table",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", " \r\n\r\n"),
        CLEAN.replace("idx, mode, snr", '"IDX",Mode,SNR (dB)').replace("3, morse", "3, MORSE"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("-2.5", "\N{MINUS SIGN}2,5 dB"),
        "Labels,,\n,,\n" + CLEAN.replace("\n", ",,\n") + ",,\n",
        CLEAN.replace(", ", "\t"),
        CLEAN.replace("idx", ""),
        CLEAN.replace("3, morse", "# a remark\n3, morse\0"),
        "snr,label,index\n25,fax,1\n10,morse,2\n-2.5,morse,3\n0,morse,4",
        "class,snr\nfax,25\nmorse,10\nmorse,-2.5\nmorse,0\n",
    ],
)
def test_a_table_as_people_save_it(tmp_path, table):
    dataset = open_dataset(write(tmp_path, table))
    assert names_of(dataset) == ["fax", "morse", "morse", "morse"]
    assert dataset.snrs.tolist() == [25, 10, -2.5, 0]
    assert np.array_equal(frames_of(dataset), FRAMES)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (CLEAN.replace("3, m", "2, m"), "lines 2 and 4 both have the index 2"),
        (CLEAN.replace("2, m", "7, m"), "no row has the index 2"),
        (CLEAN.replace("3, morse, 0\n", ""), "has 3 rows"),
        (CLEAN.replace("fax", ""), "line 3 has nothing under 'mode'"),
        (CLEAN.replace("fax", "NaN"), "line 3 has 'NaN' under"),
        (CLEAN.replace("fax", '"fax\nfax"'), "control character"),
        (CLEAN.replace("25", "high"), "line 3 has the SNR 'high'.*--no-snrs"),
        (CLEAN.replace("-2.5", "-2,5"), "line 2 has more cells"),
        (CLEAN.replace("mode", "kind"), "--labels-from"),
        (CLEAN.replace("snr", "label"), "any of 'mode', 'label'.*--labels-from"),
        (CLEAN.replace("snr", "snrr"), "'snrr'.*--snrs-from"),
        (CLEAN.replace("idx", "indx"), "'indx'.*idx"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, table, cause):
    with pytest.raises(BadInput, match=cause):
        open_dataset(write(tmp_path, table))


def test_a_table_is_taken_only_where_it_is_the_evident_one(tmp_path):
    path = write(tmp_path, CLEAN, "one.csv")
    assert open_dataset(path).frames == open_dataset(tmp_path).frames == 4
    assert open_frames(path, 16).classes == ()
    write(tmp_path, CLEAN.replace("fax", "rtty"), "two.csv")
    with pytest.raises(BadInput, match="--label-file"):
        open_dataset(path)
    chosen = open_dataset(path, Reading(label_file=tmp_path / "two.csv", no_snrs=True))
    assert (chosen.classes, chosen.snrs) == (("morse", "rtty"), None)


def test_what_the_table_lacks_comes_from_the_frames_file(tmp_path, write_file):
    (table := tmp_path / "labels.csv").write_text("label\na\na\nb\nb\n")
    path = write_file(X=FRAMES, Y=None, Z=[1, 2, 3, 4], group=[7, 7, 8, 9])
    dataset = open_dataset(path, Reading(label_file=table))
    assert (dataset.snrs.tolist(), dataset.groups.tolist()) == ([1, 2, 3, 4], [0, 0, 1, 2])


@pytest.mark.parametrize(
    ("labels", "snrs"),
    [
        ("1\n0\n0\n1\n", "25\n10\n-2.5\n0\n"),
        ("\ufeff1.0e+00\r\n0.0\r\n\r\n0\r\n1", "sep=;\n25\n10\n-2,5\n0\n"),
        ("1,0,0,1\n", "25;10;-2,5;0"),
        ("# from MATLAB\n1,\n0,\n0,\n1,\n", "idx,snr\n4,0\n3,-2.5\n2,10\n1,25\n"),
    ],
)
def test_files_of_bare_values(tmp_path, labels, snrs):
    (snr_file := tmp_path / "snr.csv").write_text(snrs)
    dataset = open_dataset(write(tmp_path, labels, "y.csv"), Reading(snr_file=snr_file))
    assert (names_of(dataset), dataset.snrs.tolist()) == (list("1001"), [25, 10, -2.5, 0])


def test_a_heading_is_never_taken_for_a_label(tmp_path):
    assert names_of(open_dataset(write(tmp_path, "a\nb\nA\nb\n"))) == list("AbAb")
    with pytest.raises(BadInput, match=r"line 1 has 'kind'.*`label` above it"):
        open_dataset(write(tmp_path, "kind\na\na\nb\n"))
    table = 'label\nkind\na\na\n"b, c"\n'
    assert names_of(open_dataset(write(tmp_path, table))) == ["kind", "a", "a", "b, c"]


def test_lines_and_columns_that_are_not_used_are_named(tmp_path):
    table = "Monday\nmode,gain,\nfax,1,x\n# lunch\nfax,2\nmode,gain,\nmorse,3\nmorse,4\n"
    assert open_dataset(write(tmp_path, table).parent).left_out == [
        "2 columns, of hf_tags.csv: 'gain', 'column 3'",
        "3 lines, of hf_tags.csv, for no frame: 'Monday', '# lunch', 'mode,gain,'",
    ]

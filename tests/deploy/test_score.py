from pathlib import Path

import numpy as np
import pytest

from bonsma_hpc.data.dataset import DataSet
from bonsma_hpc.data.sources.source import UNLABELLED
from bonsma_hpc.deploy.predict import score
from bonsma_hpc.training.assessment import assess
from bonsma_hpc.training.batches import Part


def scored(answers, names, snrs=None, classes=("BPSK", "QPSK", "FM")):
    snrs = None if snrs is None else np.array(snrs, float)
    known = tuple(sorted(set(names) - {None}))
    labels = np.array([UNLABELLED if name is None else known.index(name) for name in names])
    source = DataSet(
        Path("d.h5"), frame_length=8, classes=known, labels=labels, found=[], snrs=snrs
    )
    return score(np.array(answers), classes, source).model_dump(exclude_none=True)


def test_scores_by_name_and_leaves_out_what_the_model_cannot_know():
    names = ["QPSK", " qpsk", "BPSK", None, "OOK", "BPSK"]
    assert scored([1, 0, 0, 2, 2, 0], names, snrs=[4, 4, -2, 8, 8, 4]) == {
        "accuracy": 0.75,
        "balanced_accuracy": 0.75,
        "scored_frames": 4,
        "by_class": {"BPSK": {"frames": 2, "accuracy": 1}, "QPSK": {"frames": 2, "accuracy": 0.5}},
        "by_snr": [
            {"snr": -2, "frames": 1, "accuracy": 1},
            {"snr": 4, "frames": 3, "accuracy": pytest.approx(2 / 3), "balanced_accuracy": 0.75},
        ],
        "unknown_classes": {"OOK": 1},
    }


def test_there_is_no_accuracy_without_a_label_in_common():
    assert scored([2], [None]) == {}
    assert scored([0], ["0"]) == {"unknown_classes": {"0": 1}}


def test_case_counts_where_it_tells_classes_apart():
    found = scored([0, 1, 0], ["am", "AM", "Am"], classes=("am", "AM"))
    assert (found["accuracy"], found["unknown_classes"]) == (1, {"Am": 1})


@pytest.mark.parametrize(("span", "width"), [(3, 1), (40, 2), (100, 5)])
def test_measured_snrs_give_the_rows_of_the_final_assessment(span, width):
    rng, classes = np.random.default_rng(0), ("BPSK", "QPSK", "FM")
    (labels, answers), snrs = rng.integers(3, size=(2, 500)), rng.uniform(-10, span - 10, 500)
    test = Part(np.zeros((500, 8, 2), np.float32), labels, np.arange(500))
    final = assess(lambda part, alter: answers, test, snrs, len(classes))
    found = scored(answers, [classes[label] for label in labels], snrs, classes)
    assert found["snr_bin"] == final.snr_bin == width
    assert [
        {key: row[key] for key in ("snr", "frames", "accuracy")} for row in found["by_snr"]
    ] == [{"snr": row.snr, "frames": row.frames, "accuracy": row.accuracy} for row in final.by_snr]

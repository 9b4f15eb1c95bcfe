"""What is written in any layout comes back as the same frames, labels and SNRs."""

import numpy as np
import pytest
from array_files import WRITERS
from data_files import as_complex, frames_of, names_of

from bonsma_hpc.data import layout
from bonsma_hpc.data.dataset import open_dataset
from bonsma_hpc.data.sources.source import Reading

NAMES = np.array(["8PSK", "AM-DSB", "QAM16", "Ω", "two words"])
ZEROS = {"u1": 128, "u2": 32768, ">u2": 2048, "u4": 2**31}
TYPES = ["f2", "f4", ">f4", "f8", "i1", "i2", "i4", "c8", "c16", *ZEROS]
LABEL_FORMS = ["names", "objects", "numbers", "one-hot", "pairs", "csv", "bare csv", "npy"]


def stored_frames(rng, frames, kind):
    if kind.startswith("c"):
        stored = as_complex(frames).astype(kind)
    else:
        stored = (frames + ZEROS.get(kind, 0)).astype(kind)
    stored = stored.transpose(rng.permutation(stored.ndim))
    if rng.random() < 0.3:
        stored = np.expand_dims(stored, rng.integers(stored.ndim))
    return np.asfortranarray(stored) if rng.random() < 0.3 else np.ascontiguousarray(stored)


def stored_labels(rng, form, numbers, snrs, folder):
    """The arrays to store beside the frames, and the reading that they need."""
    names, classes = NAMES[numbers], NAMES[: numbers.max() + 1]
    beside = {rng.choice(["Z", "snr", "SNR_dB"]).item(): snrs}
    name, table = rng.choice(["Y", "labels", "Modulation"]).item(), folder / "labels.csv"
    match form:
        case "names" | "objects":
            beside[name] = names if form == "names" else names.astype(object)
        case "numbers":
            beside |= {name: numbers * rng.integers(1, 4) + rng.integers(2), "classes": classes}
        case "one-hot":
            rows = np.eye(len(classes))[numbers]
            beside |= {name: rows.T if rng.integers(2) else rows, "class_names": classes}
        case "pairs":
            beside = {name: np.stack([names, snrs.astype(str)], 1).astype(object)}
        case "csv":
            rows = [f"{at}, {names[at]}, {snrs[at]}\n" for at in rng.permutation(len(names))]
            table.write_text("idx, mode, snr\n" + "".join(rows), "utf-8")
            return {}, Reading(label_file=table)
        case "bare csv":
            np.savetxt(table, numbers)
            np.savetxt(snr_file := folder / "snr.csv", snrs[None], delimiter=",")
            return {}, Reading(label_file=table, snr_file=snr_file, class_names=tuple(classes))
        case "npy":
            np.save(table := folder / "labels.npy", names)
            return beside, Reading(label_file=table)
    return beside, Reading()


@pytest.mark.parametrize("container", WRITERS)
def test_any_layout_comes_back(tmp_path, monkeypatch, container):
    monkeypatch.setattr(layout, "BLOCK_BYTES", 900)
    rng = np.random.default_rng(list(container.encode()))
    for turn in range(2 * len(TYPES)):
        kind, form = TYPES[turn % len(TYPES)], LABEL_FORMS[turn % len(LABEL_FORMS)]
        if container == "mat73" and form == "pairs":
            form = "names"  # Our writer of such files makes no cells of two columns.
        count, length = rng.choice(np.arange(6, 40), 2, replace=False)
        frames = rng.integers(-100, 100, (count, length, 2))
        numbers = rng.permutation(np.arange(count) % rng.integers(2, 6))
        snrs = rng.integers(-40, 40, count) / 2
        beside, reading = stored_labels(rng, form, numbers, snrs, tmp_path)
        name = rng.choice(["X", "rx_frames", "mine"]).item()
        stored = stored_frames(rng, frames, kind)
        WRITERS[container](path := tmp_path / f"{turn}.set", {name: stored} | beside)

        dataset, case = open_dataset(path, reading), (kind, form, stored.shape)
        assert np.array_equal(frames_of(dataset), frames), case
        assert names_of(dataset) == NAMES[numbers].tolist(), case
        assert (dataset.snrs.tolist(), dataset.left_out) == (snrs.tolist(), []), case
        some = np.flatnonzero(rng.random(count) < 0.5 + (np.arange(count) == 0))
        assert np.array_equal(np.concatenate(list(dataset.select(some))), frames[some]), case

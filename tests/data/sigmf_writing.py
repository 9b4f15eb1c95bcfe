"""Writes SigMF as recorders and people do, without the sigmf library's checks."""

import json
import tarfile
import zipfile

import numpy as np
from data_files import as_complex, frames_of, noise

from bonsma_hpc.data.dataset import open_dataset
from bonsma_hpc.data.sources.source import Reading

RATE, TUNED = 200e3, 433e6
SAMPLES = as_complex(noise(256, 2))
ARCHIVES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")


def tone(cycles_per_sample, samples=4096):
    return np.exp(2j * np.pi * cycles_per_sample * np.arange(samples))


def note(label=None, start=0, count=None, edges=None, **more):
    fields = {"sample_start": start, "sample_count": count, "label": label, **more}
    if edges:
        fields["freq_lower_edge"], fields["freq_upper_edge"] = edges
    return fields


def write(stem, samples=SAMPLES, notes=(), captures=None, **whole):
    """`samples` are complex, or the file's bytes. Keys without a namespace go in `core`."""

    def named(fields):
        return {k if ":" in k else f"core:{k}": v for k, v in fields.items() if v is not None}

    metadata = {
        "global": named({"datatype": "cf32_le", "sample_rate": RATE, "version": "1.2.0"} | whole),
        "captures": [named(c) for c in captures or [{"sample_start": 0, "frequency": TUNED}]],
        "annotations": [named(fields) for fields in notes],
    }
    content = samples if isinstance(samples, bytes) else samples.astype("<c8").tobytes()
    stem.parent.mkdir(parents=True, exist_ok=True)
    stem.with_name(whole.get("dataset") or f"{stem.name}.sigmf-data").write_bytes(content)
    meta = stem.with_name(f"{stem.name}.sigmf-meta")
    meta.write_text(json.dumps(metadata))
    return meta


def edit(meta, *place, to):
    """Sets one value of the metadata. None removes it."""
    content = part = json.loads(meta.read_text())
    for key in place[:-1]:
        part = part[key]
    if to is None:
        del part[place[-1]]
    else:
        part[place[-1]] = to
    meta.write_text(json.dumps(content))


def collect(path, streams):
    path.write_text(json.dumps({"collection": {"core:version": "1.2.0", "core:streams": streams}}))
    return path


def pack(archive, files):
    """`files` are paths, by their names in the archive."""
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
            for name, file in files.items():
                zipped.writestr(name, file.read_bytes())
    else:
        with tarfile.open(archive, f"w:{archive.suffix[1:].replace('sigmf', '')}") as tar:
            for name, file in files.items():
                with file.open("rb") as content:
                    entry = tarfile.TarInfo(name)
                    entry.size = file.stat().st_size
                    tar.addfile(entry, content)
    return archive


def by_name(folder, prefix=""):
    return {prefix + file.name: file for file in sorted(folder.iterdir())}


def read(path, needs_labels=True, frame_length=16):
    reading = Reading(frame_length=frame_length, needs_labels=needs_labels, verify_checksums=True)
    return open_dataset(path, reading)


def samples_of(dataset):
    return as_complex(frames_of(dataset)).ravel()

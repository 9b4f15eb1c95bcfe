"""Writes the answers for a recording's bursts as SigMF metadata that points at its samples."""

import json
import os
from bisect import bisect_right
from pathlib import Path
from typing import Any

import numpy as np

from bonsma_hpc.data.dataset import DataSet
from bonsma_hpc.data.sources.recordings.burst_frames import BurstFrames, Signal
from bonsma_hpc.data.sources.recordings.sample_file import SampleFile
from bonsma_hpc.data.sources.recordings.sigmf_metadata import PREDICT_GENERATOR, Metadata, load
from bonsma_hpc.data.sources.recordings.sigmf_paths import DATA, META
from bonsma_hpc.data.sources.recordings.stored_files import Stored
from bonsma_hpc.deploy.prediction import BurstAnswer
from bonsma_hpc.errors import BadInput
from bonsma_hpc.files import write_text

_SIGMF_VERSION = "1.2.0"
Json = dict[str, Any]


class Annotator:
    """Refuses at once what it could not write, and writes nothing until `write`."""

    def __init__(self, source: DataSet, out: Path, force: bool) -> None:
        store = source.pieces[0].store
        if not isinstance(store, BurstFrames) or len(store.recordings) != 1:
            raise BadInput(
                f"--annotate describes one recording, and {source.path} is not one. Give a raw "
                "capture, a WAV file or a SigMF recording, or use --json."
            )
        self._out, self._store, self._rate = out, store, source.sample_rate
        self._samples = samples = store.recordings[0]
        is_sigmf = samples.name.name.endswith(META)
        if not samples.name.is_file() or type(samples.stored) is not Stored:
            raise BadInput(
                f"SigMF metadata cannot point into {source.path}. Unpack it if it is an archive, "
                "save it with 16 or 32 bits if it has 24, or use --json."
            )
        _require_free(out, force)
        self._is_own = out.exists() and out.samefile(samples.name)
        self._content = load(Stored.whole(samples.name)) if is_sigmf else self._of_raw(samples)
        self._link = None if self._is_own else self._point_at(samples.stored.path)

    def write(self, bursts: list[BurstAnswer], network: str) -> None:
        metadata = Metadata.model_validate(self._content)
        captures = sorted(metadata.captures, key=lambda capture: capture.sample_start)
        starts = [capture.sample_start for capture in captures]
        signals = self._store.bursts
        notes = []
        for at, burst in enumerate(bursts):
            start = metadata.whole.offset + burst.start
            tuned = captures[max(0, bisect_right(starts, start) - 1)].frequency if captures else 0
            # Bursts that were found within a whole recording share its band.
            signal = signals[at if len(signals) == len(bursts) else 0]
            detail = burst.reason or f"probability {min(burst.probability, 0.999):.3f}"
            notes.append(
                {
                    "core:sample_start": start,
                    "core:sample_count": burst.length,
                    "core:label": burst.label,
                    "core:comment": f"{detail}, by network {network}",
                    "core:generator": PREDICT_GENERATOR,
                    **self._edges(signal, tuned),
                }
            )
        if self._is_own:
            earlier = self._content.get("annotations") or []
            notes += [note for note in earlier if note.get("core:generator") != PREDICT_GENERATOR]
        notes.sort(key=lambda note: float(note["core:sample_start"]))
        if self._link:
            target = self._samples.stored.path.resolve()
            self._link.symlink_to(os.path.relpath(target, self._link.parent.resolve()))
        write_text(self._out, json.dumps(self._content | {"annotations": notes}, indent=2) + "\n")

    def _edges(self, signal: Signal, tuned: float) -> Json:
        """Without a band of its own, a burst has the one that the model was shown."""
        if not self._rate:
            return {}
        rate, band = self._rate / signal.ratio, signal.band
        half = float(width if 0 < (width := band.upper - band.lower) < 1 else signal.ratio) / 2
        lower, upper = np.clip([band.centre - half, band.centre + half], -0.5, 0.5) * rate + tuned
        return {"core:freq_lower_edge": float(lower), "core:freq_upper_edge": float(upper)}

    def _of_raw(self, samples: SampleFile) -> Json:
        kind, stored = np.dtype(samples.component), samples.stored
        order = "" if kind.itemsize == 1 else "_be" if kind.str[0] == ">" else "_le"
        whole: Json = {"core:datatype": f"c{kind.kind}{8 * kind.itemsize}{order}"}
        if self._rate and self._store.bursts:
            whole["core:sample_rate"] = self._rate / self._store.bursts[0].ratio
        capture = {"core:sample_start": 0}
        if stored.first_byte:
            capture["core:header_bytes"] = stored.first_byte
        end = stored.first_byte + 2 * kind.itemsize * samples.count
        if trailing := stored.path.stat().st_size - end:
            whole["core:trailing_bytes"] = trailing
        return {"global": whole, "captures": [capture]}

    def _point_at(self, data: Path) -> Path | None:
        """The link that must be made beside the metadata, since SigMF looks nowhere else.

        It is OUT.sigmf-data where the file holds only samples: inspectrum may know no other name.
        """
        whole = self._content["global"]
        whole.setdefault("core:version", _SIGMF_VERSION)
        whole["core:recorder"] = PREDICT_GENERATOR
        whole.pop("core:dataset", None)
        captures = self._content["captures"] = self._content.get("captures") or []
        beside = self._out.with_suffix(DATA)
        if whole.get("core:trailing_bytes") or any(c.get("core:header_bytes") for c in captures):
            beside = self._out.with_name(data.name)
            whole["core:dataset"] = beside.name
        if not os.path.lexists(beside):
            return beside
        if beside.exists() and beside.samefile(data):
            return None
        raise BadInput(
            f"{beside} exists, and is not {data}. Give --annotate another name or folder."
        )


def _require_free(out: Path, force: bool) -> None:
    if out.suffix != META or out.is_dir():
        raise BadInput(f"--annotate takes the name of a file that ends in {META}, not {out}.")
    if os.path.lexists(out) and not force:
        raise BadInput(f"{out} exists. Give --annotate another name, or give --force.")
    if not out.parent.is_dir() or not os.access(out.parent, os.W_OK):
        raise BadInput(f"Cannot write in {out.parent}. Give a folder that exists and is yours.")

"""Tells whether labelled frames are a model's own, so that no score rests on its training."""

from dataclasses import dataclass, field, replace

import numpy as np

from bonsma_hpc.data.dataset import DataSet, open_dataset
from bonsma_hpc.data.division import Rules, divide
from bonsma_hpc.data.importing import cut_frames
from bonsma_hpc.data.scan import Scan, scan
from bonsma_hpc.data.sources.source import Reading
from bonsma_hpc.data.split import TEST
from bonsma_hpc.deploy.metadata import About, DataIdentity
from bonsma_hpc.deploy.prediction import Relation
from bonsma_hpc.errors import BadInput


@dataclass(frozen=True)
class Recognition:
    relation: Relation | None = None
    test: DataSet | None = None
    """The frames that the run was tested on, if the file has them."""
    seen_frames: int | None = None
    warnings: list[str] = field(default_factory=list)


def recognise(about: About, source: DataSet, reading: Reading) -> Recognition:
    if not (own := about.data):
        return Recognition(
            warnings=[
                "This model's file does not record its training data, so the score may include "
                "training frames. Export it again from its run to have that checked."
            ]
        )
    # Read as a run reads it, which is not quite as frames to classify are.
    reading = replace(
        reading, frame_length=about.frame_length, as_before_format_4=own.split_rules == 1
    )
    try:
        dataset = cut_frames(open_dataset(source.path, reading), about.frame_length)
    except BadInput:
        dataset = source  # No run has read it, but it may still hold frames that one has.
    scanned = scan(dataset, reading.progress)

    fingerprint = scanned.fingerprint
    if fingerprint == own.test_fingerprint:
        return Recognition("own test file", _tested_of(scanned, own))
    if fingerprint == own.fingerprint:
        return _own(scanned, own)
    seen = min(dataset.frames, sum(sketch.shared_with(scanned.digests) for sketch in about.seen))
    if not seen:
        return Recognition()
    warning = (
        f"This score is no test: the model was trained or selected on about {seen:,} of these "
        f"{dataset.frames:,} frames. Give frames that it has not seen, or the run's own data "
        "whole, of which only the test split is scored."
    )
    return Recognition("partly seen", seen_frames=seen, warnings=[warning])


def _own(scanned: Scan, own: DataIdentity) -> Recognition:
    if own.test_fingerprint:
        remedy = "Its test was a separate file: give that for a score."
    else:
        rules = Rules(own.choice, own.split_seed, own.split_rules, own.may_overlap)
        division = divide(scanned, None, rules)
        if division.sha256 == own.split_sha256:
            return Recognition("own data", division.dataset.take(division.split == TEST))
        remedy = "Its split cannot be made again here: `bonsma status RUN` has the test figure."
    warning = f"Nothing is scored, since the model was trained on this file. {remedy}"
    return Recognition("own training file", warnings=[warning])


def _tested_of(scanned: Scan, own: DataIdentity) -> DataSet:
    """The classes that the run left out are those that the model lacks, so SNRs remain."""
    keep = ~scanned.zeros if own.split_rules > 1 else np.ones_like(scanned.zeros)
    if (snrs := scanned.dataset.snrs) is not None:
        low, high = own.choice.min_snr, own.choice.max_snr
        keep &= snrs >= (-np.inf if low is None else low)
        keep &= snrs <= (np.inf if high is None else high)
    return scanned.dataset.take(keep)

"""SigMF recordings. Each annotated burst is brought to baseband and cut into frames."""

from collections import Counter
from pathlib import Path

import numpy as np

from bonsma_hpc.data.names import listed, quoted
from bonsma_hpc.data.rates import TOLERANCE, same_rate
from bonsma_hpc.data.sources.recordings.burst_frames import (
    Signal,
    cut_into_frames,
    with_neighbours,
    without_repeats,
)
from bonsma_hpc.data.sources.recordings.capture_bursts import bursts_among_frames
from bonsma_hpc.data.sources.recordings.capture_tuning import (
    final_rate,
    recorded_rate,
    retuned,
    tuning_in_words,
)
from bonsma_hpc.data.sources.recordings.sigmf_account import Account
from bonsma_hpc.data.sources.recordings.sigmf_annotations import Timeline, description_of
from bonsma_hpc.data.sources.recordings.sigmf_files import Recording, open_recordings
from bonsma_hpc.data.sources.source import LayoutError, Reading, Source, blaming, from_zero


def read_recordings(path: Path, paths: list[Path], reading: Reading) -> Source:
    """`paths` is any mix of those that `is_sigmf` accepts."""
    if reading.sample_type:
        raise LayoutError("`core:datatype` gives its type. Leave out --sample-type.")
    account = Account(path)
    recordings, groups = open_recordings(paths, reading, account)
    if not recordings:
        raise LayoutError(account.first_cause)
    account.first_cause = ""
    notes = [note for recording in recordings for note in recording.metadata.annotations]
    has_labels = any(note.label for note in notes)
    by_description = not has_labels and any(map(description_of, notes))
    if reading.needs_labels and not (has_labels or by_description):
        raise LayoutError(_without_labels(recordings))

    timelines, bursts = [], []
    for number, recording in enumerate(recordings):
        with blaming(recording.name):
            timelines.append(timeline := Timeline(recording, account))
            if recording.metadata.annotations:
                signals = timeline.signals(number, by_description)
                signals = _bursts(recording, signals, reading, account)
            elif reading.needs_labels:
                account.leave_out("recording", "without annotations", recording.name)
                continue
            else:
                signals = [Signal(number, span.start, span.stop) for span in timeline.captures()]
                account.note("without annotations, cut whole", recording.name)
            for signal in signals:
                rate = recorded_rate(timeline.rate_at(signal.start), reading)
                bursts.append(retuned(signal, rate, reading))
    if not bursts:
        raise LayoutError(account.first_cause or "it holds no samples. Copy or record it again.")

    source = cut_into_frames(path, [recording.samples for recording in recordings], bursts, reading)
    kept = [burst for burst in bursts if burst.length >= source.frame_length]
    source.sample_rate = _one_rate(kept, recordings, timelines, reading, account)
    _join(source, kept, groups)
    if not reading.keep_silence:
        _find_unannotated_bursts(source, bursts, recordings)
    shifted = sum(burst.band.centre != 0 for burst in kept)
    source.found[:0] = [
        f"SigMF: recordings {len(recordings):,}, bursts {len(kept):,}, "
        f"shifted to baseband {shifted:,}"
    ]
    if by_description:
        source.found.append("Labels are from `core:description`, as there is no `core:label`")
    if crowded := sum(bool(burst.neighbours) for burst in kept):
        source.found.append(f"Other annotated signals are filtered out of {crowded:,} bursts")
    source.found += tuning_in_words(reading) + account.found()
    source.left_out += account.left_out()
    return source


def _without_labels(recordings: list[Recording]) -> str:
    if any(recording.has_predictions for recording in recordings):
        return (
            "its only labels are the answers of `bonsma predict`. Check them, and remove "
            "`core:generator` from those that are right."
        )
    keys = {key for recording in recordings for key in recording.text_keys}
    keys = {key for key in keys if not key.startswith(("core:sample", "core:freq", "core:uuid"))}
    remedy = "Give each burst its class there."
    if keys:
        remedy += f" If the class is in {listed(sorted(keys), 5)}, rename that key."
    elif not any(recording.metadata.annotations for recording in recordings):
        remedy += (
            ' For a recording of one class and one capture: "annotations": '
            '[{"core:sample_start": 0, "core:label": "BPSK"}]'
        )
    return f"no annotation has a `core:label`. {remedy}"


def _bursts(
    recording: Recording, signals: list[Signal], reading: Reading, account: Account
) -> list[Signal]:
    """The signals to cut into frames. The others are still filtered out of these."""
    once = without_repeats(signals)
    whole = set(map(id, once))
    for signal in signals:
        if id(signal) not in whole:
            why = "the part that repeats another"
            account.leave_out("annotation", why, recording.name, f"at {signal.start}")
    bursts = []
    for signal in with_neighbours(once):
        if not signal.band.is_recorded:
            continue
        if signal.label or not reading.needs_labels:
            bursts.append(signal)
        else:
            why = "without a `core:label`"
            account.leave_out("annotation", why, recording.name, f"at {signal.start}")
    return bursts


def _one_rate(
    bursts: list[Signal],
    recordings: list[Recording],
    timelines: list[Timeline],
    reading: Reading,
    account: Account,
) -> float | None:
    own = [timelines[burst.recording].rate_at(burst.start) for burst in bursts]
    own = [final_rate(recorded_rate(rate, reading), reading) for rate in own]
    rates = sorted(set(own), key=lambda rate: rate or 0)
    if same_rate(rates[0], rates[-1]):
        for burst, rate in zip(bursts, own, strict=True):
            if rate != own[0]:
                how = f"with a sample rate within {TOLERANCE:.2%} of the first, and taken as that"
                account.note(how, recordings[burst.recording].name)
        return own[0]
    low, high = bursts[own.index(rates[0])], bursts[own.index(rates[-1])]
    slower, faster = (f"{rate:,.10g} Hz" if rate else "none" for rate in (rates[0], rates[-1]))
    names = [quoted(account.name_of(recordings[burst.recording].name)) for burst in (low, high)]
    if low.recording == high.recording:
        raise LayoutError(
            f"the captures of {names[0]} differ in sample rate: {slower} at sample {low.start:,}, "
            f"and {faster} at sample {high.start:,}. Bring them to one with --resample-to HZ, or "
            "annotate only the captures of one."
        )
    remedy = (
        "Bring them to one with --resample-to HZ"
        if rates[0]
        else "Give each its `core:sample_rate`"
    )
    raise LayoutError(
        f"its recordings differ in sample rate: {names[0]} has {slower}, and {names[1]} has "
        f"{faster}. {remedy}, or put each rate in a folder of its own."
    )


def _find_unannotated_bursts(
    source: Source, signals: list[Signal], recordings: list[Recording]
) -> None:
    """The frames stay those of the whole recording, since `predict` gives a label for each."""
    bursts, samples, on_air = [], 0, 0
    for signal, whole in zip(signals, source.bursts or [], strict=True):
        if (recording := recordings[signal.recording]).metadata.annotations:
            bursts.append(whole)
            continue
        with blaming(recording.name):
            own = bursts_among_frames(recording.samples, signal, whole.frames, source.frame_length)
        bursts += own
        samples, on_air = samples + whole.length, on_air + sum(burst.length for burst in own)
    source.bursts = bursts
    if on_air < samples:
        source.found.append(
            f"Without annotations, {samples - on_air:,} of {samples:,} samples are silence, which "
            "is in no burst"
        )


def _join(source: Source, bursts: list[Signal], groups: list[int]) -> None:
    """Recordings of one signal become one group, which must not be split by time."""
    counts = [burst.length // source.frame_length for burst in bursts]
    own = np.array([groups[burst.recording] for burst in bursts])
    source.groups = np.repeat(from_zero(own), counts)
    sizes = Counter(groups)
    is_joined = np.array([sizes[group] > 1 for group in own.tolist()])
    labels = set(source.labels[np.cumsum(counts) - 1][is_joined].tolist())
    source.simultaneous |= {(name, name) for at, name in enumerate(source.classes) if at in labels}

"""Refuses a job that memory cannot hold, before any trainer starts."""

import socket
from collections.abc import Sequence

import psutil

from bonsma_hpc.cluster.placement import Slot
from bonsma_hpc.errors import BadInput
from bonsma_hpc.networks.limits import MAX_BATCH_ACTIVATIONS, MAX_BATCH_FRAMES
from bonsma_hpc.trials.search_spec import SearchSpec

# Less than TensorFlow takes in a trainer that has yet to build a network.
_TRAINER_BYTES = 200_000_000


def require_batches_within_limits(specs: Sequence[SearchSpec]) -> None:
    """The activations of a search's own networks are bounded by `search.max_activations`."""
    for spec in {spec.arm: spec for spec in specs}.values():
        where = f" in the arm {spec.arm!r}" if spec.arm else ""
        if (frames := spec.recipes.search.batch_size) > MAX_BATCH_FRAMES:
            raise BadInput(
                f"A batch{where} has {frames:,} frames, and the limit is {MAX_BATCH_FRAMES:,}. "
                "Lower training.batch_size."
            )
        for each in (trial.network.activations for trial in spec.given_trials):
            if frames * each > MAX_BATCH_ACTIVATIONS:
                raise BadInput(
                    f"The network{where} has {frames * each:,} activations in a batch of "
                    f"{frames:,} frames, and the limit is {MAX_BATCH_ACTIVATIONS:,}. Make it "
                    f"smaller, or lower training.batch_size to {MAX_BATCH_ACTIVATIONS // each}."
                )


def require_room_for_trainers(slots: Sequence[Slot]) -> None:
    """On this host. A launcher's other hosts were sized by whoever started their ranks."""
    host, memory = socket.gethostname(), psutil.virtual_memory().total
    count, most = sum(slot.host == host for slot in slots), memory // _TRAINER_BYTES
    if count > most:
        raise BadInput(
            f"The job has {count:,} trainers on {host}, and the limit for its {memory / 1e9:.0f} "
            f"GB of memory is {most:,}. Lower --workers: one for each core or GPU is enough."
        )

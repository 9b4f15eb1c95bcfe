"""Checks a model against the data that it is to be fine-tuned on, and chooses how gently."""

from bonsma_hpc.cluster.pool import SplitData
from bonsma_hpc.data.names import listed
from bonsma_hpc.data.scan import scan
from bonsma_hpc.data.sources.source import import_option
from bonsma_hpc.data.split import TEST
from bonsma_hpc.errors import BadInput
from bonsma_hpc.logs import Log
from bonsma_hpc.runs.origin import OriginFacts
from bonsma_hpc.runs.record import DataFacts
from bonsma_hpc.settings.loading import Choices
from bonsma_hpc.settings.schema import FINE_TUNING

log = Log(__name__)


def checked_origin(
    origin: OriginFacts, frame_length: int | None, data: SplitData, facts: DataFacts
) -> OriginFacts:
    if frame_length and frame_length != facts.frame_length:
        cut = f"Cut them with {import_option(f'--frame-length {frame_length}')}."
        raise BadInput(
            f"{facts.path} has frames of {facts.frame_length} samples, and the model takes "
            f"{frame_length}. {cut if facts.frame_length > frame_length else 'Give longer ones.'}"
        )
    outputs = origin.for_classes(facts.classes).outputs
    new = [name for name, at in zip(facts.classes, outputs, strict=True) if at is None]
    dropped = [name for at, name in enumerate(origin.classes) if at not in outputs]
    log.info("Going on from %s", origin.path)
    for names, fate in ((new, "are new to it"), (dropped, "are not in the data, and are dropped")):
        if names:
            log.warning("These classes %s: %s", fate, listed(names))
    tested = scan(data.dataset.take(data.split == TEST)).digests
    if seen := min(len(tested), sum(sketch.shared_with(tested) for sketch in origin.seen)):
        log.warning(
            "The test figure will flatter: the model has learned from about %d of the %d test "
            "frames. Give captures that are new to it, as --data or as --test-data.",
            *(seen, len(tested)),
        )
    return origin.model_copy(update={"seen_test_frames": seen})


def gentler_settings(origin: OriginFacts, facts: DataFacts) -> Choices:
    has_new_classes = None in origin.for_classes(facts.classes).outputs
    return FINE_TUNING["new classes" if has_new_classes else "known classes"]

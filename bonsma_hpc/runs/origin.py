"""The trained model that a fine-tuning goes on from. The run keeps a copy."""

import shutil
from collections.abc import Sequence

from pydantic import BaseModel

from bonsma_hpc.data.names import find_name
from bonsma_hpc.data.sketch import Sketch
from bonsma_hpc.files import replacing, sha256_of
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.trials.trial import Origin


class OriginFacts(BaseModel):
    path: str
    sha256: str
    classes: tuple[str, ...]
    seen: list[Sketch] = []
    """Of the frames that it was trained or selected on."""
    seen_test_frames: int = 0
    """About how many of those are in this run's test split."""

    def for_classes(self, classes: Sequence[str]) -> Origin:
        known = (find_name(name, self.classes) for name in classes)
        outputs = (None if name is None else self.classes.index(name) for name in known)
        return Origin(sha256=self.sha256, outputs=tuple(outputs))

    def is_kept_in(self, layout: Layout) -> bool:
        return layout.origin.is_file() and sha256_of(layout.origin) == self.sha256

    def keep_in(self, layout: Layout) -> None:
        if not self.is_kept_in(layout):
            with replacing(layout.origin) as partial:
                shutil.copyfile(self.path, partial)

"""Run folders with made-up results, for states and sizes that a real search is slow to reach."""

import json
from html.parser import HTMLParser

import numpy as np
from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from bonsma_hpc.networks.layers import Conv, GlobalPool, Merge
from bonsma_hpc.networks.network import NetworkBuilder
from bonsma_hpc.runs.events import Event
from bonsma_hpc.runs.journal import append_event
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.record import DataFacts, RunRecord, write_record
from bonsma_hpc.runs.status import FrontMember, Status
from bonsma_hpc.settings.loading import resolve
from bonsma_hpc.training.assessment import assess
from bonsma_hpc.training.batches import Part
from bonsma_hpc.trials.recipes import Recipes
from bonsma_hpc.trials.trial import Result, SavedModel, Trial

ODD_CLASSES = ("<b>", "$x$", "=1+1")
TEST_FRAMES = 600


def dense_network(filters, classes=3, layers=2):
    builder = NetworkBuilder(32)
    tensors = [builder.add(Conv(filters, 3, "relu"))]
    for _ in range(layers - 1):
        made = builder.add(Conv(filters, 3, "relu"))
        for earlier in tensors:
            builder.add(Merge("add"), builder.last, earlier)
        tensors.append(made)
    builder.add(GlobalPool("average"))
    return builder.finish(classes)


class MadeUpRun:
    def __init__(self, root, classes=ODD_CLASSES, **choices):
        self.root, self.layout, self.classes = root, Layout(root), classes
        self.layout.generations.mkdir(parents=True)
        self.settings = resolve(choices)
        data = DataFacts(
            path="/data/<i>frames.h5",
            fingerprint="f" * 64,
            frames=6000,
            frame_length=32,
            classes=classes,
            split_frames=(4900, 500, TEST_FRAMES),
            split_sha256="5" * 64,
            symmetries=("negation",),
        )
        software = {"keras": "3.0"}
        record = RunRecord(
            settings=self.settings, data=data, precision="float32", software=software
        )
        write_record(self.layout, record)
        self.recipes = Recipes(self.settings, 32, 4900, data.symmetries, "float32")

    def record(self, entry_type, time, **facts):
        entry = {"type": entry_type, "time": 1.8e9 + time, "device_seconds": time} | facts
        append_event(self.layout.journal, TypeAdapter(Event).validate_python(entry))

    def start(self, time=0, workers=2, keras="3.0"):
        seat = {"host": "node", "gpu": None, "hardware": "Abacus", "backend": "tensorflow"}
        self.record(
            "start",
            time,
            workers=[seat | {"worker": n + 1} for n in range(workers)],
            software={"keras": keras},
        )

    def train(self, network, accuracy, stage="search", time=60, worker=1, seconds=50, **outcome):
        training = Trial(network, getattr(self.recipes, stage))
        result = Result(validation_accuracy=accuracy, seconds=seconds, **outcome)
        size = {"id": network.id, "parameters": network.parameters, "macs": network.macs}
        origin = {"key": training.key, "host": "node", "worker": worker}
        asked = {"recipe": training.recipe, "network": network}
        self.record("result", time, **size, **dict(result), **origin, **asked)
        model = result.model and result.model.file
        return FrontMember(
            **size, validation_accuracy=accuracy, test_accuracy=result.test_accuracy, model=model
        )

    def train_in_full(self, network, accuracy, correct, snrs=True, file=None, **when):
        """The first `correct` test frames are right, and none is under an offset."""
        count = len(self.classes)
        labels = np.arange(TEST_FRAMES) % count
        wrong = (labels + 1) % count
        frames = np.tile(np.eye(8, 2, dtype=np.float32), (TEST_FRAMES, 1, 1))
        test = Part(frames, labels, np.arange(TEST_FRAMES))

        def predict(part, alter):
            turned = alter and not np.array_equal(alter(part.all_frames), part.all_frames)
            return np.where(part.rows < (0 if turned else correct), labels, wrong)

        levels = 10.0 - 10 * (test.rows // 200) if snrs else None
        return self.train(
            network,
            accuracy,
            "final",
            test_accuracy=correct / TEST_FRAMES,
            assessment=assess(predict, test, levels, count),
            model=SavedModel(file=file or f"models/{network.id}.keras", sha256=""),
            **when,
        )

    def complete(self, number, members, **measures):
        content = {
            "generation": number,
            "population": members,
            "hausdorff_distance": None,
        } | measures
        self.layout.generation(number).write_text(json.dumps(to_jsonable_python(content)))

    def publish(self, state="finished", phase="final", **facts):
        self.layout.status.write_text(Status(state=state, phase=phase, **facts).model_dump_json())


def finished_search(root):
    """The smaller network is the better on validation, and the worse on the test."""
    run = MadeUpRun(root, seed=7, training={"epochs": 3})
    small, large = dense_network(2), dense_network(8)
    run.start()
    run.train(small, 0.4, "short")
    run.train(dense_network(5), 0, worker=2, diverged="the weights were not finite by step 100")
    members = [run.train(small, 0.5, time=120), run.train(large, 0.6, time=120, worker=2)]
    run.record(
        "fault", 130, key="k", cause="crash", summary="<script>x</script>", worker=2, host="node"
    )
    run.complete(0, members, hypervolume=2.0)
    run.complete(1, members, hypervolume=2.5, hausdorff_distance=0.1)
    run.start(time=90_000, keras="3.1")
    front = [
        run.train_in_full(small, 0.8, 450, time=90_060),
        run.train_in_full(large, 0.7, 540, time=90_060, worker=2),
    ]
    run.publish(reason="the last generation was reached", front=front, gpu_hours=0.1)
    return run, front


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.pieces = [], []
        self.feed(path.read_text())
        self.text = " ".join("".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.pieces.append(data)

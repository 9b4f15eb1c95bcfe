"""The block: a sink that classifies, joined by a queue to a source that tags and publishes.

A burst's tag goes on its first sample, so samples are held back until the burst is over. One
Python block could not give up the last of them, since it is not told that its input has ended
while it can still produce. A sink is told, by `stop`, and a source may go on until it is done.
"""

import threading
from collections import deque

import numpy as np
import pmt

from gnuradio import gr

from .model import Model, open_model
from .receiver.live import LONGEST, LiveClassifier, Report

_PORT, _KEY = "bursts", "burst"
_MOST_WAITING = 4
_PATIENCE_SECONDS = 0.1
_DONE = -1


class Classifier(gr.hier_block2):
    """Passes its input on unchanged, with a `burst` tag and a `bursts` message for each burst."""

    def __init__(self, model: str, longest: int = LONGEST) -> None:
        size = gr.sizeof_gr_complex
        super().__init__(
            "bonsma classifier", gr.io_signature(1, 1, size), gr.io_signature(1, 1, size)
        )
        self.message_port_register_hier_out(_PORT)
        queue = _Queue()
        self._sink, self._source = _Sink(open_model(model), int(longest), queue), _Source(queue)
        self.connect(self, self._sink)
        self.connect(self._source, self)
        self.msg_connect(self._source, _PORT, self, _PORT)


class _Queue:
    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.pieces: deque[tuple[list[Report], np.ndarray]] = deque()
        self.tags: deque[gr.tag_t] = deque()
        self.inputs_ended = self.outputs_ended = 0
        """Counts, since a change to a running flowgraph stops both ends and starts them again, in
        any order."""


class _Sink(gr.sync_block):
    def __init__(self, model: Model, longest: int, queue: _Queue) -> None:
        super().__init__("bonsma classifier input", [np.complex64], None)
        self._model, self._longest, self._queue = model, longest, queue
        self._taken = self._runs = 0

    def start(self) -> bool:
        self._live, self._origin = LiveClassifier(*self._model, self._longest), self._taken
        self._runs += 1
        return True

    def work(self, input_items: list[np.ndarray], output_items: list[np.ndarray]) -> int:
        queue, samples = self._queue, input_items[0]
        with queue.changed:
            if queue.outputs_ended >= self._runs:
                return _DONE
            if not queue.changed.wait_for(
                lambda: len(queue.pieces) < _MOST_WAITING, _PATIENCE_SECONDS
            ):
                return 0
        for tag in self.get_tags_in_window(0, 0, len(samples)):
            tag.offset += self._taken - self.nitems_read(0)
            queue.tags.append(tag)
        self._taken += len(samples)
        self._hand_over(*self._live.push(samples))
        return len(samples)

    def stop(self) -> bool:
        self._hand_over(*self._live.finish())
        with self._queue.changed:
            self._queue.inputs_ended = self._runs
            self._queue.changed.notify_all()
        return True

    def _hand_over(self, reports: list[Report], samples: np.ndarray) -> None:
        if len(samples):
            placed = [report._replace(start=self._origin + report.start) for report in reports]
            with self._queue.changed:
                self._queue.pieces.append((placed, samples))
                self._queue.changed.notify_all()


class _Source(gr.sync_block):
    def __init__(self, queue: _Queue) -> None:
        super().__init__("bonsma classifier output", None, [np.complex64])
        self.message_port_register_out(pmt.intern(_PORT))
        self._queue, self._given, self._runs = queue, 0, 0
        self._reports: deque[Report] = deque()
        self._samples = np.empty(0, np.complex64)

    def start(self) -> bool:
        self._runs += 1
        return True

    def _has_ended(self) -> bool:
        return self._queue.inputs_ended >= self._runs

    def work(self, input_items: list[np.ndarray], output_items: list[np.ndarray]) -> int:
        queue = self._queue
        if not len(self._samples):
            with queue.changed:
                # The wait is short, because the flowgraph can be stopped only between calls.
                queue.changed.wait_for(lambda: queue.pieces or self._has_ended(), _PATIENCE_SECONDS)
                if not queue.pieces:
                    return _DONE if self._has_ended() else 0
                reports, self._samples = queue.pieces.popleft()
                queue.changed.notify_all()
            self._reports += reports
        count = min(len(self._samples), len(output_items[0]))
        output_items[0][:count], self._samples = np.split(self._samples, [count])
        shift = self.nitems_written(0) - self._given
        self._given += count
        while queue.tags and queue.tags[0].offset < self._given:
            tag = queue.tags.popleft()
            self.add_item_tag(0, tag.offset + shift, tag.key, tag.value, tag.srcid)
        while self._reports and self._reports[0].start < self._given:
            start, length, answer = self._reports.popleft()
            fields = {"start": start, "length": length} | answer._asdict()
            value = pmt.to_pmt({key: field for key, field in fields.items() if field is not None})
            self.add_item_tag(0, start + shift, pmt.intern(_KEY), value)
            self.message_port_pub(pmt.intern(_PORT), value)
        return count

    def stop(self) -> bool:
        self._queue.outputs_ended = self._runs
        return True

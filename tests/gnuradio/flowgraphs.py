"""Flowgraphs for the tests, which run this in GNU Radio's Python. Each prints JSON."""

import json
import sys
import time

import bonsma_gnuradio
import numpy as np
import pmt

from gnuradio import blocks, channels, digital, gr


def five_bursts(path):
    """From GNU Radio's modulators and channel: 1,280 samples in every 5,120, at 18 dB."""
    rng, clean = np.random.default_rng(0), np.zeros(25_600, complex)
    for at, points in enumerate([digital.constellation_bpsk(), digital.constellation_qpsk()] * 3):
        graph, sink = gr.top_block(), blocks.vector_sink_c()
        data = blocks.vector_source_b(rng.integers(0, 256, 200).tolist())
        graph.connect(data, digital.generic_mod(points.base(), samples_per_symbol=4), sink)
        graph.run()
        if at < 5:
            clean[1920 + 5120 * at :][:1280] = sink.data()[200:1480]
    graph, sink = gr.top_block(), blocks.file_sink(8, path)
    channel = channels.channel_model(noise_voltage=0.125, frequency_offset=5e-4, noise_seed=1)
    graph.connect(blocks.vector_source_c(clean.tolist()), channel, sink)
    graph.run()
    sink.close()


def through(model, path, *between, repeat=False):
    graph, sink, inbox = gr.top_block(), blocks.vector_sink_c(), blocks.message_debug()
    mark = gr.tag_utils.python_to_tag((777, pmt.intern("mark"), pmt.from_long(1), pmt.PMT_F))
    source = blocks.vector_source_c(np.fromfile(path, "c8").tolist(), repeat, 1, [mark])
    classifier = bonsma_gnuradio.Classifier(model)
    graph.connect(source, classifier, *between, sink)
    graph.msg_connect(classifier, "bursts", inbox, "store")
    graph.kept = source, classifier  # A Python block must outlive its flowgraph's run.

    def result():
        samples = np.array(sink.data(), "c8")
        return {
            "samples": len(samples),
            "unchanged": np.array_equal(samples, np.resize(np.fromfile(path, "c8"), len(samples))),
            "tags": [(t.offset, str(t.key), pmt.to_python(t.value)) for t in sink.tags()],
            "messages": [pmt.to_python(inbox.get_message(i)) for i in range(inbox.num_messages())],
        }

    return graph, inbox, result


def whole(model, path):
    graph, _, result = through(model, path)
    graph.run()
    return result()


def ended_downstream(model, path):
    graph, _, result = through(model, path, blocks.head(8, 500_000), repeat=True)
    graph.run()
    return result()


def changed_and_stopped(model, path):
    graph, inbox, result = through(model, path, blocks.throttle(8, 1e6), repeat=True)
    graph.start()
    for wanted in (20, 150):
        while inbox.num_messages() < wanted:
            time.sleep(0.01)
        graph.lock()
        graph.unlock()
    graph.stop()
    graph.wait()
    return result()


print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))

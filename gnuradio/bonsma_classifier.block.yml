id: bonsma_classifier
label: Modulation Classifier
category: '[bonsma]'
flags: [python]

parameters:
-   id: model
    label: ONNX Model
    dtype: file_open
-   id: longest
    label: Longest Burst (samples)
    dtype: int
    default: '262144'
    hide: part

inputs:
-   domain: stream
    dtype: complex

outputs:
-   domain: stream
    dtype: complex
-   domain: message
    id: bursts
    optional: true

asserts:
- ${ longest > 0 }

templates:
    imports: import bonsma_gnuradio
    make: bonsma_gnuradio.Classifier(${model}, ${longest})

documentation: |-
    Finds the bursts of a stream, and classifies each with a model from `bonsma export`.

    The signal must be at 0 Hz, with about the samples a symbol that the model was trained for.

    The stream passes unchanged. Each burst gets a "burst" tag on its first sample, and a message.
    Both are a dictionary of start, length, label and probability. The label may be "unknown".

    A burst that goes on for longer than Longest Burst is reported in parts of that length.

file_format: 1

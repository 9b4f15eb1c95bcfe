"""How often is the answer "unknown", for noise, for real bursts and for other signals?

It trains a network on the field set, and compares its rule with three that read the model's
outputs. Those get their thresholds from bursts of one seed, and all are judged on another.
Then it measures the calibration error of frames and of bursts, before and after calibration.
"""

from pathlib import Path

import numpy as np
from scipy import signal

from benchmarks.common import exported_model, parser, print_table
from bonsma_hpc.deploy.runtimes import open_model
from bonsma_hpc.receiver.rule import LEAST_PROBABILITY, Calibration, Rule
from bonsma_hpc.signals.field import FIELD_CHANNEL, FieldSet

LENGTH, FRAMES = 128, 10
BURST = LENGTH * FRAMES
RIVALS_REFUSE = 0.01
OTHER_LINEAR = ("32QAM", "16APSK", "OQPSK")


def field_bursts(rng, classes, snrs, each, frames=FRAMES):
    """(bursts, samples), and their labels. Each burst is of one transmitter and channel."""
    field = FieldSet(frame_length=LENGTH * frames)
    cells = [(label, snr) for label in range(len(classes)) for snr in snrs]
    pairs = [field.draw_frames(rng, classes[at], snr, each, FIELD_CHANNEL) for at, snr in cells]
    labels = np.repeat([label for label, _ in cells], each)
    return np.concatenate(pairs).view(np.complex64)[..., 0], labels


def white(rng, count):
    return (rng.normal(size=(count, BURST)) + 1j * rng.normal(size=(count, BURST))) / 2**0.5


def filtered(samples, share):
    return signal.fftconvolve(samples, signal.firwin(63, share)[None], "same", axes=1)


def in_8_bits(rng, samples, least_rms=1):
    """Through 80% of the band, with an RMS of up to 30 steps and a DC term of up to 2."""
    samples = filtered(samples, 0.8)
    rms = least_rms * (30 / least_rms) ** rng.random((len(samples), 1))
    gain = rms / np.sqrt(np.mean(abs(samples) ** 2, axis=1, keepdims=True))
    dc = rng.uniform(-1, 1, (len(samples), 2)).view(complex) * 2**0.5
    return np.round(gain * samples + dc + 0.5 + 0.5j) - (0.5 + 0.5j)


def other_signals(rng, count):
    times = np.arange(BURST)
    carriers = np.zeros((count, BURST // 80, 64), complex)
    carriers[..., np.r_[1:27, 38:64]] = 1j ** rng.integers(4, size=(*carriers.shape[:2], 52))
    symbols = np.fft.ifft(carriers)

    def held(levels):
        places = (times / rng.uniform(3, 8, (count, 1))).astype(int)
        return np.take_along_axis(rng.choice(levels, (count, BURST)), places, axis=1)

    return {
        "OFDM": np.concatenate([symbols[..., -16:], symbols], axis=-1).reshape(count, -1),
        "OOK": filtered(held([0.0, 1.0]), 0.4),
        "Tone": np.ones((count, BURST)),
        "4-FSK": np.exp(1j * np.pi / 8 * held([-3, -1, 1, 3]).cumsum(axis=1)),
    }


def over_the_air(rng, clean, snr):
    clean = clean / np.sqrt(np.mean(abs(clean) ** 2, axis=1, keepdims=True))
    offset, phase = rng.uniform(-0.01, 0.01, (len(clean), 1)), rng.random((len(clean), 1))
    turned = clean * np.exp(2j * np.pi * (offset * np.arange(BURST) + phase))
    return turned + 10 ** (-snr / 20) * white(rng, len(clean))


def cases(rng, classes):
    yield "White noise", white(rng, 2000) * 10 ** rng.uniform(-6, 4, (2000, 1))
    yield "A receiver's noise", in_8_bits(rng, white(rng, 2000))
    yield "Noise in half of the band", filtered(white(rng, 2000), 0.5)
    yield "Noise in a quarter of the band", filtered(white(rng, 2000), 0.25)
    real = field_bursts(rng, classes, range(0, 19, 2), 20)[0]
    yield "Its classes, 0 to 18 dB", real
    yield "The same through the receiver", in_8_bits(rng, real, least_rms=3)
    for snr in (-4, 0, 30):
        yield f"Its classes, {snr} dB", field_bursts(rng, classes, [snr], 100)[0]
    for name, clean in other_signals(rng, 500).items():
        for snr in (18, 6):
            yield f"{name}, {snr} dB", over_the_air(rng, clean, snr)
    yield "32QAM, 16APSK and OQPSK, 18 dB", field_bursts(rng, OTHER_LINEAR, [18], 100)[0]


def cut(files, samples):
    """The stretches of complex64 files, and the file that each is from."""
    whole = [np.fromfile(file, np.complex64) for file in files]
    parts = [x[: len(x) // samples * samples].reshape(-1, samples) for x in whole]
    return np.concatenate(parts), np.repeat(files, [len(part) for part in parts])


class Judge:
    def __init__(self, model):
        self.classifier = open_model(model)
        about = self.classifier.about
        self.rule = Rule(about.classes, about.calibration, about.screen)

    def evidence(self, bursts):
        """(bursts, frames, columns)."""
        frames = np.ascontiguousarray(bursts, np.complex64).view(np.float32).reshape(-1, LENGTH, 2)
        rows = self.rule.evidence(frames, self.classifier.probabilities(frames))
        return rows.reshape(len(bursts), -1, rows.shape[1])

    def fit_rivals(self, bursts, labels):
        evidence = self.evidence(bursts)
        logits = self._logits(evidence)
        self._centres = np.array([logits[labels == at].mean(axis=0) for at in np.unique(labels)])
        self._precision = np.linalg.pinv(np.cov((logits - self._centres[labels]).T), 1e-6)
        self._least = np.quantile(self._rivals(evidence), RIVALS_REFUSE, axis=1, keepdims=True)

    def refused(self, bursts):
        evidence = self.evidence(bursts)
        ours = [
            np.mean([answer.reason is not None for answer in self.rule.answers(totals)])
            for totals in (evidence.sum(axis=1), np.concatenate(evidence))
        ]
        return [f"{x:.1%}" for x in (*ours, *(self._rivals(evidence) < self._least).mean(axis=1))]

    def calibration_errors(self, bursts, labels):
        """Accuracy, and the mean gap between confidence and accuracy in ten bins of confidence."""
        evidence = self.evidence(bursts)[..., :-3]
        for frames in (1, 10, 32):
            logs, counts = evidence[:, :frames].mean(axis=1), np.full((len(labels), 1), frames)
            chances = [
                (np.exp(evidence[:, :frames]) - LEAST_PROBABILITY).mean(axis=1),
                Calibration(1, 0).probabilities(logs, counts),
                self.rule.calibration.probabilities(logs, counts),
            ]
            hits = [p.argmax(axis=1) == labels for p in chances]
            gaps = [
                abs(np.bincount((9.999 * p.max(axis=1)).astype(int), p.max(axis=1) - hit)).sum()
                for p, hit in zip(chances, hits, strict=True)
            ]
            yield frames, f"{hits[-1].mean():.1%}", *(f"{100 * x / len(labels):.1f}" for x in gaps)

    def _rivals(self, evidence):
        logs = evidence[..., :-3]
        counts = np.full((len(logs), 1), logs.shape[1])
        pooled = self.rule.calibration.probabilities(logs.mean(axis=1), counts)
        gaps = self._logits(evidence)[:, None] - self._centres
        distances = np.einsum("bci,ij,bcj->bc", gaps, self._precision, gaps)
        return np.array([pooled.max(1), np.exp(logs).max(axis=2).mean(1), -distances.min(1)])

    @staticmethod
    def _logits(evidence):
        logs = evidence[..., :-3].mean(axis=1)
        return logs - logs.mean(axis=1, keepdims=True)


def main():
    options = parser(__doc__)
    options.add_argument("--model", type=Path, help="of the field set's classes, in place of ours")
    options.add_argument("--captures", type=Path, help="CLASS/*.cfile, of 4,096 samples or more")
    options.add_argument("--others", type=Path, nargs="*", default=[], help=".cfile of no class")
    options.add_argument("--seed", type=int, default=2027)
    given = options.parse_args()
    judge = Judge(given.model or exported_model(given.folder))
    classes = judge.rule.classes
    judge.fit_rivals(*field_bursts(np.random.default_rng(1), classes, range(0, 19, 2), 20))

    rng = np.random.default_rng(given.seed)
    rows = [(name, len(bursts), *judge.refused(bursts)) for name, bursts in cases(rng, classes)]
    files = sorted(given.captures.glob("*/*.cfile")) if given.captures else []
    for name, some in [("Captures", files)] * bool(files) + [(f.name, [f]) for f in given.others]:
        bursts, _ = cut(some, BURST)
        rows.append((name, len(bursts), *judge.refused(bursts)))
    rules = ("The screen", "on one frame", "Pooled probability", "Frames' highest", "Mahalanobis")
    print_table(("Unknown", "Bursts", *rules), rows)

    header = ("Frames", "Accuracy", "Error of the mean", "of the product", "calibrated")
    long = field_bursts(rng, classes, range(-6, 19, 2), 30, frames=32)
    print_table(header, list(judge.calibration_errors(*long)))
    if files:
        bursts, sources = cut(files, 32 * LENGTH)
        labels = np.array([classes.index(file.parent.name) for file in sources])
        print_table(header, list(judge.calibration_errors(bursts, labels)))


if __name__ == "__main__":
    main()

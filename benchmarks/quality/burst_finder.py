"""How often the burst finder is wholly right on made-up captures, and how fast it is."""

import argparse
import time
from functools import partial

import numpy as np

from benchmarks.common import print_table
from benchmarks.streams import KINDS, agree, fading, find, modulated, noise, scattered, with_bursts

SNRS = (-3, 0, 3, 6, 18)
TOLERANCE = 128


def bursts_are_found(rng, snr, pauses=(1000, 4000), dc=0, stronger=0, band=1.0):
    bursts, count = scattered(rng, 4, (512, 3000), pauses)
    samples = with_bursts(rng, count, bursts, [snr, snr + stronger] * 2, band=band)
    return agree(find(samples + dc), bursts, TOLERANCE)


def signal_is_whole(rng, snr, kinds=KINDS, sps=4, fades=False):
    count = int(rng.integers(4000, 30_000))
    clean = modulated(rng, rng.choice(kinds), count, sps)
    if fades:
        clean *= fading(rng, count, 10 ** rng.uniform(-5, -3))
    return find(clean * 10 ** (snr / 20) + noise(rng, count)) == [range(count)]


CASES = {
    "Four bursts": bursts_are_found,
    "with a DC spike 20 dB above the noise": partial(bursts_are_found, dc=10),
    "with two of them 30 dB stronger": partial(bursts_are_found, stronger=30),
    "with pauses of only 300 to 500 samples": partial(bursts_are_found, pauses=(300, 500)),
    "in noise that fills 80% of the band": partial(bursts_are_found, band=0.8),
    "in noise that fills a quarter of it": partial(bursts_are_found, band=0.25),
    "A signal that never pauses": signal_is_whole,
    "with Rayleigh fading": partial(signal_is_whole, fades=True),
    "OOK at 16 samples a symbol": partial(signal_is_whole, kinds=["OOK"], sps=16),
    "OOK at 64 samples a symbol": partial(signal_is_whole, kinds=["OOK"], sps=64),
}


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--captures", type=int, default=100, help="for each figure")
    captures, rng = options.parse_args().captures, np.random.default_rng(2027)
    rows = [
        [name, *(f"{np.mean([case(rng, snr) for _ in range(captures)]):.0%}" for snr in SNRS)]
        for name, case in CASES.items()
    ]
    print_table(["Capture", *(f"{snr} dB" for snr in SNRS)], rows)
    bursts, count = scattered(rng, 1000, (512, 3000), (1000, 4000))
    samples = with_bursts(rng, count, bursts, 10)
    began = time.process_time()
    find(samples, range(1 << 18, count, 1 << 18))
    print(f"{count / (time.process_time() - began) / 1e6:.0f} million samples a second of CPU time")


if __name__ == "__main__":
    main()

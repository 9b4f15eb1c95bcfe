"""With three captures a class, does fine-tuning beat the untouched model, and a fresh training?

Each draw takes three captures of each class from CAPTURES/CLASS/*.cfile at random, as a user's
own. All three models are then scored on the captures that were not drawn.
"""

import subprocess
from pathlib import Path

import numpy as np

import bonsma_hpc as bonsma
from benchmarks.common import bonsma_command, parser, print_table

CAPTURES_DRAWN = 3


def drawn(captures: Path, folder: Path, seed: int, prefix: str) -> list[Path]:
    """Links them into `folder`, under their class's name with `prefix`. Returns the others."""
    rng, others = np.random.default_rng(seed), []
    for named in sorted(captures.iterdir()):
        files = rng.permutation(sorted(named.glob("*.cfile"))).tolist()
        (own := folder / f"{prefix}{named.name}").mkdir(parents=True, exist_ok=True)
        for file in files[:CAPTURES_DRAWN]:
            if not (own / file.name).exists():
                (own / file.name).symlink_to(file.resolve())
        others += files[CAPTURES_DRAWN:]
    return others


def accuracy(run: bonsma.Run, files: list[Path], prefix: str) -> float:
    length, model = run.best.network.frame_length, run.best.load_model()
    cuts = [np.fromfile(file, np.float32).reshape(-1, length, 2) for file in files]
    truth = np.repeat([prefix + file.parent.name for file in files], [len(cut) for cut in cuts])
    answers = model.predict(np.concatenate(cuts), batch_size=512, verbose=0).argmax(axis=1)
    return float(np.mean(np.array(run.classes)[answers] == truth))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("run", type=Path, help="whose best model is fine-tuned")
    options.add_argument("captures", type=Path, nargs="+")
    options.add_argument("--draws", type=int, default=3)
    options.add_argument("--fresh-steps", type=int, default=1000)
    options.add_argument("--rename", action="store_true", help="so that every class is new")
    given = options.parse_args()
    origin, prefix, rows = bonsma.load_run(given.run), "new-" * given.rename, []
    network = origin.best.network
    for at, captures in enumerate(given.captures):
        for seed in range(given.draws):
            folder = given.folder / f"{prefix}{at}-{seed}"
            others, data = drawn(captures, folder / "captures", seed, prefix), folder / "own.h5"
            line = "import", folder / "captures", data, "--frame-length", network.frame_length
            subprocess.run(
                bonsma_command("data", *line, "--force"), check=True, capture_output=True
            )
            tuned = bonsma.train(folder / "tuned", data, from_=origin)
            fresh = bonsma.train(folder / "fresh", data, network, steps=given.fresh_steps)
            scores = (
                accuracy(origin, others, ""),
                *(accuracy(run, others, prefix) for run in (fresh, tuned)),
            )
            rows.append([captures, seed, *(f"{score:.1%}" for score in scores)])
            print(*rows[-1], flush=True)
    print_table(["Captures", "Draw", "Untouched", "Afresh", "Fine-tuned"], rows)


if __name__ == "__main__":
    main()

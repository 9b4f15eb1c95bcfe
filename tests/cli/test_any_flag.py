"""Whatever is typed for a flag of `bonsma data generate`, it writes finite frames or refuses."""

import h5py
import numpy as np
import pytest
from typer.testing import CliRunner

from bonsma_hpc.cli.main import app
from bonsma_hpc.errors import BadInput
from bonsma_hpc.signals.settings import BY_NAME

TYPED = [
    *("", "x", "0", "-1", "0.5", "1e-320", "1e308", "1e999", "nan", "inf", "9" * 400, "9" * 5000),
    *("1:", ":", "0:1e999", "8:3", "1:2:3", "\N{ARABIC-INDIC DIGIT THREE}"),
    *("\udcff", "1" * 50_000 + "x"),
]
FLAGS = ["--set", "--per-cell", "--seed", "--class", "--fading"]
SMALL = ["--per-cell", "1", "--class", "BPSK", "--class", "GFSK", "--min-snr", "18"]


@pytest.mark.slow
@pytest.mark.parametrize("flag", FLAGS + [setting.option for setting in BY_NAME.values()])
def test_any_value(tmp_path, flag):
    for at, typed in enumerate(TYPED):
        out = tmp_path / f"{at}.h5"
        done = CliRunner().invoke(app, ["data", "generate", str(out), *SMALL, f"{flag}={typed}"])
        if done.exit_code:
            assert done.exit_code == 2 or isinstance(done.exception, BadInput), typed[:20]
            assert not out.exists()
        else:
            with h5py.File(out) as file:
                assert np.isfinite(file["X"][:]).all(), typed[:20]

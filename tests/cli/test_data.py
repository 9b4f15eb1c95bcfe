import dataclasses
import json
import pickle
import subprocess
import sys

import h5py
import numpy as np
import pytest
from typer.testing import CliRunner

from bonsma_hpc.cli.data import app
from bonsma_hpc.cli.ranges import parse_range
from bonsma_hpc.errors import BadInput
from bonsma_hpc.signals.field import FieldSet
from bonsma_hpc.signals.settings import AM_DEPTH, FM_DEVIATION, SAMPLES_PER_SYMBOL


def run(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


def test_generate_then_info(tmp_path):
    made = run("generate", tmp_path / "d.h5", "--per-cell", 2)
    assert made.exit_code == 0
    assert len(made.stderr.splitlines()) == 10
    assert made.stderr.endswith("286 of 286 frames\n")
    facts = json.loads(run("info", tmp_path / "d.h5", "--json").stdout)
    assert (facts["frames"], facts["frame_length"]) == (286, 128)
    assert facts["classes"][:3] == ["BPSK", "QPSK", "8PSK"]
    assert facts["class_counts"] == dict.fromkeys(facts["classes"], 26)
    assert facts["snrs"] == list(range(-6, 19, 2))


def test_every_option_reaches_the_generator(tmp_path):
    path = tmp_path / "d.h5"
    path.touch()
    settings = {"set": "extended", "per_cell": 1, "seed": 7, "fading": "rician", "k_factor": 2}
    settings |= {"timing_offset": 0.5, "frequency_offset": 100, "phase_offset": 20}
    options = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    assert isinstance(run("generate", path, *options).exception, BadInput)
    assert run("generate", path, *options, "--force").exit_code == 0
    with h5py.File(path) as file:
        assert json.loads(file.attrs["generator"]) == settings


def generated_with(path, options):
    done = run("generate", path, "--per-cell", 1, "--force", *options.split())
    assert done.exit_code == 0, done.exception
    with h5py.File(path) as file:
        return json.loads(file.attrs["generator"]), list(file.attrs["symmetries"]), file["X"].shape


def test_every_option_of_the_field_set_reaches_the_generator(tmp_path):
    expected = {"frame_length": 50, "min_snr": -11, "max_snr": -8, "clock_offset": 0}
    expected |= {"echo": 0, "iq_imbalance": 0.1, "dc_offset": 0.2, "samples_per_symbol": [2, 20]}
    expected |= {"roll_off": [0.1, 1], "gfsk_index": [0.5, 0.6], "cpfsk_index": [0.7, 0.9]}
    expected |= {"bandwidth_time": [0.2, 1], "fm_deviation": [2500, 5000], "am_depth": [0.1, 1]}
    options = "--set Field --class oqpsk,256apsk --class dsb-am"
    for name, value in expected.items():
        options += f" --{name.replace('_', '-')} {str(value).replace(' ', '')}"
    expected["classes"] = ["OQPSK", "256APSK", "DSB-AM"]
    assert expected.keys() == dataclasses.asdict(FieldSet()).keys()
    said, _, shape = generated_with(tmp_path / "d.h5", options)
    assert {name: said[name] for name in expected} == expected
    assert shape == (3 * 3, 50, 2)


def test_a_channel_option_overrides_only_the_default_that_it_names(tmp_path):
    for options, offsets, symmetries in (
        ("--fading Rician", [2000, 180], ["conjugation", "negation", "rotation"]),
        ("--frequency-offset 0", [0, 180], ["conjugation", "negation", "rotation"]),
        ("--phase-offset 0", [2000, 0], ["conjugation"]),
        ("--set baseline --frequency-offset 50", [50, 0], ["conjugation", "negation"]),
    ):
        said, declared, _ = generated_with(tmp_path / "d.h5", options)
        assert [said["frequency_offset"], said["phase_offset"]] == offsets
        assert declared == symmetries


@pytest.mark.parametrize(
    ("setting", "texts", "expected"),
    [
        (SAMPLES_PER_SYMBOL, ["3:8", "3-8", "3..8", "3,8", "3 to 8", " 3 8", "[3, 8.]"], (3, 8)),
        (SAMPLES_PER_SYMBOL, ["4", "4.0", "4:4"], (4, 4)),
        (AM_DEPTH, [".3-.9", "30-90%", "0.3...0.9", "3e-1\N{EN DASH}9e-1"], (0.3, 0.9)),
        (FM_DEVIATION, ["5k:75k", "5-75 kHz", "5,000:75,000", "5e3,75000Hz"], (5000, 75_000)),
        (FM_DEVIATION, ["75,000", "75_000", "75 kHz"], (75_000, 75_000)),
    ],
)
def test_ranges_as_people_type_them(setting, texts, expected):
    assert [parse_range(text, setting) for text in texts] == [expected] * len(texts)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--samples-per-symbol 8:3", "is 8:3. Give the lower end first"),
        ("--samples-per-symbol 1:8", "Give 2 to 64"),
        ("--samples-per-symbol nan", "not a range. Write it like 2.8:8.4"),
        ("--samples-per-symbol 3:", "not a range"),
        ("--samples-per-symbol 3:4:5", "not a range"),
        ("--samples-per-symbol=", "not a range"),
        ("--roll-off -0.2:0.5", "Give 0.1 to 1"),
        ("--roll-off 0.3kHz", "not a range"),
        ("--gfsk-index 1e999", "Give 0.1 to 10"),
        ("--gfsk-index 3", "would alias"),
        ("--cpfsk-index 0", "Give 0.1 to 10"),
        ("--bandwidth-time 0", "Give 0.2 to 10"),
        ("--fm-deviation 75", "Give 1,000 to 100,000 Hz"),
        ("--am-depth 30:90", "Give 0.05 to 1"),
        ("--clock-offset -1", "Give 0 to 10,000 ppm"),
        ("--echo nan", "Give 0 to 1"),
        ("--iq-imbalance 1", "Give 0 to 0.5"),
        ("--dc-offset inf", "Give 0 to 1"),
        ("--frame-length 0", "Give 16 to 8,192"),
        (f"--frame-length {10**400}", "Give 16 to 8,192"),
        ("--min-snr 20", "above --max-snr"),
        ("--min-snr -100", "Give -40 to 60 dB"),
        ("--max-snr 100", "Give -40 to 60 dB"),
        ("--min-snr 2.5", "whole number"),
        ("--max-snr nan", "whole number"),
        ("--class QAM16 --class BPSK", "Did you mean '16QAM'"),
        ("--class bpsk,QPSK --class BPSK", "BPSK more than once"),
        ("--class BPSK", "at least two"),
        ("--class BPSK --set baseline", "only the field set"),
        ("--dc-offset 0 --set extended", "only the field set"),
        ("--set huge --echo 0", "field, baseline, extended"),
        ("--phase-offset 360", "Give 0 to 180 degrees"),
        ("--fading flat", "none, rayleigh, rician"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_value_is_refused_by_its_option_before_anything_is_written(tmp_path, options, cause):
    refusal = run("generate", tmp_path / "new/d.h5", *options.split()).exception
    assert isinstance(refusal, BadInput)
    assert options.split()[0].rstrip("=") in str(refusal)
    assert cause in str(refusal)
    assert not list(tmp_path.iterdir())


def test_help_shows_the_defaults_in_use():
    shown = CliRunner().invoke(app, ["generate", "--help"]).stdout.replace("│", " ").split()
    defaults = [shown[at + 1].rstrip(".,") for at, word in enumerate(shown) if word == "Default:"]
    for name, value in dataclasses.asdict(FieldSet()).items():
        if name != "classes":
            assert ":".join(f"{end:g}" for end in np.atleast_1d(value)) in defaults


def test_info_prints_names_as_they_are_and_sums_up_many_snrs(tmp_path):
    with h5py.File(tmp_path / "d.h5", "w") as file:
        file.update(X=np.zeros((100, 8, 2)), Y=np.arange(100) // 70, Z=np.arange(100) / 10)
        file["classes"] = ["[bold]AM", "[/x]:smile:"]
    lines = [line.split() for line in run("info", tmp_path / "d.h5").stdout.splitlines()]
    assert lines[-2:] == [["[bold]AM", "70"], ["[/x]:smile:", "30"]]
    assert "SNRs (dB) 100 values from 0 to 9.9" in map(" ".join, lines)


def test_importing_the_commands_loads_no_numerical_library():
    script = "import sys, bonsma_hpc.cli.data; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert not {b"numpy", b"scipy", b"h5py"} & set(loaded.stdout.split())


def test_import_prints_what_it_found_and_writes_the_chosen_frames(tmp_path):
    rng = np.random.default_rng(0)
    cells = {
        (n, snr): rng.normal(size=(9, 2, 16)) for n in ("AM", "FM", "PM") for snr in (-2, 0, 2)
    }
    (source := tmp_path / "cells").write_bytes(pickle.dumps(cells))
    options = ["--exclude-class", "pm", "--min-snr", 0, "--per-cell", 5, "--sample-rate", 2e5]
    done = run("import", source, out := tmp_path / "new/d.h5", *options)
    assert "(9, 2, 16), read as (frames, iq, samples)" in done.stdout
    assert done.stderr.endswith("20 of 20 frames\n")
    facts = json.loads(run("info", out, "--json").stdout)
    assert facts["class_counts"] == {"AM": 10, "FM": 10}
    assert (facts["snrs"], facts["sample_rate"]) == ([0, 2], 2e5)
    assert json.loads(run("info", source, "--json").stdout)["frames"] == 81

    before = out.read_bytes()
    assert "--force" in str(run("import", source, out).exception)
    assert "being imported" in str(run("import", out, out, "--force").exception)
    cells["PM", 2][8, 0, 0] = np.nan
    source.write_bytes(pickle.dumps(cells))
    assert "frame 80 holds NaN" in str(run("import", source, out, "--force").exception)
    assert [path.read_bytes() for path in out.parent.iterdir()] == [before]


def test_every_option_that_settles_a_doubt_reaches_the_reader(tmp_path):
    frames = np.random.default_rng(0).normal(size=(8, 8)) * (1 + 1j)
    labels, snrs = np.arange(8) % 2, np.arange(8)
    arrays = {
        "rx": frames,
        "iq": frames * 2,
        "y": labels,
        "mod": 0 * labels,
        "snr": snrs,
        "z": -snrs,
    }
    np.savez(source := tmp_path / "mine.npz", **arrays)
    options = ["--class-names", "AM, FM"]
    for option, value in {
        "--frames-from": "RX",
        "--labels-from": "y",
        "--axes": "samples,frames",
        "--snrs-from": "snr",
    }.items():
        assert option in str(run("import", source, tmp_path / "d.h5", *options).exception)
        options += [option, value]
    assert run("import", source, tmp_path / "d.h5", *options).exit_code == 0
    with h5py.File(tmp_path / "d.h5") as file:
        assert np.allclose(file["X"][..., 0], frames.T.real)
        assert (list(file["Y"]), list(file["Z"])) == (list(labels), list(snrs))
        assert list(file["classes"]) == [b"AM", b"FM"]


def test_import_says_when_a_search_could_not_split_the_result(tmp_path):
    frames, labels = np.random.default_rng(0).normal(size=(2, 400, 2)), ["a", "b"]
    np.savez(source := tmp_path / "two.npz", X=frames, Y=labels)
    command = ["import", source, tmp_path / "d.h5", "--frame-length", 8, "--force"]
    assert "--split-by-time" in run(*command).stderr
    assert "cannot" not in run(*command, "--split-by-time").stderr
    assert json.loads(run("info", tmp_path / "d.h5", "--json").stdout)["recordings"] == 20

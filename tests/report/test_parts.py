import csv

import matplotlib
import pytest

from bonsma_hpc.report.downloads import keep_csv
from bonsma_hpc.report.figures import keep_figures
from bonsma_hpc.report.intervals import accuracy_interval


def test_the_interval_is_wilsons():
    assert accuracy_interval(81 / 263, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert accuracy_interval(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)


def test_text_in_a_csv_is_never_a_formula_and_numbers_stay_numbers(tmp_path):
    keep_csv(tmp_path / "a.csv", ["@name"], [["=1+1", " -x", -6.0, None, 'a,"b"']])
    with (tmp_path / "a.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [["'@name"], ["'=1+1", "' -x", "-6.0", "", 'a,"b"']]


@pytest.mark.filterwarnings("error")
def test_text_in_a_figure_stays_text_whatever_the_users_style(tmp_path):
    with matplotlib.rc_context({"text.usetex": True}):
        draws = {"a": lambda figure: figure.text(0, 0, r"<b>$\x$ 調")}
        plot = keep_figures(tmp_path / "a.pdf", draws, height=4)["a"]
    assert r">&lt;b&gt;$\x$ 調</text>" in plot.svg
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")

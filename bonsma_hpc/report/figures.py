"""One look for every figure, and its two forms: inside the page, and as a PDF."""

import io
import threading
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import matplotlib.style
from cycler import cycler
from markupsafe import Markup
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from bonsma_hpc.report.downloads import Download, keep_file

INK, MUTED, FAINT = "#1c2430", "#5b6675", "#c3cad4"
# Okabe and Ito's, which readers with a colour deficiency can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a4c93", "#3a3a3a")
WIDTH = 10.0
"""Inches that fill the page's column."""
MOST_VECTOR_MARKS = 2000
"""More are drawn as an image, which keeps the page small."""
SIZE_NAMES = {"parameters": "Parameters", "macs": "MACs"}

_STYLE: dict[str, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": FAINT,
    "axes.grid": True,
    "axes.labelcolor": INK,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "font.size": 9,
    "grid.color": "#e9ecf0",
    "legend.frameon": False,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "savefig.dpi": 200,
    "svg.fonttype": "none",
    "svg.hashsalt": "bonsma",
    "text.color": INK,
    "text.parse_math": False,  # A class may be called $x$.
    "xtick.color": FAINT,
    "xtick.labelcolor": MUTED,
    "ytick.color": FAINT,
    "ytick.labelcolor": MUTED,
}

# The style and the warnings' filters are the whole process's, so threads take turns.
_DRAWING = threading.Lock()

Draw = Callable[[Figure], None]
Key = TypeVar("Key")


class Plot(NamedTuple):
    svg: Markup
    pdf: Download


def keep_figures(
    path: Path, draws: Mapping[Key, Draw], height: float, width: float = WIDTH
) -> dict[Key, Plot]:
    """Have each of `draws` fill a figure in our style, whatever the user's own.

    They are the pages of one PDF, since embedding its font is most of a PDF's cost.
    """
    if not draws:  # A file that an earlier report left would show other networks or arms.
        path.unlink(missing_ok=True)
        return {}
    svgs, pdf = {}, io.BytesIO()
    with _DRAWING, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The page takes the browser's fonts, so only the PDF lacks such letters.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        with PdfPages(pdf, metadata={"CreationDate": None}) as pages:
            for key, draw in draws.items():
                figure = Figure((width, height), layout="constrained")
                draw(figure)
                svgs[key] = _inline_svg(figure)
                figure.set_layout_engine(None)  # Laying out again would take as long as drawing.
                pages.savefig(figure)
    download = keep_file(path, pdf.getvalue(), "application/pdf")
    return {key: Plot(svg, download) for key, svg in svgs.items()}


def _inline_svg(figure: Figure) -> Markup:
    file = io.StringIO()
    figure.savefig(
        file, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    text = file.getvalue()
    return Markup(text[text.index("<svg") :])


def percent_axis(axes: Axes) -> None:
    """Show the fractions on the y axis as percentages."""
    axes.yaxis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(lambda value, _: f"{100 * value:.4g}%")


def log_axis(axes: Axes, which: str) -> None:
    """Make "x" or "y" logarithmic, once it has its data. matplotlib's own labels need maths."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    low, high = axis.get_view_interval()
    if high < 5 * low:
        axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    else:
        axis.set_major_locator(ticker.LogLocator(subs=(1,) if high > 300 * low else (1, 2, 5)))
    axis.set_major_formatter(ticker.EngFormatter(sep=""))
    axis.set_minor_locator(ticker.NullLocator())

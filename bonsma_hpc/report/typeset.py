"""One table as Markdown, CSV and LaTeX. Users' text stays text in each."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bonsma_hpc.report.downloads import Download, keep_csv, keep_file

_MARKDOWN = str.maketrans({mark: f"\\{mark}" for mark in "\\`*_[]<>|$&~"})
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    # After a line break, a bare [ or * would be read as its argument.
    | {mark: f"{{{mark}}}" for mark in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


class Column(NamedTuple):
    heading: str
    number_format: str = ""


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    note: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[object]]

    @property
    def cells(self) -> list[list[str]]:
        """The rows as people read them. The CSV has every digit."""
        return [
            [
                "-" if value is None else format(value, column.number_format)
                for value, column in zip(row, self.columns, strict=True)
            ]
            for row in self.rows
        ]

    @property
    def headings(self) -> list[str]:
        return [column.heading for column in self.columns]


def keep_table(folder: Path, table: Table) -> dict[str, Download]:
    path = folder / table.name
    return {
        "Markdown": keep_file(path.with_suffix(".md"), markdown(table).encode(), "text/markdown"),
        "CSV": keep_csv(path.with_suffix(".csv"), table.headings, table.rows),
        "LaTeX": keep_file(path.with_suffix(".tex"), latex(table).encode(), "text/x-tex"),
    }


def markdown(table: Table) -> str:
    rules = ["---:" if column.number_format else "---" for column in table.columns]
    rows = (
        f"| {' | '.join(cell.translate(_MARKDOWN) for cell in row)} |"
        for row in (table.headings, rules, *table.cells)
    )
    title, note = table.title.translate(_MARKDOWN), table.note.translate(_MARKDOWN)
    return "\n".join([f"**{title}**", "", *rows, "", note, ""])


def latex(table: Table) -> str:
    """Needs no package. The document numbers the table, so the title's number is left out."""
    # A word a line keeps a table of ten columns within the page.
    headings = [
        r"\shortstack{" + r"\\ ".join(rf"\strut {word}" for word in words) + "}"
        for words in (heading.translate(_LATEX).split() for heading in table.headings)
    ]
    rows = ([cell.translate(_LATEX) for cell in row] for row in table.cells)
    caption = f"{table.title.partition('. ')[2]}. {table.note}"
    alignment = "".join("r" if column.number_format else "l" for column in table.columns)
    lines = [
        r"\begin{table*}",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\caption{{{caption.translate(_LATEX)}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\hline",
        " & ".join(headings) + r" \\ \hline",
        *(" & ".join(row) + r" \\" for row in rows),
        r"\hline",
        r"\end{tabular}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"

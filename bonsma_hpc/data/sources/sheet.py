"""The cells of a CSV file, as people type and save one."""

import csv
import difflib
import io
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.layout import refuse_past_limits
from bonsma_hpc.data.names import bare, folded, quoted, tally
from bonsma_hpc.data.sources.arrays import roles
from bonsma_hpc.data.sources.source import LayoutError, Rows, blaming

_DELIMITERS = ",;\t|"
_MOST_LINES_ABOVE_HEADER = 20
NO_LABEL = {"", "nan", "n/a", "#n/a", "null"}
_NO_SNR = NO_LABEL | {"na", "none", "-"}
_NUMBER = re.compile(r"([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?)\s*(?:db)?")
_REMARKS = ("# ", "sep=")
_BARE_COLUMN = "its only column"

_Row = tuple[int, list[str]]
"""A line's number, and its cells."""


@dataclass
class Table:
    """Each column is in the order of the frames."""

    name: str
    rows: int
    has_header: bool
    found: str
    left_out: list[str]
    labels: list[str] = field(default_factory=list)
    snrs: NDArray[np.float64] | None = None
    groups: list[str] | None = None

    def numbers(self) -> Rows | None:
        """The labels, if all are whole numbers."""
        numbers = {text: _number(text) for text in set(self.labels)}
        if any(n is None or not n.is_integer() or abs(n) > 2**53 for n in numbers.values()):
            return None
        return np.array([numbers[text] for text in self.labels], np.int64)


_Finder = Callable[[list[str]], str | None]
"""Picks the column that is wanted from a line's cells, if that line is the header."""


@contextmanager
def opened(
    path: Path, wanted: _Finder, meaning: str, option: str, example: str = "idx, mode, snr"
) -> Iterator["Sheet"]:
    with blaming(path):
        try:
            lines = list(io.StringIO(path.read_text(encoding="utf-8-sig")))
            refuse_past_limits(frames=len(lines) - 1)
            yield Sheet(path.name, lines, wanted, meaning, option, example)
        except IsADirectoryError as error:
            raise LayoutError(f"it is a folder. Give the file of {meaning}.") from error
        except UnicodeDecodeError as error:
            raise LayoutError("it is not UTF-8 text. Save it as CSV UTF-8.") from error
        except csv.Error as error:
            raise LayoutError(f"it is not a CSV file ({error}). Save it as CSV UTF-8.") from error


class Sheet:
    """The cells of a file. `main` is the column by which the header was found."""

    def __init__(
        self, name: str, lines: list[str], wanted: _Finder, meaning: str, option: str, example: str
    ) -> None:
        self._name = name
        self._skipped: list[str] = []
        self._rows: list[_Row] = []
        if header := _find_header(lines, wanted):
            above, delimiter, headings, self.main = header
            self._skipped = [line.strip() for line in lines[:above] if line.strip(' ,;|"\t\n')]
            self._read_rows(lines, above, delimiter, headings)
        elif option and (values := _bare_values(lines, meaning == "SNRs")):
            _require_a_value_first(values, meaning == "SNRs", option)
            self.columns, self.main, self._rows = [_BARE_COLUMN], _BARE_COLUMN, values
            self._skipped = [line.strip() for line in lines if line.startswith(_REMARKS)]
        else:
            first = next((line.strip() for line in lines if line.strip()), "")
            otherwise = f", or name the column with {option}" * bool(option)
            raise LayoutError(
                f"no line names a column of {meaning}; the first is {quoted(first)}. Put a header "
                f"such as `{example}` there{otherwise}."
                if first
                else "it is empty. Give a row for each frame."
            )

    def _read_rows(self, lines: list[str], above: int, delimiter: str, headings: list[str]) -> None:
        if repeated := [name for name, count in Counter(headings).items() if name and count > 1]:
            raise LayoutError(f"it has two columns called {repeated[0]!r}. Remove or rename one.")
        # Files that were joined repeat their header, but a heading such as 0 may be a label too.
        is_no_value = bool(roles.called(roles.LABELS | roles.SNRS | roles.INDICES, headings))
        table = csv.reader(lines[above + 1 :], delimiter=delimiter, skipinitialspace=True)
        for row in table:
            cells, line = _cleaned(row), above + 1 + table.line_num
            if not any(cells):
                continue
            if (is_no_value and cells == headings) or cells[0].startswith("# "):
                self._skipped.append(delimiter.join(cells))
            elif any(cells[len(headings) :]):
                raise LayoutError(
                    f"line {line} has more cells than the header. Quote any that holds "
                    f"{delimiter!r}."
                )
            else:
                self._rows.append((line, cells))
        if not self._rows:
            raise LayoutError("it has a header and no rows. Give a row for each frame.")
        self.columns = headings

    def cells(self, column: str) -> Iterator[tuple[int, str]]:
        place = self.columns.index(column)
        return ((line, cells[place] if place < len(cells) else "") for line, cells in self._rows)

    def table(self, meaning: str, columns: list[str | None]) -> Table:
        """Puts the rows in the frames' order, and accounts for all but `columns`."""
        used = [column for column in columns if column]
        others = [column for column in self.columns if column not in used]
        index = roles.only(roles.called(roles.INDICES, others), "the index", "", "idx")
        if index is None and not self.columns[0] and self._rows[0][1][0]:  # As pandas saves one.
            index = ""
        if index is None:
            _refuse_what_may_be_an_index(others)
        else:
            self._sort_by(index)
        order = "in the order of its rows" if index is None else f"joined on column {index or 1}"
        return Table(
            name=self._name,
            rows=len(self._rows),
            has_header=self.main != _BARE_COLUMN,
            found=f"{meaning} from {self._name}: {', '.join(used)}, {order}",
            left_out=self.left_out(used if index is None else [*used, index], "frame"),
        )

    def left_out(self, used: list[str], subject: str) -> list[str]:
        taken = set(map(self.columns.index, used))
        filled = {place for _, cells in self._rows for place, cell in enumerate(cells) if cell}
        unused = [self.columns[place] or f"column {place + 1}" for place in sorted(filled - taken)]
        lines = tally(self._skipped, "line", f"of {self._name}, for no {subject}")
        return tally(unused, "column", f"of {self._name}") + lines

    def _sort_by(self, column: str) -> None:
        by_index: dict[int, _Row] = {}
        for row, (line, cell) in zip(self._rows, self.cells(column), strict=True):
            index = _number(cell)
            if index is None or not index.is_integer():
                raise LayoutError(
                    f"line {line} has the index {quoted(cell)}. Write a plain whole number, or "
                    "remove the line if it is not a frame's."
                )
            if int(index) in by_index:
                raise LayoutError(
                    f"lines {by_index[int(index)][0]} and {line} both have the index {index:.0f}. "
                    "Give each frame one row."
                )
            by_index[int(index)] = row
        first = 0 if 0 in by_index else 1
        expected = range(first, first + len(self._rows))
        if missing := [index for index in expected if index not in by_index]:
            raise LayoutError(f"no row has the index {missing[0]}. Give each frame one row.")
        self._rows = [by_index[index] for index in expected]

    def texts(self, column: str, blanks: set[str]) -> list[str]:
        for line, cell in self.cells(column):
            if cell.lower() in blanks:
                held = repr(cell) if cell else "nothing"
                raise LayoutError(f"line {line} has {held} under {quoted(column)}. Fill it in.")
            if re.search(r"[\x00-\x1f]", cell):
                raise LayoutError(f"line {line} has {quoted(cell)}. Remove the control character.")
        return [cell for _, cell in self.cells(column)]

    def snrs(self, column: str) -> NDArray[np.float64] | None:
        if all(cell.lower() in _NO_SNR for _, cell in self.cells(column)):
            return None
        snrs = []
        for line, cell in self.cells(column):
            if (snr := _decibels(cell)) is None:
                raise LayoutError(
                    f"line {line} has the SNR {quoted(cell)}. Write a number of dB in every row, "
                    "or do without SNRs: --no-snrs."
                )
            snrs.append(snr)
        return np.array(snrs, np.float64)


def _refuse_what_may_be_an_index(columns: list[str]) -> None:
    """A mistyped heading would silently pair labels with the wrong frames."""
    for column in columns:
        if difflib.get_close_matches(bare(column), roles.INDICES, cutoff=0.75):
            raise LayoutError(
                f"column {column!r} may be the frames' index. If so, call it idx; "
                "if not, remove it."
            )


def _cleaned(cells: list[str]) -> list[str]:
    return [cell.strip("\0\ufeff").strip() for cell in cells]


def _cells_of(line: str, delimiter: str) -> list[str]:
    return _cleaned(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))


def _filled_cells(line: str) -> list[str]:
    return [cell for cell in _cells_of(line, max(_DELIMITERS, key=line.count)) if cell]


def _find_header(lines: list[str], wanted: _Finder) -> tuple[int, str, list[str], str] | None:
    """The first line that names the wanted column, which also shows the delimiter."""
    for above, line in enumerate(lines[:_MOST_LINES_ABOVE_HEADER]):
        delimiter = max(_DELIMITERS, key=line.count)
        columns = _cells_of(line, delimiter)
        # A title such as "Labels" is not the header of a table with more columns.
        is_title = sum(map(bool, columns)) == 1 and any(
            len(_filled_cells(later)) > 1 for later in lines[above + 1 : above + 6]
        )
        if (main := wanted(columns)) and (not is_title or not columns[0]):
            return above, delimiter, columns, main
    return None


def _bare_values(lines: list[str], are_snrs: bool) -> list[_Row]:
    """One value a line, or all on one line. There are none if it has several columns."""
    written = [(at, line) for at, line in enumerate(lines, 1) if not line.startswith(_REMARKS)]
    written = [(at, line) for at, line in written if line.strip(' ,;|"\t\n')]
    rows: list[_Row] = []
    for at, line in written:
        cells = _filled_cells(line)
        if are_snrs and len(written) > 1 and re.fullmatch(r"[^,]*\d,\d[^,]*", line):
            cells = [line.strip(' ;"\t\n')]  # A decimal comma.
        if len(cells) > 1 and len(written) > 1:
            return []
        rows += [(at, [cell]) for cell in cells]
    return rows


def _require_a_value_first(rows: list[_Row], are_snrs: bool, option: str) -> None:
    line, (first,) = rows[0]
    recurs = not are_snrs and any(folded(cells[0]) == folded(first) for _, cells in rows[1:])
    if not recurs and _decibels(first) is None:
        raise LayoutError(
            f"line {line} has {quoted(first)}, which is no known heading, and is unlike the lines "
            f"below. If it is the heading, give it with {option}. If not, correct it, or put the "
            f"line `{'snr' if are_snrs else 'label'}` above it."
        )


def _decibels(text: str) -> float | None:
    """No SNR reaches a thousand decibels, so a comma can only be a decimal one."""
    return _number(text.replace(",", "."))


def _number(text: str) -> float | None:
    match = _NUMBER.fullmatch(text.lower().replace("\N{MINUS SIGN}", "-"))
    return float(match[1]) if match and math.isfinite(float(match[1])) else None

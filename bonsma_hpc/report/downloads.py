"""Files that lie beside a page and also inside it, so that the page can travel alone."""

import base64
import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from bonsma_hpc.files import replacing

Rows = Iterable[dict[str, object]]

_FORMULA_STARTS = ("=", "+", "-", "@")


class Download(NamedTuple):
    name: str
    url: str


def keep_file(path: Path, content: bytes, media_type: str) -> Download:
    with replacing(path) as partial:
        partial.write_bytes(content)
    return Download(path.name, f"data:{media_type};base64,{base64.b64encode(content).decode()}")


def keep_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Download:
    """A spreadsheet opens it without running anything. None becomes an empty cell."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_text, row) for row in (columns, *rows))
    return keep_file(path, text.getvalue().encode(), "text/csv")


def keep_rows(folder: Path, tables: dict[str, Rows]) -> list[Download]:
    kept = []
    for name, found in tables.items():
        if rows := list(found):
            kept.append(keep_csv(folder / name, list(rows[0]), (list(r.values()) for r in rows)))
        else:
            (folder / name).unlink(missing_ok=True)
    return kept


def _as_text(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell

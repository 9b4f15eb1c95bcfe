"""A CSV file with a row for each capture: its file, and any of its class, SNR and session."""

import difflib
import posixpath
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from bonsma_hpc.data.names import bare, folded, listed, quoted, suggestion, tally
from bonsma_hpc.data.sources.arrays import label_table, roles
from bonsma_hpc.data.sources.sheet import NO_LABEL, Sheet, opened
from bonsma_hpc.data.sources.source import LayoutError, Reading

_FILES = roles.spellings("file filename filepath path")
_PERHAPS_FILES = roles.spellings("capture name recording")
_SESSIONS = roles.spellings("session sessionid sessionname") | roles.GROUPS
_EXAMPLE = "file, label, snr, session"


@dataclass(frozen=True)
class CaptureTable:
    """A column is empty if the file lacks it."""

    listed: set[Path]
    labels: dict[Path, str]
    snrs: dict[Path, float]
    sessions: dict[Path, str]
    found: str
    left_out: list[str]


def find_capture_table(tables: list[Path], captures: list[Path]) -> Path | None:
    """The one of `tables` that names any of the captures, or that has a column of files."""
    stems = {capture.stem.casefold().encode(errors="replace") for capture in captures[:1000]}
    names = {capture.name.casefold().encode(errors="replace") for capture in captures[:1000]}
    words = names | {stem for stem in stems if len(stem) > 3} | {b"file", b"path"}
    fitting = []
    for table in tables:
        with table.open("rb") as file:
            head = file.read(1 << 16).replace(b"\0", b"").lower()
        fitting += [table] * any(word in head for word in words)
    if len(fitting) > 1:
        raise LayoutError(
            f"its captures may be described by any of {listed(table.name for table in fitting)}. "
            "Say which with --label-file."
        )
    return fitting[0] if fitting else None


def read_capture_table(
    path: Path, captures: list[Path], is_whole_folder: bool, reading: Reading
) -> CaptureTable:
    with opened(path, _file_among, "files", "", _EXAMPLE) as sheet:
        others = [column for column in sheet.columns if column != sheet.main]
        label = (
            roles.named_by_user(reading.labels_from, others)
            if reading.labels_from
            else roles.only(roles.called(roles.LABELS, others), "the labels", "--labels-from")
        )
        snr = None if reading.no_snrs else label_table.snr_column(sheet, reading)
        session = roles.only(roles.called(_SESSIONS, others), "the sessions", "", "session")
        used = [column for column in (label, snr, session) if column]
        _refuse_near_misses([c for c in others if c not in used], not label, not session)
        if not used and not reading.no_snrs:
            raise LayoutError(
                f"it gives nothing that is known: its columns are {listed(sheet.columns)}. Call "
                f"them {_EXAMPLE}, or name that of the classes with --labels-from."
            )
        rows, strays = _rows_of(sheet, captures, is_whole_folder)
        labels = sheet.texts(label, NO_LABEL) if label else None
        snrs = sheet.snrs(snr) if snr else None
        sessions = sheet.texts(session, {""}) if session else None
        return CaptureTable(
            listed=set(rows),
            labels={file: labels[row] for file, row in rows.items() if labels},
            snrs={file: snrs[row] for file, row in rows.items() if snrs is not None},
            sessions={file: folded(sessions[row]) for file, row in rows.items() if sessions},
            found=f"From {path.name}, for each file: {', '.join(used) or 'nothing'}",
            left_out=sheet.left_out([sheet.main, *used], "capture")
            + tally(strays, "row", f"of {path.name}, for no capture that is read"),
        )


def _file_among(columns: list[str]) -> str | None:
    named = roles.called(_FILES, columns) or roles.called(_PERHAPS_FILES, columns)[:1]
    return max(named, key=lambda name: "path" in bare(name), default=None)


def _refuse_near_misses(unused: list[str], lacks_labels: bool, lacks_sessions: bool) -> None:
    """A mistyped heading would lose the classes, or let one session into two splits."""
    for heading, spellings, lacks in (
        ("label", roles.LABELS, lacks_labels),
        ("session", _SESSIONS, lacks_sessions),
    ):
        for column in unused * lacks:
            if heading in bare(column) or difflib.get_close_matches(
                bare(column), spellings, 1, 0.78
            ):
                raise LayoutError(
                    f"column {quoted(column)} may be the {heading}s. If so, call it {heading}; if "
                    "not, remove it."
                )


def _parts(name: str) -> tuple[str, ...]:
    """As any system or person writes a path."""
    plain = unicodedata.normalize("NFC", folded(name)).replace("\\", "/")
    return PurePosixPath(posixpath.normpath(plain)).parts


def _rows_of(
    sheet: Sheet, captures: list[Path], is_whole_folder: bool
) -> tuple[dict[Path, int], list[str]]:
    """Each capture's row, and the cells that name none. The longest common ending decides."""
    endings: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for capture in captures:
        *above, name = _parts(str(capture.absolute()))
        for last in {name, name.rpartition(".")[0]}:
            for depth in range(len(above) + 1):
                endings[(*above[depth:], last)].append(capture)
    cells = list(sheet.cells(sheet.main))
    claims: dict[Path, list[tuple[int, int]]] = defaultdict(list)
    for row, (line, cell) in enumerate(cells):
        parts = _parts(cell)
        ending = next((parts[at:] for at in range(len(parts)) if parts[at:] in endings), ())
        if len(fitting := endings.get(ending, [])) > 1:
            fitting = [capture for capture in fitting if cell.endswith(capture.name)] or fitting
        if len(fitting) > 1 and len(ending) == len(parts):
            raise LayoutError(
                f"line {line} names {quoted(cell)}, which could be {fitting[0]} or {fitting[1]}. "
                "Write it with its folder and suffix."
            )
        if len(fitting) == 1:
            claims[fitting[0]].append((-len(ending), row))
    rows = {}
    for capture, own in claims.items():
        own.sort()
        if len(own) > 1 and own[0][0] == own[1][0]:
            raise LayoutError(
                f"lines {cells[own[0][1]][0]} and {cells[own[1][1]][0]} both name "
                f"{quoted(capture.name)}. Give each capture one row."
            )
        rows[capture] = own[0][1]
    taken = set(rows.values())
    strays = [cell for row, cell in enumerate(cells) if row not in taken]
    unlisted = [capture.name for capture in captures if capture not in rows]
    if unlisted and not is_whole_folder:
        raise LayoutError(f"no row names {quoted(unlisted[0])}. Add one.")
    if unlisted and strays:
        raise LayoutError(
            f"line {strays[0][0]} names {quoted(strays[0][1])}, which is no capture of the folder. "
            f"Correct or remove it. {suggestion(posixpath.basename(strays[0][1]), unlisted[:1000])}"
        )
    return rows, [cell for _, cell in strays]

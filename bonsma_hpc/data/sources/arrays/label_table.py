"""A CSV file with a row for each frame: its index, its class and perhaps its SNR."""

from pathlib import Path

from bonsma_hpc.data.names import bare, find_name, listed, quoted
from bonsma_hpc.data.sources.arrays import roles
from bonsma_hpc.data.sources.sheet import NO_LABEL, Sheet, Table, opened
from bonsma_hpc.data.sources.source import LayoutError, Reading


def find_label_file(frames_file: Path, reading: Reading) -> Path | None:
    """The CSV that is named after the frames, or else the only one beside the only .npy file."""
    beside = sorted(path for path in frames_file.parent.iterdir() if path.name[0] != ".")
    tables = [path for path in beside if path.suffix.lower() == ".csv"]
    if reading.snr_file:
        tables = [path for path in tables if path.resolve() != reading.snr_file.resolve()]
    stems = {bare(frames_file.stem) + ending for ending in ("", "tags", "labels")}
    fitting = [path for path in tables if bare(path.stem) in stems]
    is_alone = not any(path.suffix == ".npy" and path != frames_file for path in beside)
    if not fitting and is_alone and reading.needs_labels:
        fitting = tables
    if len(fitting) > 1 or (reading.needs_labels and not fitting):
        raise LayoutError(
            f"it has no labels, and beside it there is "
            f"{listed(path.name for path in tables) if tables else 'no CSV file'}. "
            "Name a CSV or .npy file of labels with --label-file."
        )
    return fitting[0] if fitting else None


def read_label_table(path: Path, reading: Reading, wants_snrs: bool) -> Table:
    def label_among(columns: list[str]) -> str | None:
        if reading.labels_from:
            return find_name(reading.labels_from, columns)
        return roles.only(roles.called(roles.LABELS, columns), "the labels", "--labels-from")

    with opened(path, label_among, "labels", "--labels-from") as sheet:
        snr = snr_column(sheet, reading) if wants_snrs else None
        group = roles.only(roles.called(roles.GROUPS, sheet.columns), "the recordings", "")
        table = sheet.table("Labels", [sheet.main, snr, group])
        table.labels = sheet.texts(sheet.main, {""} if reading.as_before_format_4 else NO_LABEL)
        table.snrs = sheet.snrs(snr) if snr else None
        table.groups = sheet.texts(group, {""}) if group else None
        return table


def read_snr_table(path: Path, reading: Reading) -> Table:
    with opened(path, lambda names: _snrs_among(names, reading), "SNRs", "--snrs-from") as sheet:
        table = sheet.table("SNRs", [sheet.main])
        table.snrs = sheet.snrs(sheet.main)
        return table


def _snrs_among(columns: list[str], reading: Reading) -> str | None:
    if reading.snrs_from:
        return find_name(reading.snrs_from, columns)
    return roles.only(roles.called(roles.SNRS, columns), "the SNRs", "--snrs-from", "Z")


def snr_column(sheet: Sheet, reading: Reading) -> str | None:
    """Refuses a sheet without one, if another column may be it."""
    if named := _snrs_among(sheet.columns, reading):
        return named
    if reading.snrs_from:
        roles.named_by_user(reading.snrs_from, sheet.columns)
    for column in sheet.columns:
        if "snr" in bare(column) and column != sheet.main:
            raise LayoutError(
                f"column {quoted(column)} may be the SNRs. Say so with --snrs-from, or pass "
                "--no-snrs."
            )
    return None

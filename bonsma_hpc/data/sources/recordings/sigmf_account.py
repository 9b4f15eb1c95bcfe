"""What was left out of SigMF recordings, and how the rest was read, gathered by kind."""

from collections import defaultdict
from pathlib import Path

from bonsma_hpc.data.names import tally


class Account:
    def __init__(self, source: Path) -> None:
        self._folder = f"{source if source.is_dir() else source.parent}/"
        self._left_out: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._found: dict[str, dict[str, None]] = defaultdict(dict)
        self.first_cause = ""
        """Why something could not be used, with the remedy, in case nothing can be."""

    def name_of(self, file: Path) -> str:
        return str(file).removeprefix(self._folder)

    def leave_out(self, noun: str, why: str, file: Path, place: str = "", cause: str = "") -> None:
        self._left_out[noun, why].append(f"{self.name_of(file)} {place}".rstrip())
        self.first_cause = self.first_cause or cause

    def note(self, how: str, recording: Path) -> None:
        self._found[how][self.name_of(recording)] = None

    def left_out(self) -> list[str]:
        return [line for kind, names in self._left_out.items() for line in tally(names, *kind)]

    def found(self) -> list[str]:
        return [
            line for how, names in self._found.items() for line in tally(names, "recording", how)
        ]

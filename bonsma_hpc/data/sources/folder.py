"""The files below a folder, and an account of those that a reader did not use."""

import os
from collections import defaultdict, deque
from collections.abc import Collection
from pathlib import Path

from bonsma_hpc.data.layout import refuse_past_limits
from bonsma_hpc.data.names import tally


class Folder:
    """Follows links. Each folder is entered once, and by its own name rather than a link's."""

    def __init__(self, path: Path, follows_links: bool = True) -> None:
        self.path, self._follows_links = path, follows_links
        self.files: list[Path] = []
        """Sorted, and without hidden ones."""
        self._folders: list[Path] = []
        self._skipped: dict[tuple[str, str], list[Path]] = defaultdict(list)
        self._walk()
        self.files.sort()

    def name_of(self, path: Path) -> str:
        return str(path.relative_to(self.path))

    def left_out(self, used: Collection[Path], why: str) -> list[str]:
        """Names all that is not among the `used` files. A folder stands for everything in it."""
        used = set(used)
        in_use = {self.path, *(file.parent for file in used)}
        in_use |= {above for folder in in_use for above in folder.parents}
        unused = {
            ("folder", "with nothing that is used"): [f for f in self._folders if f not in in_use],
            ("file", why): self.files,
        }
        entries = []
        for (noun, reason), paths in (unused | self._skipped).items():
            names = [self.name_of(p) for p in paths if p.parent in in_use and p not in used]
            entries += tally(sorted(names), noun, reason)
        return entries

    def _walk(self) -> None:
        waiting, entered = deque([self.path]), set()
        while waiting:
            folder = waiting.popleft()
            refuse_past_limits(nesting=len(folder.parts) - len(self.path.parts))
            # A link to a folder above would bring in everything that lies beside the source.
            real = folder.resolve()
            if real in entered or real in self.path.resolve().parents:
                self._skipped["link", "to a folder that is already read"].append(folder)
                continue
            entered.add(real)
            try:
                entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
            except PermissionError:
                if folder == self.path:
                    raise
                self._skipped["folder", "without permission to read"].append(folder)
                continue
            self._folders.append(folder)
            for entry in entries:
                path = folder / entry.name
                if entry.name.startswith("."):
                    self._skipped["hidden item", "never read"].append(path)
                elif entry.is_symlink() and not os.access(path, os.F_OK):
                    self._skipped["link", "to nothing that can be reached"].append(path)
                elif entry.is_symlink() and entry.is_dir() and not self._follows_links:
                    self._skipped["link", "which this run has never followed"].append(path)
                elif entry.is_dir():
                    (waiting.append if entry.is_symlink() else waiting.appendleft)(path)
                elif entry.is_file():
                    self.files.append(path)
                else:
                    self._skipped["item", "neither a file nor a folder"].append(path)

"""Names as people type them."""

import difflib
import re
from collections.abc import Collection, Iterable

MOST_LISTED = 30
MOST_LEFT_OUT_LISTED = 5
LONGEST_SHOWN = 100


def folded(name: str) -> str:
    """Equal for two class names that differ only in letter case or spacing."""
    return " ".join(name.casefold().split())


def bare(name: str) -> str:
    """The letters and digits of an array's or a column's name, without the groups above it."""
    return re.sub(r"[\W_]", "", name.rpartition("/")[2].casefold())


def find_name(typed: str, names: Collection[str]) -> str | None:
    if typed in names:
        return typed
    alike = [name for name in names if folded(name) == folded(typed)]
    return alike[0] if len(alike) == 1 else None


def suggestion(typed: str, names: Collection[str]) -> str:
    """A sentence that offers the closest of `names`, or else lists them."""
    by_letters = {bare(name): name for name in names}
    # QAM16 and 16QAM are the same class, but not close as text.
    close = [letters for letters in by_letters if sorted(letters) == sorted(bare(typed))]
    close = close or difflib.get_close_matches(bare(typed), by_letters, n=1)
    return f"Did you mean {by_letters[close[0]]!r}?" if close else f"It has {listed(names)}."


def listed(names: Iterable[str], most: int = MOST_LISTED) -> str:
    every = list(names)
    more = f" and {len(every) - most:,} more" if len(every) > most else ""
    return (", ".join(map(quoted, every[:most])) or "nothing") + more


def quoted(name: str) -> str:
    """In quotes and on one line, and without its middle if it is long."""
    half = LONGEST_SHOWN // 2
    return repr(name if len(name) <= LONGEST_SHOWN else f"{name[:half]}...{name[-half:]}")


def tally(names: Collection[str], noun: str, why: str) -> list[str]:
    """The entry for `left_out`, if there are any names: "2 files, not SigMF: 'a', 'b'"."""
    count = f"{len(names):,} {noun}{'s' * (len(names) > 1)}"
    return [f"{count}, {why}: {listed(names, MOST_LEFT_OUT_LISTED)}"] if names else []

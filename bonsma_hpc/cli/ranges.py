"""Ranges of numbers as people type them."""

import re

from bonsma_hpc.errors import BadInput
from bonsma_hpc.signals.settings import Range, Setting, as_typed

_END = r"([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?) ?(khz|hz|k|%)?"
_BETWEEN = r" ?(?:[-:,; \N{EN DASH}]|to) ?"
_THOUSANDS = re.compile(r"(?<![\d.])[1-9]\d{0,2}(?:[,_]\d{3})+(?!\d)")
_HERTZ = {"": 1.0, "hz": 1.0, "k": 1000.0, "khz": 1000.0}


def parse_range(text: str, setting: Setting[Range]) -> Range:
    """3:8, 3-8, 3..8, 3,8, [3, 8] or 3 to 8; one number is both ends. Limits are not checked."""
    cleaned = " ".join(re.sub(r"\.{2,}", ":", text.lower()).split()).strip("[]() ")
    cleaned = _THOUSANDS.sub(lambda number: re.sub("[,_]", "", number[0]), cleaned)
    if match := re.fullmatch(f"{_END}(?:{_BETWEEN}{_END})?", cleaned):
        low, low_unit, high, high_unit = match.groups(default="")
        # In 40-90 kHz, the unit is that of both ends.
        ends = [(low, low_unit or high_unit), (high or low, high_unit or low_unit)]
        if all(unit in (_HERTZ if setting.unit == "Hz" else ("", "%")) for _, unit in ends):
            return _value(*ends[0]), _value(*ends[1])
    raise BadInput(
        f"{setting.option} {text!r} is not a range. "
        f"Write it like {as_typed(setting.default)}, or give one number."
    )


def _value(number: str, unit: str) -> float:
    return float(number) / 100 if unit == "%" else float(number) * _HERTZ[unit]

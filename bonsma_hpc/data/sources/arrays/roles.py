"""Which array or column holds what, by its name in any spelling."""

import re
from collections.abc import Collection

from bonsma_hpc.data.names import bare, find_name, listed, suggestion
from bonsma_hpc.data.sources.source import LayoutError


def spellings(words: str) -> frozenset[str]:
    return frozenset(word + ending for word in words.split() for ending in ("", "s"))


FRAMES = spellings("x frame iq data signal sample iqdata iqsample iqframe rx rxframe waveform")
LABELS = spellings(
    "y label class mod mode modulation modtype modulationtype target lbl classid classlabel "
    "classname labelid"
) | {"classes"}
SNRS = spellings("z snr snrdb snrsdb snrindb snrvalue")
CLASS_NAMES = spellings("classname labelname modname classlist") | {"classes"}
GROUPS = spellings("group groupid recording recordingid")
SAMPLE_RATES = spellings("samplerate samplingrate samprate samplingfrequency sampleratehz") | {"fs"}
INDICES = spellings("idx index id frame frameid frameindex")

MOST_SETS = 20
"""More arrays of frames than this are not parts such as train and test, but single signals."""


def called(spellings: frozenset[str], names: Collection[str]) -> list[str]:
    return [name for name in names if bare(name) in spellings]


def called_alike(spellings: frozenset[str], names: Collection[str], frames: str) -> list[str]:
    """Those whose names tie them to the frames: y_train to X_train, and test/Y to test/X."""
    place, own = _place_and_name(frames)
    tags = {own, *(cut(word) for word in FRAMES for cut in (own.removeprefix, own.removesuffix))}
    tags = set() if own in FRAMES else tags - {""}
    tags |= {""} if place else set()
    wanted = {(place, name) for tag in tags for s in spellings for name in (tag + s, s + tag)}
    return [name for name in names if _place_and_name(name) in wanted]


def _place_and_name(name: str) -> tuple[str, str]:
    own = re.split(r"[/.]", name)[-1]
    return name.removesuffix(own), bare(own)


def is_modulation(name: str) -> bool:
    families = r".*(psk|qam|fsk|msk|pam|ofdm|ssb|dsb).*|\d*ask\d*|ook|cw|am|pm|[wn]?b?fm"
    return bool(re.fullmatch(families, bare(name)))


def may_be_snrs(name: str) -> bool:
    return bool(re.search(r"snr|sinr|e[bs]n[0o]", bare(name)))


def named_by_user(typed: str, names: Collection[str]) -> str:
    if (name := find_name(typed, names) or find_name(typed.lstrip("/"), names)) is None:
        raise LayoutError(f"nothing in it is called {typed!r}. {suggestion(typed, names)}")
    return name


def only(candidates: list[str], meaning: str, option: str, ours: str = "") -> str | None:
    """`ours` is the name that the data format gives to this array, which settles any doubt."""
    if ours in candidates:
        return ours
    if len(candidates) > 1:
        remedy = f"Say which with {option} NAME" if option else "Keep one"
        raise LayoutError(f"{meaning} could be any of {listed(candidates)}. {remedy}.")
    return candidates[0] if candidates else None

"""Settings from their sources: the preset or the run so far, a TOML file, the command line."""

import difflib
import re
import reprlib
import tomllib
from collections.abc import Iterator, Mapping
from functools import reduce
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError

from bonsma_hpc.errors import BadInput
from bonsma_hpc.settings.schema import DEFAULT_PRESET, PRESETS, Presets, Settings
from bonsma_hpc.settings.text_file import MAX_NESTING, read_text, require_bounded, too_deep

Choices = dict[str, Any]
"""What the user chose, nested as in the TOML file."""

# The parser's time and memory grow with the square of a dotted key's depth.
_DEEP_KEY = re.compile(rf"""(?:\.[ \t]*(?:[\w-]+|"[^"\n]*"|'[^'\n]*')[ \t]*){{{MAX_NESTING}}}""")
_BUDGET_UNITS = {"steps", "epochs"}
_UNQUOTED = ("int_type", "float_type")


def read_choices(path: Path, schema: type[BaseModel] = Settings) -> Choices:
    text = read_text(path, "settings file", " --config takes TOML.")
    if _DEEP_KEY.search(text):
        raise too_deep(path)
    try:
        typed = tomllib.loads(text)
    except RecursionError:
        raise too_deep(path) from None
    except ValueError as error:
        raise BadInput(
            f"{path} is not valid TOML: {error}.{_line_at_fault(text, error)}"
        ) from error
    require_bounded(typed, path)
    return respelled(typed, schema)


def _line_at_fault(text: str, error: ValueError) -> str:
    if not isinstance(error, tomllib.TOMLDecodeError):  # A number of thousands of digits.
        return ""
    place = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1 if place else -1].strip()
    return f' It reads {line[:80]!r}. Write values like 3, true or "fast".'


def _plain(word: str) -> str:
    return re.sub(r"[\s_-]", "", word.lower())


def respelled(typed: Choices, schema: type[BaseModel] = Settings) -> Choices:
    """Keys and words that `schema` knows come back in its spelling, however they were typed."""
    known = {_plain(name): name for name in schema.model_fields}
    section: Choices = {}
    for key, value in typed.items():
        name = known.get(_plain(key), key)
        if name in section:
            raise BadInput(f"{name} is set twice, once as {key}. Keep one.")
        field = schema.model_fields.get(name)
        section[name] = _respelled(value, field.annotation) if field else value
    return section


def _respelled(value: Any, annotation: Any) -> Any:
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType, Annotated):
        return reduce(_respelled, inner, value)
    if origin is Literal and isinstance(value, str):
        return {_plain(str(word)): word for word in inner}.get(_plain(value), value)
    if origin in (tuple, list) and isinstance(value, list):
        return [_respelled(item, inner[0]) for item in value]
    if inner == (str, ...) and isinstance(value, str):
        return [value]
    if isinstance(value, dict) and origin is dict:
        return {name: _respelled(item, inner[1]) for name, item in value.items()}
    if (
        isinstance(value, dict)
        and isinstance(annotation, type)
        and issubclass(annotation, BaseModel)
    ):
        return respelled(value, annotation)
    return value


def overlay(base: Choices, top: Choices) -> Choices:
    """Merge two sources. A budget in `top` replaces the one below it, and its cap on work."""
    overridden = {*_BUDGET_UNITS, "max_work"} if _BUDGET_UNITS & top.keys() else set()
    merged = {name: value for name, value in base.items() if name not in overridden}
    for name, value in top.items():
        below = merged.get(name)
        both_sections = isinstance(below, dict) and isinstance(value, dict)
        merged[name] = overlay(merged[name], value) if both_sections else value
    return merged


def resolve(
    choices: Choices, stored: Settings | None = None, presets: Presets = PRESETS
) -> Settings:
    """Fill in what the user left open: from the run if it exists, else from the preset."""
    preset = choices.get("preset", stored.preset if stored else DEFAULT_PRESET)
    if not isinstance(preset, str) or preset not in PRESETS:
        raise BadInput(f"Unknown preset {preset!r}: choose {' or '.join(PRESETS)}.")
    base = stored.model_dump() if stored else presets[preset]
    if not stored and choices.get("algorithm", "bonsma") != "bonsma":
        base = overlay(base, {"search": {"racing": False}})  # A preset's is for BO-NSMA alone.
    try:
        return Settings.model_validate(overlay(base, choices | {"preset": preset}))
    except ValidationError as error:
        raise BadInput("\n".join(_explain(problem) for problem in error.errors()[:3])) from error


def flatten(settings: Settings) -> dict[str, Any]:
    """Every setting under its dotted name. A network stands as its id, or as its file."""
    tree = settings.model_dump(mode="json")
    tree["network"] = getattr(settings.network, "id", settings.network)
    known = (
        n if isinstance(n, str) else f"networks/{n.id}.json" for n in settings.search.start_from
    )
    tree["search"]["start_from"] = list(known)
    return dict(_leaves(tree))


def _leaves(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _explain(problem: Mapping[str, Any]) -> str:
    name = ".".join(part for part in problem["loc"][:2] if isinstance(part, str))
    if problem["type"] == "extra_forbidden":
        return f"Unknown setting {name}. {_suggest(name)}"
    if problem["type"] == "value_error":
        return f"In [{name}]: {problem['ctx']['error']}."
    if problem["type"] == "model_type":
        return f"{name} must be a section: write [{name}] above its settings."
    is_quoted = isinstance(problem["input"], str) and problem["type"] in _UNQUOTED
    remedy = ", without quotes" if is_quoted else ""
    return f"Setting {name} = {reprlib.repr(problem['input'])}: {problem['msg'].lower()}{remedy}."


def _suggest(name: str) -> str:
    known = list(flatten(resolve({})))
    typed = name.lower().replace("-", "_")
    misplaced = [other for other in known if other.split(".")[-1] == typed.split(".")[-1]]
    close = misplaced or difflib.get_close_matches(typed, [*known, *Settings.model_fields], n=1)
    return f"Did you mean {' or '.join(close)}?" if close else "docs/settings.md lists them all."

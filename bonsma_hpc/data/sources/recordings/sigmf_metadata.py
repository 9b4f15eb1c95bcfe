"""What is read from SigMF's JSON files.

The sigmf library's schema would refuse much whose meaning is certain, such as a number in quotes.
"""

import json
import re
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from bonsma_hpc.data import layout
from bonsma_hpc.data.names import quoted
from bonsma_hpc.data.sources.recordings.stored_files import Stored
from bonsma_hpc.data.sources.source import LayoutError

LARGEST_JSON_BYTES = 256 << 20
MOST_JSON_OBJECTS = 2_000_000
PREDICT_GENERATOR = "bonsma predict"
"""The `core:generator` of annotations that are a model's answers, and so no labels."""

_Index = Annotated[int, Field(ge=0, lt=2**64)]
_Frequency = Annotated[float, Field(ge=-1e15, le=1e15)]
_Rate = Annotated[float, Field(ge=1e-6, le=1e15)]


class _Core(BaseModel):
    model_config = ConfigDict(
        alias_generator=lambda name: f"core:{name}",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _plain(cls, fields: Any) -> Any:
        """null is no value, true is no number, and NUL only pads a text."""
        if not isinstance(fields, dict):
            return fields
        return {
            key: str(value).rstrip("\0") if isinstance(value, bool | str) else value
            for key, value in fields.items()
            if value is not None
        }


class Global(_Core):
    datatype: str
    num_channels: Annotated[int, Field(ge=1, le=4096)] = 1
    offset: _Index = 0
    sample_rate: _Rate | None = None
    dataset: str = ""
    trailing_bytes: _Index = 0
    metadata_only: bool = False
    sha512: str = ""


class Capture(_Core):
    sample_start: _Index = 0
    frequency: _Frequency = 0.0
    header_bytes: _Index = 0
    datetime: Any = None
    rates: dict[str, _Rate] = Field({}, alias="")
    """SigMF has no rate for a capture, so recorders state one in their own namespaces."""

    @model_validator(mode="before")
    @classmethod
    def _gather_rates(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        return fields | {"": {k: v for k, v in fields.items() if v and k.endswith(":sample_rate")}}


class Annotation(_Core):
    sample_start: _Index
    sample_count: _Index | None = None
    label: str = ""
    description: Any = None
    generator: Any = None
    freq_lower_edge: _Frequency | None = None
    freq_upper_edge: _Frequency | None = None


class Metadata(_Core):
    whole: Global = Field(alias="global")
    captures: list[Capture] = Field([], alias="captures", fail_fast=True)
    annotations: list[Annotation] = Field([], alias="annotations", fail_fast=True)


class _Stream(BaseModel):
    name: str

    @model_validator(mode="before")
    @classmethod
    def _named(cls, stream: Any) -> Any:
        """SigMF 1.0 has [name, hash]."""
        name = stream[0] if isinstance(stream, list) and stream else stream
        return {"name": name} if isinstance(name, str) else stream


class _Streams(_Core):
    streams: list[_Stream] = Field(min_length=1, fail_fast=True)


class Collection(BaseModel):
    collection: _Streams


_Model = TypeVar("_Model", bound=BaseModel)


def load(stored: Stored) -> Any:
    if stored.size > LARGEST_JSON_BYTES:
        raise LayoutError(
            f"it has {stored.size:,} bytes of metadata, and the limit is {LARGEST_JSON_BYTES:,}. "
            "Divide the recording."
        )
    with stored.opened() as read:
        text = read(0, stored.size)
    if (objects := text.count(b"{") + text.count(b"[")) > MOST_JSON_OBJECTS:
        raise LayoutError(
            f"it has {objects:,} annotations, captures and other objects, and the limit is "
            f"{MOST_JSON_OBJECTS:,}. Divide the recording."
        )
    try:
        return json.loads(text, object_pairs_hook=_without_repeated_keys)
    except RecursionError:
        layout.refuse_past_limits(nesting=layout.DEEPEST_NESTING + 1)
    except UnicodeError as error:
        raise LayoutError("it is not text in UTF-8. Save it in that encoding.") from error
    except ValueError as error:
        cause = str(error).partition("; use sys.")[0]
        raise LayoutError(
            f"it is not valid JSON: {cause}. Correct it, or copy it again if it is truncated."
        ) from error


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        for key, value in pairs:
            if value is not fields[key] and value != fields[key]:
                raise LayoutError(f"it gives {quoted(key)} two values in one place. Keep one.")
    return fields


def checked(model: type[_Model], content: Any) -> _Model:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        place = " ".join(str(part)[:60] for part in problem["loc"] if part != "") or "its content"
        cause = re.sub(r"dictionary.*", "JSON object", problem["msg"].lower())
        value = problem["input"]
        if not isinstance(value, dict | list):
            cause += f", and is {quoted(value) if isinstance(value, str) else str(value)[:30]}"
        remedy = "Add it." if problem["type"] == "missing" else "Correct it."
        raise LayoutError(f"it is not valid SigMF: {place}: {cause}. {remedy}") from error


def component_type(whole: Global) -> str:
    """NumPy's name for the type of I and of Q."""
    # Imported here, since it is slow to load and every trainer imports this package.
    from sigmf.sigmffile import dtype_info

    datatype = whole.datatype.lower()
    if not re.fullmatch(r"[cr](f(16|32|64)|[iu](8|16|32))(_le|_be)?", datatype):
        raise LayoutError(
            f"its `core:datatype` is {quoted(whole.datatype)}. Give one of cf16, cf32, cf64, ci16, "
            "ci32, cu16 and cu32, followed by _le or _be; or ci8 or cu8. NumPy's complex64 is "
            "cf32_le."
        )
    if datatype.startswith("r"):
        remedy = "Mix them down to complex samples, and save those as cf32_le."
        # Two real channels may as well be stereo sound, or two antennas.
        if whole.num_channels == 2:
            remedy = (
                f"If they are I and Q, the same bytes are complex: set `core:datatype` to "
                f"c{datatype[1:]} and `core:num_channels` to 1."
            )
        raise LayoutError(
            f"it holds real samples ({datatype}) in {whole.num_channels} channel(s). {remedy}"
        )
    return str(dtype_info(datatype)["component_dtype"].str)


def stray_keys(content: Any) -> list[str]:
    """Of checked metadata: keys that SigMF lacks in their place, and that no extension owns."""
    from sigmf import SigMFFile

    stray = []
    for section, model in (("global", Global), ("captures", Capture), ("annotations", Annotation)):
        parts = [content[section]] if section == "global" else content.get(section) or []
        known = {f"core:{name}" for name in model.model_fields} | {"core:sample_rate"}
        unknown = {key for part in parts for key in part} - known
        stray += [
            f"{key} in {section}"
            for key in sorted(unknown - set(SigMFFile.VALID_KEYS[section]))
            if key.rpartition(":")[0].strip().lower() in ("core", "")
        ]
    sections = ("global", "captures", "annotations")
    return stray + [key for key in content if key not in sections and ":" not in key]

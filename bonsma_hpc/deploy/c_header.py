"""A LiteRT model as a header for C or C++, since a microcontroller has no files."""

import re
import textwrap

from bonsma_hpc.deploy.metadata import About
from bonsma_hpc.deploy.micro import MicroNeeds

_BYTES_A_LINE = 16


def c_header(file_stem: str, content: bytes, about: About, micro: MicroNeeds) -> str:
    """Its names start with the file's, so that one program can hold several models."""
    name = re.sub("[^a-z0-9]+", "_", file_stem.lower()).strip("_")
    name = name if name[:1].isalpha() else f"model_{name}".rstrip("_")
    macro, needed = name.upper(), micro.operators
    arena = "/* The arena was not measured: the export had no tflite-micro. */"
    if micro.run:
        arena = f"#define {macro}_ARENA_BYTES {micro.run.arena}"
    additions = "; \\\n".join(f"    (resolver).Add{operator}()" for operator in needed)
    classes = ",\n".join(f"  {_literal(label)}" for label in about.classes)
    rows = (content[at : at + _BYTES_A_LINE] for at in range(0, len(content), _BYTES_A_LINE))
    array = ",\n".join(",".join(f"0x{byte:02x}" for byte in row) for row in rows)
    return f"""\
/* A modulation classifier for TFLite Micro, written by bonsma-hpc.
 * It takes a frame of floats, I and Q in turn, and gives a probability for each class.
 */
#ifndef {macro}_BONSMA_H
#define {macro}_BONSMA_H

#include <stdalign.h>

#define {macro}_FRAME_LENGTH {about.frame_length}
#define {macro}_CLASS_COUNT {len(about.classes)}
#define {macro}_MODEL_BYTES {len(content)}
{arena}

/* For a tflite::MicroMutableOpResolver<{macro}_OPERATOR_COUNT>. */
#define {macro}_OPERATOR_COUNT {len(needed)}
#define {macro}_ADD_OPERATORS(resolver) \\
  do {{ \\
{additions}; \\
  }} while (0)

/* In UTF-8, in the order of the probabilities. */
static const char *const {name}_classes[] = {{
{classes}
}};

alignas(16) static const unsigned char {name}_model[] = {{
{textwrap.indent(array, "  ")}
}};

#endif
"""


def _literal(text: str) -> str:
    """Octal escapes have a fixed length, where a hexadecimal one would swallow a digit after it."""
    escaped = re.sub(rb"[^\w .+-]", lambda at: b"\\%03o" % ord(at[0]), text.encode())
    return f'"{escaped.decode()}"'

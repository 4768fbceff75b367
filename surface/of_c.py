"""What perdure.h declares: macros, constants, types with their members, and functions."""

import re
from collections.abc import Iterator
from pathlib import Path


def promises(header: Path) -> Iterator[str]:
    text = re.sub(r"/\*.*?\*/", " ", header.read_text(), flags=re.S).replace("\\\n", " ")
    for name, parameters in re.findall(r"^#define (\w*[^\W_])\b(\(.*?\))?", text, re.M):
        if not name.startswith("PERDURE_WORD_"):  # These only serve `PERDURE_TYPE`.
            yield f"#define {name}{parameters}"
    text = re.sub(r'^#.*|^extern "C" \{$', "", text, flags=re.M)
    for declaration in _declarations(" ".join(text.split())):
        if members := re.fullmatch(r"enum \{(.*)\}", declaration):
            yield from (member.strip() for member in members[1].split(","))
        # Names that end in an underscore are not public.
        elif not re.match(r"[^({]*_ ?\(", declaration):
            yield declaration


def _declarations(text: str) -> Iterator[str]:
    """Those at the top level. Of a function that is defined here, only its head."""
    depth = start = 0
    for at, letter in enumerate(text):
        if letter == "}" and depth == 0:  # It closes `extern "C"`.
            start = at + 1
            continue
        depth += (letter == "{") - (letter == "}")
        head = text[start:at].partition("{")[0].strip()
        if depth == 0 and letter == "}" and head.endswith(")"):
            yield head.removeprefix("PERDURE_INLINE_ ")
            start = at + 1
        elif depth == 0 and letter == ";":
            yield text[start:at].strip().removesuffix(" PERDURE_CHECK_")
            start = at + 1

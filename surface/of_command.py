"""What `--help` offers: commands, their arguments by position, options, and options' values."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path


def promises(program: Path, *words: str) -> Iterator[str]:
    text = subprocess.check_output([program, *words, "--help"], text=True)
    command = " ".join(["perdure", *words])
    yield command
    if words:  # Every command has the options of the store.
        text = re.sub(r"^Store:\n(.+\n)*", "", text, flags=re.M)
    for position, argument in enumerate(_entries(text, "Arguments"), 1):
        yield f"{command}: argument {position}, {argument.split()[0]}"
    for option in re.finditer(r"^ {2,6}(-\w, )?(--[\w-]+)( \[?<\S+)?(.*)", text, re.M):
        short, name, value, meaning = option.groups("")
        yield f"{command}: {name}{value}"
        if short:
            yield f"{command}: {short[:2]}"
        for choices in re.findall(r"\[possible values: (.*?)\]", meaning):
            yield from (f"{command}: {name} {choice}" for choice in choices.split(", "))
    for entry in _entries(text, "Commands"):
        if (name := entry.split()[0]) != "help":
            yield from promises(program, *words, name)


def _entries(text: str, heading: str) -> list[str]:
    section = text.partition(f"\n{heading}:\n")[2].partition("\n\n")[0]
    return re.findall(r"^  (\S.*)", section, re.M)

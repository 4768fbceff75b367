"""Compares what is public with the records beside this file, which have a line for each promise.

A change that programs would not notice, such as a renamed parameter in Rust, is edited there by
hand. Nothing else may leave a record.
"""

import sys
from pathlib import Path

import of_c
import of_command
import of_python
import of_rust


def main(verb: str, prefix: str, rust_docs: str) -> int:
    surfaces = {
        "c": of_c.promises(Path(prefix, "include/perdure.h")),
        "command": of_command.promises(Path(prefix, "bin/perdure")),
        "python": of_python.promises(),
        "rust": of_rust.promises(Path(rust_docs)),
    }
    complaints = []
    for name, promises in surfaces.items():
        record = Path(__file__).with_name(f"{name}.txt")
        now, recorded = set(promises), set(record.read_text().splitlines())
        complaints += [f"{name}: programs may need {line}" for line in sorted(recorded - now)]
        if verb == "record":
            record.write_text("".join(f"{line}\n" for line in sorted(now | recorded)))
        else:
            advice = "is new: hide it, or run `cargo xtask surface`"
            complaints += [f"{name}: {line} {advice}" for line in sorted(now - recorded)]
    for complaint in complaints:
        print(complaint, file=sys.stderr)
    return bool(complaints)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""Loads a JSON file and looks up one string, as a peer in the protocol of src/peer.rs."""

import argparse
import gc
import json
import sys
import time
from pathlib import Path


def fingerprint(text: str) -> int:
    """The same function as `fingerprint` in src/inputs.rs."""
    value = 0
    for byte in text.encode():
        value = (value * 257 + byte) % 2**64
    return value


def run_round(path: Path, steps: list[str]) -> None:
    start_ns = time.perf_counter_ns()
    with path.open("rb") as file:
        document = json.load(file)
    value = document
    for step in steps:
        value = value[int(step) if isinstance(value, list) else step]
    elapsed_ns = time.perf_counter_ns() - start_ns
    # Freed outside this round's time, and before the next contestant's begins.
    del document
    print(elapsed_ns, fingerprint(value), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("pointer", help="a JSON Pointer to a string, with no escapes")
    parser.add_argument("--once", action="store_true", help="run one round unasked, and exit")
    arguments = parser.parse_args()
    steps = arguments.pointer.split("/")[1:]
    # Parsing makes no cycles, so the collector could only slow it down.
    gc.disable()
    if arguments.once:
        run_round(arguments.file, steps)
        return
    print("ready", flush=True)
    for _request in sys.stdin:
        run_round(arguments.file, steps)


if __name__ == "__main__":
    main()

"""Work on a dictionary of small records, as a peer in the protocol of src/peer.rs.

open: from nothing open to one field of one record.
store: the dictionary, which is in memory, into an empty directory, durably.
lookup: one field each of NUMBER records at random. The keys are new strings in each round.
workers: NUMBER processes each read every field, and it prints how much their PSS has grown in all.
"""

import argparse
import gc
import multiprocessing
import random
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import keepers

CITIES = ["Oslo", "Vilnius", "Lisbon", "Nairobi", "Montevideo", "Wellington", "Osaka"]


def key_of(number: int) -> str:
    return f"user-{number * 2654435761 % 2**32:010}"


def records(count: int) -> Iterator[tuple[str, dict[str, Any]]]:
    for number in range(count):
        fields = {"id": number, "name": f"Name {number}", "age": number % 97}
        yield key_of(number), {**fields, "score": number / 8, "city": CITIES[number % 7]}


def serve(run_round: Callable[[], tuple[int, int]]) -> None:
    print("ready", flush=True)
    for _request in sys.stdin:
        print(*run_round(), flush=True)


def opening(contestant: str, path: Path, count: int) -> None:
    keepers.save_whole(contestant, path, dict(records(count)))

    def run_round() -> tuple[int, int]:
        start_ns = time.perf_counter_ns()
        whole = keepers.open_whole(contestant, path)
        found = whole[key_of(count // 2)]["id"]
        return time.perf_counter_ns() - start_ns, found

    serve(run_round)


def storing(contestant: str, path: Path, count: int) -> None:
    whole = dict(records(count))

    def run_round() -> tuple[int, int]:
        shutil.rmtree(path)
        path.mkdir()
        start_ns = time.perf_counter_ns()
        keepers.save_whole(contestant, path, whole)
        return time.perf_counter_ns() - start_ns, len(keepers.open_whole(contestant, path))

    serve(run_round)


def looking_up(contestant: str, path: Path, count: int, lookups: int) -> None:
    read, chance = keepers.reader(contestant, path, records(count)), random.Random(1)

    def draw() -> list[str]:
        return [key_of(chance.randrange(count)) for _ in range(lookups)]

    def run_round() -> tuple[int, int]:
        keys = draw()
        start_ns = time.perf_counter_ns()
        total = read(keys)
        return time.perf_counter_ns() - start_ns, total

    # So that every page of a mapping has been touched.
    for _ in range(10):
        read(draw())
    serve(run_round)


def pss_bytes(process: int | None) -> int:
    lines = Path(f"/proc/{process}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("Pss:"))


def work(contestant: str, path: Path, parent: Connection) -> None:
    gc.disable()
    parent.send(None)
    parent.recv()
    whole = keepers.open_whole(contestant, path)
    parent.send(sum(len(list(whole[key].values())) for key in whole))
    parent.recv()


def sharing(contestant: str, path: Path, count: int, worker_count: int) -> None:
    keepers.save_whole(contestant, path, dict(records(count)))
    context = multiprocessing.get_context("spawn")
    pipes = [context.Pipe() for _ in range(worker_count)]
    workers = [context.Process(target=work, args=(contestant, path, far)) for _, far in pipes]

    def measure(expected: int | None) -> int:
        if any(near.recv() != expected for near, _ in pipes):
            sys.exit("a worker read the wrong number of fields")
        total = sum(pss_bytes(worker.pid) for worker in workers)
        for near, _ in pipes:
            near.send(None)
        return total

    for worker, (_, far) in zip(workers, pipes, strict=True):
        worker.start()
        far.close()
    interpreters = measure(None)
    print(measure(5 * count) - interpreters)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("work", choices=["open", "store", "lookup", "workers"])
    parser.add_argument("contestant")
    parser.add_argument("count", type=int)
    parser.add_argument("number", type=int)
    given = parser.parse_args()
    # There are no cycles, and it would slow pickle most.
    gc.disable()
    common = given.contestant, given.path, given.count
    if given.work in ("open", "store"):
        (opening if given.work == "open" else storing)(*common)
    else:
        (looking_up if given.work == "lookup" else sharing)(*common, given.number)


if __name__ == "__main__":
    main()

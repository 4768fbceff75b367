"""Pushing and pulling, beside boto3 and Dask's scatter. `cargo xtask bench remote` runs it."""

import base64
import os
import pickle
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import perdure

sys.path.append(str(Path(__file__).parents[1] / "bindings/python/tests"))
s3, distributed = import_module("s3"), import_module("distributed")
PARTS = import_module("boto3.s3.transfer").TransferConfig(max_concurrency=16)
ROUNDS, ENTRIES, WORKERS = 3, 1_000_000, 4
SECONDS: defaultdict[str, list[float]] = defaultdict(list)


def pairs(count: int) -> Iterator[tuple[str, str]]:
    generator = random.Random(1)
    for number in range(count):
        yield f"key{number}", base64.b64encode(generator.randbytes(720)).decode()


def timed(what: str, work: Callable[[], Any]) -> Any:
    os.sync()
    start = time.perf_counter()
    result = work()
    SECONDS[what].append(time.perf_counter() - start)
    print(f"{what}: {SECONDS[what][-1]:.2f} s", flush=True)
    return result


def upload(server: Any, files: list[Path]) -> None:
    for file in files:
        server.client.upload_file(file, s3.BUCKET, f"plain/{file.name}", Config=PARTS)


def download(server: Any, files: list[Path], directory: Path) -> None:
    for file in files:
        path = directory / file.name
        server.client.download_file(s3.BUCKET, f"plain/{file.name}", path, Config=PARTS)
        with open(path) as fetched:
            os.fsync(fetched)


def transfers(server: Any, scratch: Path) -> None:
    store = perdure.open(scratch / "large")
    store.load_map("/data", pairs(ENTRIES))
    files = list((scratch / "large/objects").iterdir())
    print("bytes in the store's files:", sum(file.stat().st_size for file in files))
    for number in range(ROUNDS):
        url, copies = f"s3://{s3.BUCKET}/large{number}", scratch / "copies"
        whole = timed("push", partial(store.push, "/data", url))
        timed("upload", partial(upload, server, files))
        with perdure.open(copies) as copy:
            pulled = timed("pull", partial(copy.pull, url, "/data"))
            assert copy["/data"]["key7"] == store["/data"]["key7"]
        timed("download", partial(download, server, files, copies))
        shutil.rmtree(copies)
    print("push:", whole, "\npull:", pulled)

    sizes = {key.split("/")[-1]: size for key, size in server.keys(url.split("/")[-1]).items()}
    environment = os.environ | {"PERDURE_CACHE": str(scratch / "lookup")}
    command = [sys.executable, "-m", "perdure", "--store", str(scratch / "lazy")]
    for words in (["pull", url, "/data", "--lazy"], ["get", "/data", "/key500000"]):
        subprocess.run(command + words, env=environment, check=True, stdout=subprocess.DEVNULL)
    fetched = [sizes[chunk.name] for chunk in (scratch / "lookup/chunks").iterdir()]
    print(f"lazy pull and lookup: {len(fetched)} chunks, {sum(fetched) / whole.bytes:.2%}")

    store["/data"]["key500000"] = "x" * 960
    again = timed("second push", partial(store.push, "/data", url))
    print(f"push of one change: {again}, {again.bytes / whole.bytes:.2%}")


def ask_each(client: Any, question: Callable[[Any, str], str], data: Any) -> list[str]:
    workers = enumerate(sorted(client.nthreads()))
    asked = [client.submit(question, data, f"key{it * 99_999}", workers=[at]) for it, at in workers]
    return list(client.gather(asked))


def by_reference(client: Any, url: str) -> list[str]:
    return ask_each(client, lambda data, key: data[key], perdure.open(url)["/data"])


def by_scattering(client: Any, pickled: bytes) -> list[str]:
    scattered = client.scatter(pickled, broadcast=True, hash=False)
    return ask_each(client, lambda data, key: pickle.loads(data)[key], scattered)


def prepare_worker(caches: Path) -> None:
    import_module("perdure")
    os.environ["PERDURE_CACHE"] = str(caches / str(os.getpid()))


def cluster(scratch: Path) -> None:
    data, url = dict(pairs(ENTRIES // 2)), f"s3://{s3.BUCKET}/half"
    with perdure.open(scratch / "half") as store:
        store.load_map("/data", data)
        store.push("/data", url)
    pickled = pickle.dumps(data, protocol=5)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
    for _ in range(ROUNDS):
        with distributed.Client(n_workers=WORKERS, threads_per_worker=1, **local) as client:
            client.run(prepare_worker, scratch / "caches")
            ours = timed("references", partial(by_reference, client, url))
            assert ours == timed("scatter", partial(by_scattering, client, pickled))


def main() -> None:
    with tempfile.TemporaryDirectory(dir="target") as directory:
        scratch = Path(directory).resolve()
        (scratch / "s3").mkdir()
        server = s3.Server(scratch / "s3")
        server.start()
        try:
            os.environ.update(s3.variables(server.port), PERDURE_CACHE=str(scratch / "cache"))
            cluster(scratch)
            transfers(server, scratch)
        finally:
            server.kill()
    for ours, theirs in [("push", "upload"), ("pull", "download"), ("references", "scatter")]:
        medians = [statistics.median(SECONDS[it]) for it in (ours, theirs)]
        print(f"{ours} takes {medians[0] / medians[1]:.3f} of the time of {theirs}: {medians}")


if __name__ == "__main__":
    main()

"""Pushing and pulling, through a real server."""

import itertools
import json
import os
import pickle
import random
import subprocess
import sys
import threading
import time
import uuid

import distributed
import numpy
import perdure
import pytest
import s3
from rig import PATIENCE, ROOT, SOAK, built, command, printed, run

sys.path.append(str(ROOT / "examples/python"))
import wordnet_dask

MIB = 1 << 20


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = s3.Server(tmp_path_factory.mktemp("s3"))
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        cache = {"PERDURE_CACHE": str(tmp_path_factory.mktemp("cache"))}
        for name, value in (s3.variables(server.port) | cache).items():
            patch.setenv(name, value)
        yield server
    server.kill()


@pytest.fixture
def url(server):
    return f"s3://{s3.BUCKET}/{uuid.uuid4()}"


@pytest.fixture
def stores(tmp_path):
    made = []

    def make():
        made.append(perdure.open(tmp_path / f"store{len(made)}"))
        return made[-1]

    yield make
    for store in made:
        command(store.path, "check")


def blobs(seed, count=40):
    generator = random.Random(seed)
    return [generator.randbytes(100_000).hex() for _ in range(count)]


def pulled(stores, url, **options):
    store = stores()
    store.pull(url, "/copy", **options)
    return perdure.to_python(store["/copy"])


def begin_push(store, url, proxy):
    words = [sys.executable, "-m", "perdure", "--store", store.path, "push", "/data", url]
    return subprocess.Popen(words, env=proxy.environment, stderr=subprocess.PIPE, text=True)


def ended(process):
    message = process.communicate(timeout=PATIENCE)[1]
    return process.returncode, message


def test_only_what_changed_travels_and_views_follow(stores, url):
    here, there = stores(), stores()
    here["/data"] = {"blobs": blobs(1, 100), "count": [0]}
    whole = here.push("/data", url).bytes
    there.pull(url, "/data")
    view = there["/data"]["count"]
    here["/data"]["count"][0] = 1
    assert here.push("/data", url).bytes < whole / 4
    assert there.pull(url, "/data").bytes < whole / 4
    assert view == [1] and there["/data"] == here["/data"]
    assert there.push("/data", url).version == 2
    assert [(it.number, it.name) for it in perdure.versions(url)] == [(1, "/data"), (2, "/data")]
    assert pulled(stores, url, version=1)["count"] == [0]


def test_structures_that_are_pulled_apart_point_at_each_other(stores, url, memory_path):
    here, there = stores(), perdure.open(memory_path)
    here["/cities"] = {"Oslo": {"people": 1}}
    here["/trip"] = [here["/cities"]["Oslo"]]
    for name in ("/cities", "/trip"):
        here.push(name, url + name)
        there.pull(url + name, name)
    there["/cities"]["Oslo"]["people"] = 2
    assert there["/trip"] == [{"people": 2}]
    with pytest.raises(FileExistsError, match="changes that were not pushed"):
        there.pull(url + "/trip", "/trip")
    there["/mine"] = []
    with pytest.raises(FileExistsError, match="is taken"):
        there.pull(url + "/cities", "/mine")
    there.pull(url + "/trip", "/trip", force=True)
    assert there["/cities"] == {"Oslo": {"people": 1}}
    command(memory_path, "check")


def test_a_lazy_pull_fetches_little_and_keeps_its_cache_small(stores, url, tmp_path):
    here, there, data = stores(), stores(), blobs(2, 100)
    here["/data"] = data
    here.push("/data", url)
    limit = {"PERDURE_CACHE": str(tmp_path / "cache"), "PERDURE_CACHE_BYTES": str(8 * MIB)}
    options = {"env": os.environ | limit}

    def cached():
        return sum(it.stat().st_size for it in (tmp_path / "cache/chunks").iterdir())

    command(there.path, "pull", url, "/data", "--lazy", **options)
    assert json.loads(command(there.path, "get", "/data", "/50", **options)) == data[50]
    assert cached() < 5 * MIB
    for chunk in (tmp_path / "cache/chunks").iterdir():
        chunk.write_bytes(bytes(chunk.stat().st_size))
    assert json.loads(command(there.path, "get", "/data", **options)) == data
    assert 5 * MIB < cached() <= 8 * MIB
    with pytest.raises(PermissionError, match="pulled lazily"):
        there["/data"][0] = 1
    there.gc()
    there.pull(url, "/data")
    there["/data"][0] = 1
    assert there["/data"] == [1, *data[1:]]


def test_gc_spares_what_a_lazy_object_points_to(stores, url):
    here, there = stores(), stores()
    here["/cities"] = {"Oslo": [1]}
    here["/trip"] = [here["/cities"]["Oslo"]]
    for name in ("/cities", "/trip"):
        here.push(name, url + name)
        there.pull(url + name, name, lazy=name == "/trip")
    with pytest.raises(perdure.Error, match="without --lazy"):
        there.gc()
    there.pull(url + "/trip", "/trip")
    del there["/cities"]
    there.gc()
    assert there["/trip"] == [[1]]


def test_a_whole_pull_of_a_later_version_ends_a_lazy_one(stores, tmp_path, server):
    here, there, url = stores(), stores(), f"file://{tmp_path}/a remote"
    here.update({"/all/kept": [1], "/all/dropped": [2]})
    here.push("/all", url)
    there.pull(url, "/all", lazy=True)
    del here["/all/dropped"]
    here.push("/all", url)
    there.pull(url, "/all")
    there.gc()
    assert dict(there) == {"/all/kept": [1]}


def test_neither_side_is_replaced_by_mistake(stores, url):
    here = stores()
    here.update({"/data": [1], "/other": [2]})
    here.push("/data", url)
    with pytest.raises(perdure.ConflictError):
        here.push("/other", url)
    here["/data"].append(3)
    with pytest.raises(PermissionError):
        perdure.open(here.path, readonly=True).push("/data", url)
    here.push("/data", url + "-backup")
    with pytest.raises(FileExistsError, match="not pushed to"):
        here.pull(url, "/data")
    assert (here["/data"], pulled(stores, url)) == ([1, 3], [1])


def test_a_view_of_a_url_pickles_as_a_reference_to_its_version(stores, url, tmp_path):
    here = stores()
    here["/data"] = {"list": [1], "array": numpy.arange(500_000)}
    here.push("/data", url)
    message = pickle.dumps(perdure.open(url)["/data"])
    here["/data"]["list"][0] = 2
    here.push("/data", url)
    code = f"import pickle; it = pickle.loads({message!r}); print(*it['list'], it['array'].sum())"
    elsewhere = os.environ | {"PERDURE_CACHE": str(tmp_path / "cache")}
    assert run(sys.executable, "-c", code, env=elsewhere) == f"1 {sum(range(500_000))}\n"
    assert len(message) < 500 and perdure.open(url)["/data"]["list"] == [2]
    with pytest.raises(PermissionError):
        perdure.open(url)["/other"] = 1
    with pytest.raises(FileNotFoundError, match="nothing has been pushed"):
        perdure.open(url + "-not")


@pytest.mark.parametrize("harm", ["is missing", "does not match its hash"])
def test_a_bad_chunk_is_named_and_never_used(server, stores, url, harm, tmp_path):
    here, there, data = stores(), stores(), blobs(harm)
    here["/data"] = data
    here.push("/data", url)
    keys = server.keys(url.split("/")[-1])
    other, key = sorted(keys, key=keys.get)[-2:]
    server.client.delete_object(Bucket=s3.BUCKET, Key=key)
    if harm != "is missing":
        body = server.client.get_object(Bucket=s3.BUCKET, Key=other)["Body"].read()
        server.client.put_object(Bucket=s3.BUCKET, Key=key, Body=body)
    with pytest.raises(perdure.DamagedError, match=f"{key} {harm}"):
        there.pull(url, "/data")
    assert list(there) == []
    with pytest.raises(perdure.DamagedError, match=f"{key} {harm}"):
        perdure.to_python(perdure.open(url)["/data"])
    here.push("/data", url, force=True)
    assert pulled(stores, url) == data


def test_a_proxy_that_drops_delays_and_refuses_changes_no_result(server, stores, url, tmp_path):
    fates = itertools.cycle(["busy", "lose the request", "lose the answer", "cut the answer"])
    turns, lock = {}, threading.Lock()

    def decide(method, path):
        time.sleep(0.01)
        with lock:
            turn = turns[method, path] = turns.get((method, path), 0) + 1
            if method == "PUT" and "/journal/" in path and turn == 1:
                return "lose the answer"
            return next(fates) if turn % 3 else None

    here, whole, lazy, data = stores(), stores(), stores(), blobs(3, 20)
    here["/data"] = data
    with s3.Proxy(server, decide) as proxy:
        options = {"env": proxy.environment | {"PERDURE_CACHE": str(tmp_path / "cache")}}
        command(here.path, "push", "/data", url, **options)
        command(whole.path, "pull", url, "/data", **options)
        command(lazy.path, "pull", url, "/data", "--lazy", **options)
        assert json.loads(command(lazy.path, "get", "/data", **options)) == data
    assert whole["/data"] == data and len(perdure.versions(url)) == 1 and len(turns) > 10


def test_a_pusher_that_is_killed_at_any_request_leaves_a_whole_version(server, stores, url):
    here, outcomes = stores(), set()
    here["/data"] = old = blobs(0, 8)
    here.push("/data", url)
    for point in itertools.count(1):
        here["/data"] = new = blobs(point, 8)
        count = itertools.count(1)

        def decide(*_, count=count, point=point):
            if next(count) == point:
                pusher.kill()  # noqa: B023

        with s3.Proxy(server, decide) as proxy:
            pusher = begin_push(here, url, proxy)
            status, message = ended(pusher)
        found = pulled(stores, url)
        assert found in (old, new) and status in (0, -9), message
        if status == 0:
            break
        outcomes.add(found == new)
        assert here.push("/data", url).version == point + 1
        assert pulled(stores, url) == new
        old = new
    assert outcomes == {False, True}


def test_an_interrupted_transfer_goes_on_where_it_was(server, stores, url):
    here, there, data = stores(), stores(), blobs(4, 200)
    here["/data"] = data
    once = {"AWS_MAX_ATTEMPTS": "1"}
    for store, words in [(here, ["push", "/data", url]), (there, ["pull", url, "/data"])]:
        count = itertools.count()
        with s3.Proxy(server, lambda *_, it=count: "busy" if next(it) > 32 else None) as proxy:
            assert "503" in command(store.path, *words, status=1, env=proxy.environment | once)
        assert json.loads(command(store.path, *words, "--json"))["requests"] < 30
    assert there["/data"] == data


def test_a_server_that_is_killed_leaves_a_whole_version(server, stores, url):
    here = stores()
    here["/data"] = old = blobs(0, 8)
    here.push("/data", url)
    # Before a chunk, and between the publishing write and its confirmation.
    for turn, last in enumerate([("PUT", "/chunks/"), ("GET", "/journal/")] * SOAK):
        here["/data"] = new = blobs(turn + 1, 8)
        puts = []

        def decide(method, path, last=last, puts=puts):
            puts += [path] * (method == "PUT")
            if puts and method == last[0] and last[1] in path:
                server.kill()

        with s3.Proxy(server, decide) as proxy:
            proxy.environment["AWS_MAX_ATTEMPTS"] = "2"
            status, message = ended(begin_push(here, url, proxy))
        server.kill()
        server.start()
        assert status == 1 and "failed" in message
        assert pulled(stores, url) == (new if last[0] == "GET" else old)
        assert here.push("/data", url).version == turn + 2
        assert pulled(stores, url) == new
        old = new


def test_of_two_racing_pushers_one_wins_and_the_other_is_told(server, stores, url):
    racers, barrier = [stores(), stores()], threading.Barrier(2, timeout=PATIENCE)

    def decide(method, path):
        # Both have looked, and one writes only after the other has been told that it won.
        if method == "PUT" and "/journal/" in path and barrier.wait() == 0:
            while all(it.poll() is None for it in pushers):
                time.sleep(0.01)

    for number, store in enumerate(racers):
        store["/data"] = [number]
    with s3.Proxy(server, decide) as proxy:
        pushers = [begin_push(store, url, proxy) for store in racers]
        ends = [ended(it) for it in pushers]
    statuses = [status for status, _ in ends]
    assert sorted(statuses) == [0, 1] and "nothing was published" in ends[statuses.index(1)][1]
    assert pulled(stores, url) == [statuses.index(0)]
    with pytest.raises(perdure.ConflictError):
        racers[statuses.index(1)].push("/data", url)


def test_pruning_beside_a_push_loses_nothing_of_it(server, stores, url):
    here, freed = stores(), []
    for seed in range(3):
        here["/data"] = blobs(seed, 8)
        here.push("/data", url)
    here["/data"] = new = blobs(3, 8)

    def decide(method, path):
        if method == "PUT" and "/journal/" in path and not freed:
            freed.append(perdure.prune(url, keep=2))

    with s3.Proxy(server, decide) as proxy:
        assert ended(begin_push(here, url, proxy)) == (0, "")
    assert freed[0] > 1.5 * 800_000 and [it.number for it in perdure.versions(url)] == [2, 3, 4]
    assert [pulled(stores, url, version=it) for it in (2, 4)] == [blobs(1, 8), new]
    with pytest.raises(perdure.Error, match="no version 1"):
        pulled(stores, url, version=1)


def test_refusals_are_explained_and_tell_no_secret(server, stores, url, tmp_path):
    here, lazy = stores(), stores()
    here["/data"] = [str(uuid.uuid4())]
    here.push("/data", url)
    lazy.pull(url, "/data", lazy=True)

    def refusal(store, *words, **changes):
        changes |= {"PERDURE_CACHE": str(tmp_path / "cache"), "AWS_MAX_ATTEMPTS": "2"}
        message = command(store.path, *words, status=1, env=os.environ | changes)
        assert s3.SECRET not in message
        return message

    push = ("push", "/data", url)
    assert "403" in refusal(here, *push, AWS_SECRET_ACCESS_KEY=s3.SECRET + "!")
    # Were the guard broken, the client would ask this server for credentials, and no other.
    own = {"AWS_METADATA_ENDPOINT": os.environ["AWS_ENDPOINT_URL"], "AWS_ACCESS_KEY_ID": ""}
    assert "no credentials" in refusal(here, *push, **own)
    assert "no password" in refusal(here, "push", "/data", f"s3://me:{s3.SECRET}@shared/a")
    assert "top directory" in refusal(here, "push", "/", url)
    with s3.Proxy(server, lambda *_: "lose the request") as proxy:
        dead = proxy.environment["AWS_ENDPOINT_URL"]
        assert f"a request for {url}" in refusal(lazy, "get", "/data", AWS_ENDPOINT_URL=dead)
    files = [it for it in tmp_path.rglob("*") if it.is_file()]
    assert files and not any(s3.SECRET.encode() in it.read_bytes() for it in files)


def test_wordnet_gives_the_same_paths_lazily_and_on_a_cluster(stores, url, tmp_path, monkeypatch):
    here, lazy, results = stores(), stores(), stores()
    run(built("wordnet"), "--store", here.path, "build")
    here.push("/wordnet", f"{url}/wordnet")
    questions = ["dog:cat", "coffee:wine", "king:queen", "red:blue", "oak:tree", "run:walk"]
    expected = {it: wordnet_dask.search(here, *it.split(":")) for it in questions}
    lazy.pull(f"{url}/wordnet", "/wordnet", lazy=True)
    assert {it: wordnet_dask.search(lazy, *it.split(":")) for it in questions} == expected
    assert all(expected.values()) and len(expected["dog:cat"]) > 2

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, scheduler_port=0, **local) as cluster:
        caches = [tmp_path / f"cache{number}" for number in range(3)]
        words = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        words += ["--host=127.0.0.1", "--nthreads=1", "--no-nanny", "--no-dashboard"]
        words += ["--dashboard-address=127.0.0.1:0", f"--local-directory={tmp_path}"]
        workers = [subprocess.Popen(words, env=os.environ | {"PERDURE_CACHE": it}) for it in caches]
        try:
            cluster.wait_for_workers(3, timeout=PATIENCE)
            words = [wordnet_dask.__file__, cluster.scheduler_address, url, results.path]
            client = subprocess.Popen([sys.executable, *words, *questions], stderr=subprocess.PIPE)
            workers.append(client)
            while not (caches[0] / "chunks").exists() and client.poll() is None:
                time.sleep(0.001)
            assert client.poll() is None, ended(client)
            workers[0].kill()
            status, message = ended(client)
            assert status == 0, message
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert printed(results.path, "/paths") == expected
    assert all((it / "chunks").exists() for it in caches)

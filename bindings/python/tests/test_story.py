"""One document through every part of the product, as it is installed."""

import json
import os
from pathlib import Path

import perdure
from rig import run, serving

CSV = "name;population\r\nOslo;717710\r\nTromsø;78745\r\nVilnius;607404\r\n"

READER = r"""
#include <inttypes.h>
#include <perdure.h>
#include <stdio.h>

static int show(perdure_tx *tx, void *out) {
    perdure_doc value;
    int64_t population;
    int status = perdure_doc_open(tx, "/atlas/cities", "/Oslo/twin/population", &value);
    if (status || (status = perdure_doc_int(tx, &value, &population))) return status;
    return fprintf(out, "%" PRId64 "\n", population) < 0;
}

static int spoil(perdure_tx *tx, void *json) {
    return perdure_doc_set(tx, "/atlas/cities", "/Oslo/population", json, PERDURE_TERMINATED);
}

int main(int argc, char **argv) {
    perdure_options *options = perdure_options_new();
    if (argc != 2 || perdure_options_set_context(options, "readers")) return 2;
    perdure_store *store = perdure_store_open(argv[1], options);
    if (!store || perdure_run(store, PERDURE_READ, show, stdout))
        return fputs(perdure_message(), stderr), 1;
    puts(perdure_run(store, PERDURE_WRITE, spoil, "0") == PERDURE_DENIED ? "denied" : "allowed");
    perdure_store_close(store);
    return 0;
}
"""


def test_from_a_spreadsheet_to_our_kernel_and_back(tmp_path):
    prefix = Path(os.environ["PERDURE_PREFIX"])
    home, away, remote = tmp_path / "home", tmp_path / "away", (tmp_path / "remote").as_uri()
    environment = {**os.environ, "PERDURE_CACHE": str(tmp_path / "cache")}
    environment.pop("PERDURE_KERNEL", None)

    def command(store, *words):
        return run(prefix / "bin/perdure", "--store", store, *words, cwd=tmp_path, env=environment)

    (tmp_path / "cities.csv").write_bytes(CSV.encode("utf-8-sig"))
    command(home, "import", "cities.csv", "/atlas/cities", "--key", "name", "--infer")

    with perdure.open(home) as store, store.transaction():
        cities = store["/atlas/cities"]
        cities["Vilnius"]["population"] += 1
        cities["Oslo"]["twin"] = cities["Vilnius"]

    query = 'SELECT name, population FROM "/atlas/cities" WHERE population < 700000 ORDER BY 2'
    assert command(home, "sql", query).split() == [
        "name,population",
        "Tromsø,78745",
        "Vilnius,607405",
    ]

    (tmp_path / "reader.c").write_text(READER)
    found = {**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = run("pkg-config", "--cflags", "--libs", "perdure", env=found).split()
    run("cc", "reader.c", "-o", "reader", *flags, f"-Wl,-rpath,{prefix}/lib", cwd=tmp_path)
    command(home, "ctx", "create", "readers")
    command(home, "ctx", "grant", "readers", "/atlas", "r")
    with serving(home) as daemon:
        assert run(tmp_path / "reader", daemon.socket) == "607405\ndenied\n"

    command(home, "push", "/atlas", remote)
    command(away, "pull", remote, "/atlas")

    # Through the pointer that Python stored, in another store and on another kernel.
    command(away, "boot", "--", "set", "/atlas/cities", "/Oslo/twin/population", "608000")

    vilnius = {"name": "Vilnius", "population": 608_000}
    assert json.loads(command(away, "get", "/atlas/cities")) == {
        "Oslo": {"name": "Oslo", "population": 717_710, "twin": vilnius},
        "Tromsø": {"name": "Tromsø", "population": 78_745},
        "Vilnius": vilnius,
    }
    assert command(home, "get", "/atlas/cities", "/Vilnius/population") == "607405\n"
    command(away, "push", "/atlas", remote)
    command(home, "pull", remote, "/atlas")
    with perdure.open(home, readonly=True) as store:
        assert store["/atlas/cities"]["Vilnius"] == vilnius
    for store in home, away:
        assert command(store, "check").startswith("ok")

"""The package as a user gets it, in a new environment outside the checkout."""

import json
import os
import sys

from rig import run

EXAMPLE = """
import perdure

store = perdure.open("data.store")
store["/cities"] = {"Oslo": {"population": 717_710, "twins": []}, "Vilnius": {}}
cities = store["/cities"]
with store.transaction():
    cities["Oslo"]["population"] += 1
    cities["Oslo"]["twins"].append(cities["Vilnius"])
with store.snapshot() as past:
    total = sum(c.get("population", 0) for c in past["/cities"].values())
plain = perdure.to_python(cities["Oslo"])
cities["Vilnius"]["river"] = "Neris"
print(total, plain)
"""

TYPED = """
import perdure

cities: perdure.Map[str, perdure.List[int]] = perdure.open("data.store")["/cities"]
wrong: str = cities["Oslo"][0]
"""


def test_the_example_and_the_command_work(tmp_path):
    environment = tmp_path / "environment"
    python, perdure = environment / "bin/python", environment / "bin/perdure"
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    run(sys.executable, "-m", "pip", "--python", python, "install", os.environ["PERDURE_WHEEL"])

    printed = run(python, "-I", "-c", EXAMPLE, cwd=tmp_path)
    assert printed == "717711 {'population': 717711, 'twins': [{}]}\n"
    twins = run(perdure, "--store", "data.store", "get", "/cities", "/Oslo/twins", cwd=tmp_path)
    assert json.loads(twins) == [{"river": "Neris"}]
    assert "Usage" in run(perdure, "nonsense", status=2)
    assert "kill" in run(perdure, "--store", tmp_path / "demo", "demo").lower()

    checker = [sys.executable, "-m", "mypy", "--strict", "--python-executable", python]
    complaints = run("sh", "-c", '"$@" >&2', "sh", *checker, "-c", TYPED, status=1, cwd=tmp_path)
    assert complaints.count("error:") == 1 and 'has type "int"' in complaints

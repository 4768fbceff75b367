import os
import shutil
import tempfile
from pathlib import Path

import perdure
import pytest
from rig import command, serving


@pytest.fixture
def memory_path():
    directory = Path(tempfile.mkdtemp(prefix="perdure-test-", dir="/dev/shm"))
    yield directory / "store"
    shutil.rmtree(directory)


@pytest.fixture(params=["disk", "memory"])
def path(request, tmp_path, memory_path):
    return tmp_path / "store" if request.param == "disk" else memory_path


@pytest.fixture
def store(path):
    """Whatever a test has done with it, it must check clean afterwards."""
    with perdure.open(path, timeout=20) as opened:
        yield opened
    if os.path.exists(path):
        command(path, "check")


@pytest.fixture
def daemon(path):
    with serving(path) as served:
        yield served
    command(path, "check")


@pytest.fixture
def owner(daemon):
    with perdure.open(daemon.socket, timeout=20) as opened:
        yield opened


@pytest.fixture
def guest(daemon, owner):
    """In a context that may read /public and write /shared, and has no right to /private."""
    owner["/public/cities"] = {"Oslo": {"twins": ["Vilnius"]}}
    owner["/shared/notes"] = {}
    owner["/private/pay"] = {"Ada": [100]}
    owner.contexts.create("guests")
    owner.contexts.grant("guests", "/public", "r")
    owner.contexts.grant("guests", "/shared", "rw")
    with perdure.open(daemon.socket, context="guests", timeout=20) as opened:
        yield opened

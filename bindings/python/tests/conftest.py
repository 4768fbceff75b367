import os
import shutil
import tempfile
from pathlib import Path

import perdure
import pytest
from rig import command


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

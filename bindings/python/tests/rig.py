"""Running the command, and other Python processes."""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
import time
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
SOAK = int(os.environ.get("PERDURE_SOAK", "1"))
PATIENCE = 120 * SOAK


def run(*arguments, status=0, **options):
    done = subprocess.run(arguments, capture_output=True, text=True, timeout=PATIENCE, **options)
    assert done.returncode == status, f"{arguments}\n{done.stdout}\n{done.stderr}"
    return done.stdout if status == 0 else done.stderr


def command(path, *arguments, **options):
    return run(sys.executable, "-m", "perdure", "--store", path, *arguments, **options)


def printed(path, *arguments):
    return json.loads(command(path, "get", *arguments))


def _python(path, code):
    start = "import perdure, sys\nstore = perdure.open(sys.argv[1])\n"
    return sys.executable, "-c", start + textwrap.dedent(code), path


def elsewhere(path, code):
    """Runs code in another process, which has the store open as `store`."""
    return run(*_python(path, code))


def start(path, code):
    pipe = subprocess.PIPE
    return subprocess.Popen(_python(path, code), stdin=pipe, stdout=pipe, text=True)


class Daemon:
    """`perdure serve` for the store at `path`, with its socket and its log in `directory`."""

    def __init__(self, path, directory):
        self.path, self.socket, self.log = path, directory / "socket", directory / "log"

    def start(self):
        arguments = "-m", "perdure", "--store", self.path, "serve", "--socket", self.socket
        with self.log.open("w") as log:
            self.process = subprocess.Popen([sys.executable, *arguments], stderr=log)
        deadline = time.monotonic() + PATIENCE
        while "serving" not in self.log.read_text():
            assert self.process.poll() is None and time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.005)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0, self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait(PATIENCE)


@contextmanager
def serving(path):
    # A socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="perdure-") as directory:
        daemon = Daemon(path, Path(directory))
        daemon.start()
        try:
            yield daemon
        finally:
            daemon.stop()


def built(program):
    """One of the workspace's programs, which `cargo xtask test` has built."""
    found = Path(os.environ.get("PERDURE_PROGRAMS", ROOT / "target/debug")) / program
    assert found.exists(), f"{found} is missing: run `cargo xtask test`"
    return found


def bytes_in_use(path):
    return sum(file.stat().st_blocks * 512 for file in Path(path, "objects").iterdir())

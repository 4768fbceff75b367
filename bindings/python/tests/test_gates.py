"""Gates and streams, through a daemon."""

import contextlib
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import perdure
import pytest
from rig import PATIENCE, start


@contextlib.contextmanager
def serving(store, **handlers):
    """In a thread, so that no call returns unless both sides release the GIL."""
    with ThreadPoolExecutor(1) as pool, store.serve("/public/gate", handlers) as service:
        running = pool.submit(service.run)
        yield
    running.result()


@contextlib.contextmanager
def running(daemon, code):
    """Another process, once it has printed a line."""
    with start(daemon.socket, code) as process:
        try:
            assert process.stdout.readline()
            yield process
        finally:
            process.kill()


def test_a_call_carries_bytes_pointers_and_its_caller(owner, guest):
    calls = []

    def pay(call):
        calls.append((call.caller, [call.rights(it) for it in (*call.pointers, "/private/pay")]))
        salary = owner["/private/pay"][call.data.decode()]
        call.pointers[0].follow().append(salary[0])
        return perdure.Reply(b"paid", [salary, owner["/public/cities"]["Oslo"], call.pointers[1]])

    guest["/shared/notes"]["slips"] = []
    slips = guest["/shared/notes"]["slips"]
    with serving(owner, pay=pay, echo=lambda call: call.data), guest.gate("/public/gate") as gate:
        assert gate.entries == ["pay", "echo"]
        assert gate.call("echo", bytearray(60_000)) == (bytes(60_000), [])
        data, (salary, oslo, cities) = gate.call("pay", b"Ada", [slips, "/public/cities"])
        assert (data, slips, oslo.follow()) == (b"paid", [100], {"twins": ["Vilnius"]})
        assert cities.follow() == guest["/public/cities"]
        with pytest.raises(PermissionError):
            salary.follow()
        gate.call("pay", b"Ada", [slips, salary.object])
    caller = perdure.Caller(os.getuid(), os.getpid(), "guests")
    assert calls == [(caller, ["rw", "r", "none"]), (caller, ["rw", "none", "none"])]


def test_a_service_outlasts_errors_and_hands_them_on(owner, guest, caplog):
    def refuse(_):
        raise PermissionError("not for you")

    def crash(_):
        raise RuntimeError("a secret")

    def follow(call):
        call.pointers[0].follow()

    handlers = {"refuse": refuse, "crash": crash, "follow": follow, "big": lambda _: bytes(1 << 17)}
    with serving(owner, **handlers), guest.gate("/public/gate") as gate:
        with pytest.raises(PermissionError, match="not for you"):
            gate.call("refuse")
        with pytest.raises(perdure.Error, match="RuntimeError") as raised:
            gate.call("crash")
        assert "a secret" in caplog.text and "a secret" not in str(raised.value)
        with pytest.raises(LookupError, match="no entry"):
            gate.call("other")
        with pytest.raises(ValueError):
            gate.call("big")
        with pytest.raises(TypeError, match="a pointer is"):
            gate.call("follow", pointers=[5])
        notes = guest["/shared/notes"]
        for offset in 1, 4104, 1 << 60:
            astray = perdure.Pointer(f"id:{notes._reference[1]}", offset, notes._source)
            with pytest.raises(perdure.Error, match="StaleError"):
                gate.call("follow", pointers=[astray])
        assert gate.call("follow", pointers=[notes]) == (b"", [])
    with pytest.raises(ValueError, match="closed"):
        gate.call("refuse")
    with pytest.raises(PermissionError):
        guest.serve("/public/gate", handlers)


def test_a_gate_needs_no_daemon(store):
    with serving(store, ask=lambda call: call.rights("/public/gate").encode()):
        assert store.gate("/public/gate").call("ask").data == b"rw"
    with store.serve("/public/gate", {}) as service:
        assert service.handle(0.01) is False


def test_a_death_disconnects(daemon, owner):
    code = """
        import os
        writer = store.stream_writer("/stream")
        writer.write(b"last words\\n")
        service = store.serve("/gate", {"die": lambda call: os.kill(os.getpid(), 9)})
        print(flush=True)
        service.run()
    """
    owner.create_stream("/stream")
    with running(daemon, code), pytest.raises(perdure.Disconnected):
        owner.gate("/gate").call("die")
    with pytest.raises(ConnectionError):
        owner.gate("/gate")
    with owner.stream_reader("/stream") as reader:
        assert reader.readline() == b"last words\n"
        with pytest.raises(perdure.Disconnected):
            reader.readline()


def test_a_stream_is_a_pair_of_files(owner, guest):
    owner.create_stream("/shared/log", 4096)
    lines = [b"%d\n" % n for n in range(3000)] + [bytes(100_000)]

    def write():
        with guest.stream_writer("/shared/log", timeout=PATIENCE) as writer:
            writer.writelines(lines)

    with ThreadPoolExecutor(1) as pool:
        with owner.stream_reader("/shared/log", timeout=PATIENCE) as reader:
            writing = pool.submit(write)
            assert list(reader) == lines
        writing.result()
    with guest.stream_writer("/shared/log", timeout=0.01) as writer:
        with owner.stream_reader("/shared/log", timeout=0) as reader, pytest.raises(TimeoutError):
            reader.read(1)
        assert writer.write(memoryview(bytes(4096))) == 4096
        with pytest.raises(TimeoutError):
            writer.write(b"!")
        with pytest.raises(FileExistsError, match="has a writer"):
            owner.stream_writer("/shared/log")
    with pytest.raises(ValueError, match="closed"):
        writer.write(b"!")
    owner.create_stream("/public/log")
    with pytest.raises(PermissionError):
        guest.stream_writer("/public/log")


def test_every_wait_answers_ctrl_c(daemon, owner):
    owner.create_stream("/empty")
    owner.create_stream("/full", 4096)
    stuck = """
        import time
        service = store.serve("/stuck", {"wait": lambda call: time.sleep(1000)})
        print(flush=True)
        service.run()
    """
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with (
        running(daemon, stuck),
        owner.gate("/stuck") as gate,
        owner.serve("/idle", {}) as service,
        owner.stream_reader("/empty", timeout=20) as reader,
        owner.stream_writer("/full", timeout=20) as writer,
    ):
        waits = [
            lambda: gate.call("wait"),
            lambda: service.handle(20),
            lambda: reader.read(1),
            lambda: writer.write(bytes(5000)),
        ]
        for wait in waits:
            # The timer's thread needs the GIL.
            main = threading.get_ident()
            threading.Timer(0.1, signal.pthread_kill, (main, signal.SIGINT)).start()
            with pytest.raises(KeyboardInterrupt) as raised:
                wait()
                pytest.fail("the wait ran to its end")
            assert raised.value.__context__ is None
    signal.signal(signal.SIGINT, before)

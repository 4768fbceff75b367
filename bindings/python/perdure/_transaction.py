"""Transactions, for threads and for asyncio tasks."""

import contextlib
import os
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, TypeVar

from perdure._errors import MisuseError, WaitError
from perdure._native import Open, Source, forget_transactions

if TYPE_CHECKING:
    import asyncio

_Result = TypeVar("_Result")


class _Turn:
    def __init__(self, lock: "asyncio.Lock") -> None:
        self.lock = lock
        self.task: object = None

    def release(self) -> None:
        self.task = None
        self.lock.release()


# By event loop and store. One that no task has or waits for is dropped.
_TURNS: weakref.WeakValueDictionary[tuple[int, int], _Turn] = weakref.WeakValueDictionary()

os.register_at_fork(after_in_child=forget_transactions)


class Transaction:
    """What `Store.transaction` gives, for `with` or `async with`."""

    __slots__ = ("_is_deferred", "_is_read_only", "_open", "_source", "_turn")

    def __init__(self, source: Source, is_read_only: bool, is_deferred: bool | None, /) -> None:
        self._source, self._is_read_only, self._is_deferred = source, is_read_only, is_deferred
        self._open: Open | None = None
        self._turn: _Turn | None = None

    def __enter__(self) -> None:
        self._check_unused()
        self._open = self._source.begin(self._is_read_only, self._is_deferred)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        block, self._open = self._open, None
        if block is not None:
            try:
                if kind is None:
                    block.commit()
            finally:
                block.abort()

    async def __aenter__(self) -> None:
        self._check_unused()
        turn = await _take_turn(self._source)
        try:
            self.__enter__()
        except BaseException:
            if turn is not None:
                turn.release()
            raise
        self._turn = turn

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        turn, self._turn = self._turn, None
        try:
            self.__exit__(kind)
        finally:
            if turn is not None:
                turn.release()

    def _check_unused(self) -> None:
        if self._open is not None:
            raise MisuseError("this transaction is open already: call store.transaction() again")


async def _take_turn(source: Source) -> _Turn | None:
    """A task that waited for another's locks in the store would stop the loop, and that task.

    Gives `None` if it is this task's turn already.
    """
    import asyncio

    place, task = (id(asyncio.get_running_loop()), source.identity), asyncio.current_task()
    turn = _TURNS.setdefault(place, _Turn(asyncio.Lock()))
    if turn.task is task:
        return None
    seconds = source.settings[1]
    try:
        async with asyncio.timeout(seconds):
            await turn.lock.acquire()
    except TimeoutError:
        raise WaitError(
            f"waited {seconds:g} s for another task's transaction to end. A task that is started "
            "inside a transaction is no part of it, so must not be awaited there"
        ) from None
    turn.task = task
    return turn


def atomically(source: Source, body: Callable[[], _Result]) -> _Result:
    """Runs `body` in a transaction, again whenever that loses a deadlock."""
    block = source.begin(False, None)
    try:
        while True:
            try:
                result = body()
                block.commit()
                return result
            except Exception:
                if not block.restart():
                    raise
    finally:
        block.abort()


def reading(source: Source) -> AbstractContextManager[Any]:
    """Makes the reads in a block see one state."""
    return contextlib.nullcontext() if source.snapshot_serial else Transaction(source, True, None)

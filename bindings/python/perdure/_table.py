"""Reading the tables that SQL makes, and loading the extension into a `sqlite3` connection."""

import itertools
import operator
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, overload

from perdure import _native
from perdure._errors import DamagedError, Error
from perdure._transaction import reading
from perdure._typed import Foreign

if TYPE_CHECKING:
    import sqlite3

Row = dict[str, Any]
_LAST_ROWID = 2**63 - 1


def attach(source: _native.Source, connection: "sqlite3.Connection") -> None:
    source.check_open()
    if not hasattr(connection, "enable_load_extension"):
        raise Error(
            "this is no sqlite3 connection that loads extensions: some builds of Python have none, "
            "and those of Debian and conda-forge do"
        )
    connection.enable_load_extension(True)
    try:
        # The package's native module is the extension too.
        connection.load_extension(_native.__file__)
    finally:
        connection.enable_load_extension(False)
    is_deferred, timeout, *_, context = source.settings
    connection.execute(
        "SELECT perdure_open(?, 'readonly', ?, 'deferred', ?, 'timeout', ?, 'context', ?)",
        (source.path, source.read_only, is_deferred, timeout, context),
    ).fetchall()


class Table(Foreign, Sequence[Row]):
    """A table of SQL's, read-only: its rows by rowid, each copied into a `dict`.

    Getting a row by its position takes time in proportion to the nearer end's distance.
    """

    __slots__ = ("_columns", "_table")

    def __init__(self, source: _native.Source, table: _native.Table, /) -> None:
        self._source, self._table, self._columns = source, table, tuple(table.columns())

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns, in order."""
        return self._columns

    def find(self, *key: object) -> Row | None:
        """The row with this primary key, or in a table that has none with this rowid."""
        found = self._table.find(list(key))
        return None if found is None else self._row(found[1])

    def _row(self, values: list[Any]) -> Row:
        return dict(zip(self._columns, values, strict=True))

    def __len__(self) -> int:
        return self._table.length()

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...
    def __getitem__(self, index: int | slice) -> Row | list[Row]:
        with reading(self._source):
            if isinstance(index, slice):
                wanted = range(len(self))[index]
                rising = wanted if wanted.step > 0 else wanted[::-1]
                rows = (
                    itertools.islice(self, rising.start, rising.stop, rising.step) if wanted else []
                )
                return list(rows)[:: 1 if wanted.step > 0 else -1]
            index, length = operator.index(index), len(self)
            found = self._table.nth(index % length) if -length <= index < length else None
        if found is None:
            raise IndexError("table index out of range")
        return self._row(found[1])

    def __iter__(self) -> Iterator[Row]:
        return self._rows(-_LAST_ROWID - 1, 1)

    def __reversed__(self) -> Iterator[Row]:
        return self._rows(_LAST_ROWID, -1)

    def _rows(self, rowid: int, step: int) -> Iterator[Row]:
        while -_LAST_ROWID - 1 <= rowid <= _LAST_ROWID and (
            page := self._table.page(rowid, step < 0)
        ):
            if (page[-1][0] - rowid) * step < 0:
                raise DamagedError("the rows of a table are out of order")
            yield from (self._row(values) for _, values in page)
            rowid = page[-1][0] + step

    def _plain(self) -> list[Row]:
        with reading(self._source):
            return list(self)

    def _way_from_root(self) -> tuple[str, list[object]]:
        return self._table.root, []

    def _identity(self) -> object:
        return self._table.root

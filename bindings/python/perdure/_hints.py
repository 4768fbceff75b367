"""Suggesting the key that was meant, under the `KeyError` for one that is missing.

The error is a plain one, with the `args` and text that a `dict` gives it. The hint is a note, which
is worked out only when a traceback asks for the notes.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from perdure._errors import NotFoundError
from perdure._native import Source

# Among more, the search would be slow, and one of them would be near by chance.
_MOST_KEYS = 2000
_MOST_LETTERS = 200
_LEAST_LIKENESS = 0.7


class _Notes(list[str]):
    """It is a list, since `add_note` appends to nothing else."""

    __slots__ = ("_key", "_within")
    _key: str
    # A view or a store, then its keys, and `None` once the hint has been given.
    _within: Any

    def read_keys(self) -> None:
        if not isinstance(self._within, list | None):
            try:
                self._within = _keys_of(self._within, self._key)
            except Exception:
                # Showing one error must not raise another, as for a store that has been closed.
                self._within = None

    def _add_hint(self) -> None:
        self.read_keys()
        keys, self._within = self._within, None
        if keys and (near := _nearest(self._key, keys)) is not None:
            self.insert(0, f"Did you mean {near!r}?")

    def __len__(self) -> int:
        self._add_hint()
        return super().__len__()

    def __iter__(self) -> Iterator[str]:
        self._add_hint()
        return super().__iter__()

    def __getitem__(self, index: Any) -> Any:
        self._add_hint()
        return super().__getitem__(index)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self[:],)


def missing_key(key: object, within: object) -> KeyError:
    """The error for a key that a map or set lacks, or for a name that a `Source` does."""
    error = KeyError(key)
    if isinstance(key, str):
        # A constructor would cost each miss another call.
        notes = error.__notes__ = _Notes()
        notes._key, notes._within = key, within
    return error


def prepare_hint(error: object) -> None:
    """For an exception that is about to close its store, and so will be shown only after that."""
    notes = getattr(error, "__notes__", None)
    if isinstance(notes, _Notes):
        notes.read_keys()


def _keys_of(within: Any, key: str) -> list[object]:
    if not isinstance(within, Source):
        return list(within) if len(within) <= _MOST_KEYS else []
    try:
        names = within.names(key.rpartition("/")[0] or "/", _MOST_KEYS + 1)
    except NotFoundError:
        names = within.names("/", _MOST_KEYS + 1)
    return list(names) if len(names) <= _MOST_KEYS else []


def _nearest(key: str, keys: Iterable[object]) -> str | None:
    import difflib

    if len(key) > _MOST_LETTERS:
        return None
    others = {it.casefold(): it for it in keys if isinstance(it, str) and it != key}
    found = difflib.get_close_matches(key.casefold(), others, 1, _LEAST_LIKENESS)
    return others[found[0]] if found else None

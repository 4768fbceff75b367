"""Security contexts: which users a daemon lets at which objects."""

import builtins
import dataclasses
from typing import Literal

from perdure import _native
from perdure._errors import InvalidError

Rights = Literal["none", "r", "rw"]


@dataclasses.dataclass(frozen=True, slots=True)
class Grant:
    """Rights on one object, which is given as "id:…" and by one of its names if it has any."""

    object: str
    name: str | None
    rights: Rights


@dataclasses.dataclass(frozen=True, slots=True)
class Context:
    """Who may use a context, the rights that it has, and the masks that narrow them."""

    name: str
    users: list[int]
    grants: list[Grant]
    masks: list[Grant]


def _user(user: int) -> int:
    if isinstance(user, int) and not 0 <= user < 1 << 32:
        raise InvalidError(f"no user has the ID {user}")
    return user


class Contexts:
    """What `Store.contexts` gives. Only the store's owner may use it, and outside transactions.

    Rights are "r", "rw" or "none". Those on a directory reach all that is named under it, now or
    later. A grant stays with the object that bears the name now, and assigning to a name makes a
    new object. Once a right has been taken away, no old view or mapping has it.
    """

    def __init__(self, source: _native.Source, /) -> None:
        self._native = _native.Contexts(source)

    def create(self, context: str) -> None:
        """Makes a context with no users and no rights."""
        self._native.create(context)

    def remove(self, context: str) -> None:
        """Removes a context, and so takes its rights from all who are in it."""
        self._native.remove(context)

    def allow(self, context: str, user: int) -> None:
        """Lets the user with this ID use a context."""
        self._native.allow(context, _user(user))

    def deny(self, context: str, user: int) -> None:
        """Puts a user out of a context."""
        self._native.deny(context, _user(user))

    def grant(self, context: str, name: str, rights: Rights) -> None:
        """Sets a context's grant on an object or directory, and lifts any mask on that one."""
        self._native.grant(context, name, rights)

    def revoke(self, context: str, name: str) -> None:
        """Leaves a context with no right on an object, or on a directory and all under it."""
        self._native.revoke(context, name)

    def mask(self, context: str, name: str, rights: Rights) -> None:
        """Lets a context have at most `rights` on an object and all under it. "rw" lifts a mask."""
        self._native.mask(context, name, rights)

    def set_default(self, name: str, rights: Rights) -> None:
        """Sets what every user who can reach the socket may do with an object."""
        self._native.set_default(name, rights)

    def list(self) -> builtins.list[str]:
        """The names of all contexts, in order."""
        return self._native.names()

    def show(self, context: str) -> Context:
        """Who may use a context, and what it has."""
        users, grants, masks = self._native.show(context)
        return Context(context, users, [Grant(*it) for it in grants], [Grant(*it) for it in masks])

    def defaults(self) -> builtins.list[Grant]:
        """The objects that have default rights."""
        return [Grant(*it) for it in self._native.defaults()]

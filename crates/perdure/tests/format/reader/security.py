"""Security contexts."""

from typing import Any

import typed
from kv import tree
from objects import Object, require, seen


def all_names(store: typed.Store, directory: int, prefix: str = "") -> dict[int, str]:
    """From each ID to a name, directories included."""
    found = {directory: prefix or "/"}
    for step, (target, is_directory) in store.entries(directory).items():
        name = f"{prefix}/{step}"
        found |= all_names(store, target, name) if is_directory else {target: name}
    return found


def policy(store: typed.Store) -> Any:
    """Tables are given by name, less the objects that have none."""
    listing = store.find(store.top ^ 1)
    if listing is None:
        return None
    listing.root_of("SecurityContexts")
    seen.add("SecurityContexts")
    names = all_names(store, store.top)

    def table(holder: Object, field: str) -> dict[str, int]:
        rows = {int.from_bytes(key, "little"): holder.data[at] for key, at in tree(holder, field)}
        require(all(rights <= 2 for rights in rows.values()), "unknown rights")
        return {names[target]: rights for target, rights in rows.items() if target in names}

    contexts = {}
    for name, at in tree(listing, "contexts"):
        holder = store.by_id(listing, listing.number(at))[0]
        holder.root_of("SecurityContext")
        require(holder.owner == listing.id, "a context is not tied to the list of them")
        contexts[name.decode()] = {
            "users": list(typed.root(store, holder)["users"]),
            "grants": table(holder, "grants"),
            "masks": table(holder, "masks"),
        }
    return {"contexts": contexts, "defaults": table(listing, "defaults")}

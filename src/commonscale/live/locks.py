"""Keeps a fork from happening in the middle of a change, or of a fit, whose thread the child would lack."""

import os
from threading import RLock
from weakref import WeakKeyDictionary

from commonscale.live.store import RatingStore

_locks: "WeakKeyDictionary[RatingStore, RLock]" = WeakKeyDictionary()
_registry_lock = RLock()
_held: "list[RLock]" = []


def lock_for(store: RatingStore) -> "RLock":
    """Make the lock that guards a store. A fork waits for it, and leaves it free in both processes."""
    with _registry_lock:
        return _locks.setdefault(store, RLock())


def _hold_all() -> None:
    _registry_lock.acquire()
    for store, lock in list(_locks.items()):
        lock.acquire()
        _held.append(lock)
        store.wait_for_refit()


def _release_all() -> None:
    while _held:
        _held.pop().release()
    _registry_lock.release()


if hasattr(os, "register_at_fork"):  # Windows does not fork
    os.register_at_fork(before=_hold_all, after_in_parent=_release_all, after_in_child=_release_all)

"""Renews, in a forked child, what an object cannot share with the parent: locks, threads, connections."""

import os
from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

T = TypeVar("T")

_renewals: WeakKeyDictionary[Any, Callable[[Any], object]] = WeakKeyDictionary()


def renew_after_fork(owner: T, renew: Callable[[T], object]) -> None:
    """Call `renew(owner)` in each child that is forked while `owner` lives. `renew` must not refer to it."""
    _renewals[owner] = renew


def _renew_all() -> None:
    for owner, renew in list(_renewals.items()):
        renew(owner)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_all)

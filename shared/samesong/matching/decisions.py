"""Which decisions still stand. A decision is about two recordings, so it lapses when either is replaced."""

from collections.abc import Collection
from functools import lru_cache

import numpy as np

from samesong.catalog.decisions import Side, StoredDecision, stored_decisions
from samesong.catalog.store import Store
from samesong.features.descriptors import IDENTITY, TONAL
from samesong.features.tonal import Tonal
from samesong.types import Decision

_MIN_SHARE = 0.9  # of the old audio and of the new, for them to be the recording that was decided on


def standing_decisions(store: Store, keys: Collection[int] | None = None) -> list[StoredDecision]:
    return [one for one in stored_decisions(store, keys) if not replaced_tracks(store, one)]


def decisions_about(store: Store, key: int) -> tuple[dict[str, Decision], list[str]]:
    """A track's standing decisions, by the other track's id, and a note on each that has lapsed."""
    standing, lapsed = {}, []
    for one in stored_decisions(store, [key]):
        if note := lapse(store, one):
            lapsed.append(note)
        else:
            standing[(one.second if one.first.key == key else one.first).id] = one.decision
    return standing, lapsed


def lapse(store: Store, one: StoredDecision) -> str | None:
    """Why the decision no longer counts, if it does not."""
    if replaced := replaced_tracks(store, one):
        return f"{described(one)} has lapsed: the audio of {' and '.join(replaced)} has changed"
    return None


def described(one: StoredDecision) -> str:
    return f"the decision `{one.decision}` on {one.first.id} and {one.second.id}"


def replaced_tracks(store: Store, one: StoredDecision) -> list[str]:
    return [side.id for side in (one.first, one.second) if not _unchanged(store, side)]


def _unchanged(store: Store, side: Side) -> bool:
    if side.decided is None or side.content is None:
        return side.decided == side.content
    return side.decided == side.content or _same_recording(store.whole, side.decided, side.content)


@lru_cache(10_000)
def _same_recording(store: Store, old: str, new: str) -> bool:
    """Whether two contents differ only in their tags or their encoding."""
    a, b = (store.descriptor(content, TONAL) for content in (old, new))
    if a and b and np.array_equal(Tonal.from_bytes(a).frames, Tonal.from_bytes(b).frames):
        return True
    from samesong.alignment.identity import same_recording  # few reads have need of numba

    ours, theirs = (store.descriptor(content, IDENTITY) for content in (old, new))
    found = same_recording(ours, theirs) if ours and theirs else None
    return bool(found and not found.remixed and min(found.query_share, found.match_share) >= _MIN_SHARE)

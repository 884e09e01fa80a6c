"""What reviewers are shown: a page of the queue, of a search or of the decisions, and one item of it."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from samesong.catalog import tasks as stored
from samesong.catalog.database import pages
from samesong.catalog.decisions import read_history
from samesong.catalog.evidence import PairEvidence
from samesong.catalog.groups import outdated_keys
from samesong.catalog.names import find_names
from samesong.catalog.store import Store
from samesong.catalog.tasks import Keys, Task
from samesong.dedup.doubts import Recordings
from samesong.dedup.groups import store_groups, survey
from samesong.errors import CatalogError, InputError
from samesong.matching import verdicts
from samesong.matching.links import JudgedLink, judged_links
from samesong.matching.options import NEEDS, QueueView
from samesong.types import Item, Pair, Queue

PAGE = 40  # tasks or reviews
MOST_COPIES = 20
_TRACKS = 15  # whose links make a page of a search
_REASONS = {
    "disputed": "reviewers disagree, and the first decision stands",
    "possible": "it may be a cover, and is in no group",
    "weak": "this doubtful link alone holds a work together",
}


def read_queue(store: Store, view: QueueView) -> Queue:
    store.check(view.selection)
    if outdated_keys(store.whole, store.whole.counters().size, limit=1):
        with suppress(CatalogError):  # such as a read-only catalog
            store_groups(store.whole)
    after = _cursor(view)
    following: object
    tasks, waiting = _tasks(store, view, after if view.is_queue else None)
    narrow = store.within(view.selection.collections)
    if view.is_queue:
        items = _items(store, pairs=[task[:2] for task in tasks])
        following = tasks[-1].place if len(tasks) == PAGE else None
    elif view.show in ("reviewed", "rejected") and not view.search:
        reviews = read_history(store, None, after, PAGE)
        keys = {
            one.track.id: one.key for one in store.by_id({id for one in reviews for id in (one.a, one.b)})
        }
        inside = {one.key for one in narrow.by_key(keys.values())}
        pairs = (sorted((keys[one.a], keys[one.b])) for one in reviews if {one.a, one.b} <= keys.keys())
        items = _items(store, pairs=[(a, b) for a, b in pairs if {a, b} & inside])
        following = reviews[-1].number if len(reviews) == PAGE else None
    else:
        found = find_names(narrow, view.search, after or 0, _TRACKS)
        items, following = _items(store, of=found), (after or 0) + _TRACKS if len(found) == _TRACKS else None
    shown = tuple(one for one in items if _is_shown(one, view))
    return Queue(shown, waiting, json.dumps(following) if following else None)


def _is_shown(item: Item, view: QueueView) -> bool:
    decision = item.pair.decision
    others = {
        "open": item.need or view.search,
        "reviewed": decision,
        "rejected": decision == "reject",
        "all": True,
    }
    return bool(others.get(view.show, item.need == view.show))


def claim_item(store: Store, a: str, b: str, reviewer: str | None) -> Item:
    first, second = sorted(store.record(id).key for id in (a, b))
    if first == second:
        raise InputError("an item has two different tracks")
    if reviewer:
        with suppress(CatalogError):
            stored.claim(store, (first, second), reviewer)
    for item in _items(store, pairs=[(first, second)]):
        return item
    raise InputError("one of the tracks has just been removed")


def _cursor(view: QueueView) -> Any:
    with suppress(ValueError, TypeError, LookupError, OverflowError, RecursionError):
        after = json.loads(view.after or "null")
        if after is None:
            return None
        place = (float(after[0]), int(after[1]), int(after[2])) if view.is_queue else (int(after),)
        if all(0 <= value < 2**62 for value in place):
            return place if view.is_queue else place[0]
    raise InputError("`after` is not from the page before")


def _tasks(store: Store, view: QueueView, after: stored.Place | None) -> tuple[list[Task], int]:
    need, names = next((one for one in NEEDS if one == view.show), None), view.selection.collections
    if not store.scope:
        return stored.read_tasks(store, names, need, after, PAGE)
    _, found = survey(store, [one.key for one in store.select(view.selection)])
    tasks = [one for one in found if need in (None, one.need) and (not names or one.collections & {*names})]
    ranked = sorted((one for one in tasks if not after or one.place < after), key=lambda one: one.place)
    return ranked[::-1][:PAGE], len(tasks)


def _items(store: Store, *, pairs: Sequence[Keys] = (), of: Sequence[int] = ()) -> list[Item]:
    """For these pairs, or for all the pairs of recordings that some tracks are in."""
    found = judged_links(store, of) if of else judged_links(store, pairs=pairs)
    links = {
        (min(link[:2]), max(link[:2])): link
        for link in found
        if link.decision or link.verdict != "none" or not of
    }
    recordings, tasks = survey(store, {*of, *(key for pair in (*pairs, *links) for key in pair)})
    # A link can have ceased to be `possible` as the catalog grew.
    needs = {
        task[:2]: task
        for task in sorted(tasks, key=lambda one: one.priority)
        if task.need != "possible" or (task[:2] in links and links[task[:2]].verdict != "none")
    }
    pairs = _representatives(of, links, needs, recordings) if of else list(dict.fromkeys(pairs))
    copies = {key: recordings.copies(key)[:MOST_COPIES] for pair in pairs for key in pair}
    named = list({*copies, *(key for keys in copies.values() for key in keys)})
    tracks = {one.key: one.track for page in pages(named) for one in store.by_key(page)}
    history = defaultdict(list)
    for page in pages([tracks[a].id for a, _ in pairs if a in tracks]):
        for review in read_history(store, page, None, None):
            history[review.a, review.b].append(review)
    size, holders, items = store.counters().size, stored.holders(store), []
    for pair in (pair for pair in pairs if tracks.keys() >= {*pair}):
        a, b = sorted(pair, key=lambda key: tracks[key].id)
        link, task = (
            links.get(pair, JudgedLink(a, b, PairEvidence(), 0, "none")).seen_from(a),
            needs.get(pair),
        )
        # The evidence's own verdict stands beside the decision, so that one can check the other.
        own = verdicts.judge(link.evidence, size) if link.decision else (link.score, link.verdict)
        ours, theirs = (tuple(tracks[one].id for one in copies[key] if one in tracks) for key in (a, b))
        items.append(
            Item(
                Pair(tracks[a].id, verdicts.as_match(tracks[b], link.evidence, *own), link.decision),
                task and task.need,
                task and (task.reason or _REASONS[task.need]),
                ours,
                theirs,
                tuple(history[tracks[a].id, tracks[b].id]),
                holders.get(pair),
            )
        )
    return items


def _representatives(
    keys: Sequence[int], links: dict[Keys, JudgedLink], needs: Collection[Keys], recordings: Recordings
) -> list[Keys]:
    """In the order of `keys`. Of two recordings' links, one that needs a person or is decided is chosen."""
    order = {key: at for at, key in enumerate(keys)}

    def merit(pair: Keys) -> tuple[bool, bool, bool, float]:
        link = links.get(pair)
        return (
            pair in needs,
            bool(link and link.decision),
            pair == recordings.pair(*pair),
            link.score if link else 0,
        )

    touching = sorted(
        {*links, *(pair for pair in needs if order.keys() & pair)}, key=lambda pair: (merit(pair), pair)
    )
    best = {recordings.pair(*pair): pair for pair in touching}
    return sorted(
        best.values(),
        key=lambda pair: (min(order.get(key, len(order)) for key in pair), -merit(pair)[3], pair),
    )

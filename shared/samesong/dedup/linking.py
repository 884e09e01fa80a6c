"""Finds a track's links, through the query path."""

import logging
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace

from samesong._util.parallel import in_threads
from samesong.catalog.changes import UNFINISHED_IMPORT
from samesong.catalog.checks import (
    Check,
    Unit,
    forget_checks,
    mark_checked,
    reopen_oldest_checks,
    unchecked_keys,
    unchecked_units,
)
from samesong.catalog.database import pages
from samesong.catalog.evidence import PairEvidence
from samesong.catalog.history import Moment, require_passed
from samesong.catalog.links import Link, partners, write_links
from samesong.catalog.selection import Selection
from samesong.catalog.store import Record, Store
from samesong.dedup.groups import store_groups
from samesong.errors import InputError
from samesong.matching.options import QueryOptions
from samesong.matching.queries import record_subject, sets_for
from samesong.matching.search import Search, Searcher
from samesong.matching.verdicts import cover_until
from samesong.matching.verify import verify_pair
from samesong.types import SIGNALS

# Each pair has two chances to meet, so a track's shortlist can be shorter than a query's.
# Between collections it may have only one.
DEDUP_BREADTH = 120
# What one track's check links to, so that a hit on 1,000 compilations is not all-pairs.
RECORDINGS_PER_VERDICT = 30
COPIES_PER_RECORDING = 6

_log = logging.getLogger(__name__)


def plan(store: Store, check: Check, *, again: bool, reopen: bool = False) -> tuple[int, list[Unit]]:
    """The sequence number that a run starting now goes up to, and its units. It may `reopen` old checks."""
    store.check(Selection(check.between.collections))
    if store.counters().importing:
        raise InputError(UNFINISHED_IMPORT)
    if again:
        forget_checks(store, check.between)
    elif reopen and not check.between:
        reopen_oldest_checks(store, check)
    until = store.counters().sequence
    return until, unchecked_units(store, check, until)


def check_all(
    searcher: Searcher, check: Check, *, again: bool, progress: Callable[[int, int], None] | None
) -> int:
    """Check every unit, on all cores, and say how many tracks that was."""
    _, units = plan(searcher.store, check, again=again)
    done, total = 0, sum(unit.unchecked for unit in units)
    for count in in_threads(lambda unit: check_unit(searcher, unit.first, check), units):
        done += count
        if progress:
            progress(done, total)
    return total


def check_unit(searcher: Searcher, first: int, check: Check) -> int:
    """Link the unit's unchecked tracks, and say how many there were. Doing it twice does no harm."""
    store, searcher = searcher.store, searcher if check.between else replace(searcher, breadth=DEDUP_BREADTH)
    seen = store.counters().moment
    records = store.by_key(unchecked_keys(store, check, first), sets_for(SIGNALS))
    found = [link for record in records for link in find_links(searcher, record, check)]
    save_links(store, found, records, check, seen)
    return len(records)


def save_links(
    store: Store,
    found: Sequence[Link],
    checked: Sequence[Record],
    check: Check,
    seen: Moment | None = None,
    removed: Mapping[str, int] | None = None,
) -> None:
    """Store what checks that began at `seen` found. Drop the links of `removed`: sequence numbers by id."""
    require_passed(store.engine, seen := seen or Moment())
    sizes = cover_until([link.evidence for link in found])
    found = [link._replace(cover_until=size) for link, size in zip(found, sizes, strict=True)]
    write_links(store, found, {**(removed or {}), **{record.track.id: record.sequence for record in checked}})
    store_groups(store)
    mark_checked(store, checked, check, seen.sequence)  # last: no track counts as checked without its links


def find_links(searcher: Searcher, record: Record, check: Check) -> list[Link]:
    """The track's links that are not stored yet. Whichever signals find one, it has all the evidence."""
    store, searcher = searcher.store, replace(searcher, vouching=False)  # a link is its pair's own evidence
    options = QueryOptions(check.use, selection=Selection(check.between.partners(record.track.collection)))
    search = searcher.search(record_subject(store, record), options, record.track.id)
    if searcher.listener:
        for warning in search.warnings:
            _log.warning("%s", warning)
        # A transcript changes the record.
        record = next(iter(store.by_key([record.key], sets_for(SIGNALS))), record)
    found = _chosen(search) - {record.key}
    # Earlier links are scored again: only the other side's search may have found them.
    current, earlier = partners(store, record)
    judged: dict[Hashable, PairEvidence] = {}
    links = []
    for page in pages(sorted((found | earlier) - current)):
        for other in store.by_key(page, sets_for(SIGNALS)):
            # A pair is always judged in the same direction, whichever side finds it and whatever their ids.
            first, second = sorted((record, other), key=_compared)
            if (pair := (_compared(first), _compared(second))) not in judged:
                sides = record_subject(store, first), record_subject(store, second)
                judged[pair] = verify_pair(*sides, SIGNALS, search.size).explained()
            links.append(Link(first, second, judged[pair]))
    if sum(link.evidence.relation == "copy" for link in links) > COPIES_PER_RECORDING:
        save_links(
            store, links, [], check
        )  # at once, so that the next copy's search knows them for one recording
        return []
    return links


def _compared(record: Record) -> tuple[bytes | str, ...]:
    """All that a comparison reads of a track."""
    track = record.track
    text = (track.title, track.artist, track.composer, track.lyrics)
    return *(record.sets.get(name, b"") for name in sets_for(SIGNALS)), *(one or "" for one in text)


def _chosen(search: Search) -> set[int]:
    """The keys to link to: a few copies of some recordings of each verdict, and all new copies of its own."""
    chosen = set()
    recordings: dict[str, dict[Hashable, list[int]]] = defaultdict(lambda: defaultdict(list))
    for finding in sorted(search.findings, key=lambda one: one.order):
        key, copies = search.records[finding.track.id].key, search.copies_of(finding)
        if finding.evidence.relation == "copy":
            chosen.update([key, *copies[:COPIES_PER_RECORDING]])
        else:
            recordings[finding.verdict][finding.recording] += [key, *copies[:COPIES_PER_RECORDING]]
    for alike in (list(one.values()) for one in recordings.values()):
        # From best to worst: the best alone could all be copies that are not yet known to be.
        count = min(len(alike), RECORDINGS_PER_VERDICT)
        for at in range(count):
            keys = dict.fromkeys(alike[at * (len(alike) - 1) // max(count - 1, 1)])
            chosen.update(list(keys)[:COPIES_PER_RECORDING])
    return chosen

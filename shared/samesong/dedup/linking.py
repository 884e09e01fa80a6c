"""Finds a track's links, through the query path."""

import logging
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace

from samesong._util.parallel import cores, in_threads, one_blas_thread, shared_map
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
from samesong.catalog.links import Link, current_links, partners, write_links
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
DEDUP_BREADTH = 60
# What one track's check links to, so that a hit on 1,000 compilations is not all-pairs.
RECORDINGS_PER_VERDICT = 30
COPIES_PER_RECORDING = 6

_Compared = tuple[bytes | str, ...]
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
    with one_blas_thread:
        for count in in_threads(
            lambda unit: check_unit(searcher, unit.first, check), units, min(cores(), len(units))
        ):
            done += count
            if progress:
                progress(done, total)
    return total


def check_unit(searcher: Searcher, first: int, check: Check) -> int:
    """Link the unit's unchecked tracks, and say how many there were. Doing it twice does no harm."""
    store, searcher = searcher.store, searcher if check.between else replace(searcher, breadth=DEDUP_BREADTH)
    seen = store.counters().moment
    records = store.by_key(unchecked_keys(store, check, first), sets_for(SIGNALS))
    found: list[Link] = []
    for record in records:
        found += find_links(searcher, record, check, found)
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


def find_links(searcher: Searcher, record: Record, check: Check, unsaved: Sequence[Link] = ()) -> list[Link]:
    """The track's links that are neither stored nor `unsaved`. Whichever signals find one, it has all."""
    store, searcher = searcher.store, replace(searcher, vouching=False)  # a link is its pair's own evidence
    options = QueryOptions(check.use, selection=Selection(check.between.partners(record.track.collection)))
    is_whole = check.use == SIGNALS and not searcher.listener  # a search's evidence is then that of a link
    known = _known(store, record, unsaved) if is_whole else {}
    search = searcher.search(record_subject(store, record), options, record.track.id, known=known)
    if searcher.listener:
        for warning in search.warnings:
            _log.warning("%s", warning)
        # A transcript changes the record.
        record = next(iter(store.by_key([record.key], sets_for(SIGNALS))), record)
    # Earlier links are scored again: only the other side's search may have found them.
    current, earlier = partners(store, record)
    wanted = (_chosen(search) | earlier) - {record.key, *current, *known}
    others = [other for page in pages(sorted(wanted)) for other in store.by_key(page, sets_for(SIGNALS))]
    # A pair is always judged in the same direction, whichever side finds it and whatever their ids.
    pairs = [sorted((record, other), key=_compared) for other in others]
    distinct = {(_compared(first), _compared(second)): (first, second) for first, second in pairs}
    found = {
        (_compared(record), _compared(search.records[one.track.id])): one
        for one in search.findings
        if is_whole and one.audio
    }

    def judge(pair: tuple[_Compared, _Compared]) -> PairEvidence:
        if pair not in found and (other := found.get(pair[::-1])) and (evidence := other.reversed()):
            return evidence
        first, second = (record_subject(store, one) for one in distinct[pair])
        return (found.get(pair) or verify_pair(first, second, SIGNALS, search.size)).explained()

    judged = dict(zip(distinct, shared_map(judge, list(distinct)), strict=True))
    links = [Link(first, second, judged[_compared(first), _compared(second)]) for first, second in pairs]
    if sum(link.evidence.relation == "copy" for link in links) > COPIES_PER_RECORDING:
        save_links(
            store, links, [], check
        )  # at once, so that the next copy's search knows them for one recording
        return []
    return links


def _known(store: Store, record: Record, unsaved: Sequence[Link]) -> dict[int, PairEvidence]:
    """By key, the evidence of the track's up-to-date links, as seen from it."""
    current = partners(store, record)[0]
    stored = current_links(store, [record.key]) if current else {}
    pairs = {pair: one for pair, one in stored.items() if not current.isdisjoint(pair)}
    pairs |= {(one.first.key, one.second.key): one.evidence for one in unsaved if record in one[:2]}
    return dict((b, one) if a == record.key else (a, one.swapped()) for (a, b), one in pairs.items())


def _compared(record: Record) -> _Compared:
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

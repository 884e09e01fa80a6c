"""Finds a track's links, through the query path."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from samesong.catalog.checks import Unit, forget_checks, mark_checked, unchecked_keys, unchecked_units
from samesong.catalog.links import Link, Links
from samesong.catalog.store import Record, Store
from samesong.options import QueryOptions
from samesong.parallel import in_threads
from samesong.ranking.verify import Finding, verify
from samesong.search import Searcher
from samesong.subjects import record_subject, sets_for
from samesong.types import SIGNALS, Signal

# Each pair has two chances to meet, so a track's shortlist can be shorter than a query's.
DEDUP_BREADTH = 120
LINKS_PER_VERDICT = 30  # that one track's check makes, so that a hit on 1,000 compilations is not all-pairs


def plan(store: Store, use: tuple[Signal, ...], *, again: bool) -> tuple[int, list[Unit]]:
    """The sequence number that a run starting now goes up to, and its units."""
    if again:
        forget_checks(store)
    until = store.counters().sequence
    return until, unchecked_units(store, use, until)


def check_all(
    searcher: Searcher, use: tuple[Signal, ...], *, again: bool, progress: Callable[[int, int], None] | None
) -> None:
    """Check every unit, on all cores."""
    _, units = plan(searcher.store, use, again=again)
    done, total = 0, sum(unit.unchecked for unit in units)
    for count in in_threads(lambda unit: check_unit(searcher, unit.first, use), units):
        done += count
        if progress:
            progress(done, total)


def check_unit(searcher: Searcher, first: int, use: tuple[Signal, ...]) -> int:
    """Link the unit's unchecked tracks, and say how many there were. Doing it twice does no harm."""
    store, searcher = searcher.store, replace(searcher, breadth=DEDUP_BREADTH)
    records = store.by_key(unchecked_keys(store, use, first), sets_for(SIGNALS))
    found = [link for record in records for link in find_links(searcher, record, use)]
    save_links(store, found, records, use)
    return len(records)


def save_links(
    store: Store,
    found: Sequence[Link],
    checked: Sequence[Record],
    use: tuple[Signal, ...] = SIGNALS,
    removed: Mapping[str, int] | None = None,
) -> None:
    """Store what the checks found, and drop the links of the tracks `removed`: sequence numbers by id."""
    Links(store).write(found, {**(removed or {}), **{record.track.id: record.sequence for record in checked}})
    mark_checked(store, checked, use)  # last, so that no track counts as checked without its links


def find_links(searcher: Searcher, record: Record, use: tuple[Signal, ...] = SIGNALS) -> list[Link]:
    """The track's links that are not stored yet. `use` finds them, but each holds all the evidence."""
    store, size = searcher.store, searcher.store.counters().tracks
    search = searcher.search(
        record_subject(store, record), QueryOptions(use), leave_out=record.track.id, size=size, survey=True
    )
    found = {search.candidates[finding.position].key for finding in _spread(search.findings)}
    # An update must not lose the links that only the other side's search had found.
    current, former = Links(store).partners(record)
    others = store.by_key(wanted, sets_for(SIGNALS)) if (wanted := (found | former) - current) else []
    links = []
    for other in others:
        # A pair is always judged in the same direction, so that its link is the same whichever side finds it.
        first, second = sorted((record, other), key=lambda one: one.track.id)
        a, b = record_subject(store, first), record_subject(store, second)
        (finding,) = verify(a, [b], use=SIGNALS, size=size, top=1, min_score=0)
        if other.key in found or finding.verdict != "none":
            links.append(Link(first, second, finding.evidence))
    return links


def _spread(findings: list[Finding]) -> list[Finding]:
    """Some of each verdict, from best to worst: the best alone could all be copies of one another."""
    chosen = []
    for verdict in ("duplicate", "cover", "possible"):
        alike = [finding for finding in findings if finding.verdict == verdict]
        count = min(len(alike), LINKS_PER_VERDICT)
        chosen += [alike[at * (len(alike) - 1) // max(count - 1, 1)] for at in range(count)]
    return chosen

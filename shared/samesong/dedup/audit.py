"""Tests the ISRCs and work ids that are registered against the links that were heard."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import networkx as nx
import sqlalchemy as sa

from samesong._util.arguments import letters
from samesong.catalog.checks import Check, unchecked_units
from samesong.catalog.database import pages, reading
from samesong.catalog.evidence import MIN_SHARED_FRACTION
from samesong.catalog.groups import stored_groups
from samesong.catalog.schema import facets, tracks
from samesong.catalog.selection import CODES, Between, Selection
from samesong.catalog.store import Record, Store
from samesong.catalog.tasks import Keys, Task, replace_findings
from samesong.dedup.doubts import PRIORITIES, Recordings, placed
from samesong.dedup.groups import find_groups
from samesong.errors import CatalogError
from samesong.matching import verdicts
from samesong.matching.links import JudgedLink, judged_links
from samesong.matching.options import Grouping
from samesong.matching.queries import record_subject, sets_for
from samesong.matching.verify import verify_pair
from samesong.types import SIGNALS, Discrepancy, Pair, Track

MOST_EVIDENCE = 20  # pairs of one finding
_RIVALS = 8  # recordings of one ISRC that each other is compared with: a placeholder can be on thousands
_MUSICBRAINZ = re.compile("[0-9a-f]{32}")


def audit(store: Store, between: Between) -> tuple[list[Discrepancy], int]:
    """The findings by the links so far, and how many tracks are not checked yet.

    The findings of a whole catalog join its queue.
    """
    sequence = store.counters().sequence
    store.check(Selection(between.collections))
    if not _has_codes(store) and not store.scope:
        return [], 0
    units = unchecked_units(store, Check(between=between), sequence)
    heard = _Audit(store.within(between.collections), between)
    found = (
        heard.isrc_conflicts(),
        heard.isrc_duplicates(),
        heard.work_suggestions(),
        heard.work_conflicts(),
    )
    findings = [one for kind in found for one in sorted(kind, key=lambda one: one.tracks)]
    if not (between or store.scope):
        with suppress(CatalogError):  # such as a read-only catalog
            replace_findings(store, _tasks(store, findings), sequence)
    return findings, sum(unit.unchecked for unit in units)


def _tasks(store: Store, findings: Sequence[Discrepancy]) -> list[Task]:
    pairs = [one.evidence[0] for one in findings]
    ids = list({id for pair in pairs for id in (pair.query, pair.match.id)})
    keys = {one.track.id: one.key for page in pages(ids) for one in store.by_id(page)}
    recordings, tasks = Recordings(stored_groups(store, keys.values())), dict[Keys, Task]()
    for one, pair in zip(findings, pairs, strict=True):
        if pair.query in keys and pair.match.id in keys:
            a, b = sorted((keys[pair.query], keys[pair.match.id]))
            priority = (PRIORITIES["audit"] + (one.kind != "work-suggestion") / 2) * (
                -1 if pair.decision else 1
            )
            task = tasks.setdefault(recordings.pair(a, b), Task(a, b, "audit", priority, ""))
            tasks[recordings.pair(a, b)] = task._replace(
                reason=f"{task.reason}; {one.message}".removeprefix("; ")[:2000]
            )
    return placed(store, list(tasks.values()), recordings)


class _Audit:
    """A track is linked to only a few copies of each recording, so the unit here is the recording."""

    def __init__(self, store: Store, between: Between) -> None:
        self._store, self._between, self._size = store, between, store.counters().size
        links = judged_links(store)
        self._decided = {frozenset(link[:2]): link for link in links if link.decision}
        linked = list({key for link in links for key in link[:2]})
        self._tracks = {one.key: one.track for page in pages(linked) for one in store.by_key(page)}
        self._links = [
            link
            for link in sorted(links, key=lambda link: (-link.score, link[:2]))
            if link.verdict in ("duplicate", "cover")
            and self._tracks.keys() >= set(link[:2])
            and self._counts(link)
        ]
        copies = nx.Graph((*link[:2], {"link": link}) for link in self._links if _is_copy(link))
        copies.add_nodes_from(self._tracks)
        self._copies = copies
        self._recordings = {min(keys): sorted(keys) for keys in nx.connected_components(copies)}
        self._recording = {key: first for first, keys in self._recordings.items() for key in keys}
        # A recording's work ids, each with its tracks.
        self._works: dict[int, dict[str, list[Track]]] = defaultdict(dict)
        for key, track in sorted(self._tracks.items()):
            if track.work_id:
                self._works[self._recording[key]].setdefault(letters(track.work_id), []).append(track)
        # For each recording, by work id, the best link to a recording that has it, and the ids of the others.
        self._heard: dict[int, dict[str, JudgedLink]] = defaultdict(dict)
        self._versions: dict[int, set[str]] = defaultdict(set)
        for link in (
            one.seen_from(key) for one in self._links for key in one[:2] if _is_version(one.seen_from(key))
        ):
            ours, theirs = (self._recording[key] for key in link[:2])
            self._heard[ours] = dict.fromkeys(self._works[theirs], link) | self._heard[ours]
            self._versions[ours].update(self._works[theirs] if ours != theirs else ())

    def isrc_conflicts(self) -> Iterator[Discrepancy]:
        for keys in _shared(self._store, "isrc"):
            records = [one for page in pages(keys) for one in self._store.by_key(page, sets_for(SIGNALS))]
            heard = [
                one for one in sorted(records) if one.content and record_subject(self._store, one).peaks()
            ]
            distinct, evidence = self._distinct(heard)
            if evidence:
                code, ids = heard[0].track.isrc or "", tuple(one.track.id for one in heard)
                note = f"the ISRC {code} is on {distinct} different recordings"
                yield Discrepancy("isrc-conflict", ids, (code,), note, tuple(evidence[:MOST_EVIDENCE]))

    def isrc_duplicates(self) -> Iterator[Discrepancy]:
        for keys in self._recordings.values():
            coded = [self._tracks[key] for key in keys if self._tracks[key].isrc]
            if len(codes := _codes(one.isrc for one in coded)) > 1:
                note = f"one recording has the ISRCs {_listed(codes)}"
                links = (link for *_, link in self._copies.edges(keys, "link"))
                yield Discrepancy(
                    "isrc-duplicate", tuple(one.id for one in coded), codes, note, self._pairs(links)
                )

    def work_suggestions(self) -> Iterator[Discrepancy]:
        for key, track in self._tracks.items():
            own = self._works[self._recording[key]]  # those of its copies say more than any cover's
            for work, link in self._heard[self._recording[key]].items() if not track.work_id else ():
                if work in own or not own:
                    other, *_ = own.get(work) or self._works[self._recording[link.second]][work]
                    note = f"{track.id} has no work id, and is a version of {other.id} ({other.work_id})"
                    codes = _codes([other.work_id])
                    yield Discrepancy(
                        "work-suggestion", (track.id, other.id), codes, note, self._pairs([link])
                    )

    def work_conflicts(self) -> Iterator[Discrepancy]:
        clashes: dict[frozenset[str], list[tuple[Track, Track, JudgedLink, bool]]] = defaultdict(list)
        for key, track in self._tracks.items():
            recording, own = self._recording[key], letters(track.work_id or "")
            for work, link in self._heard[recording].items() if own else ():
                if work != own and bool(_MUSICBRAINZ.fullmatch(work)) == bool(_MUSICBRAINZ.fullmatch(own)):
                    other, *_ = self._works[self._recording[link.second]][work]
                    at_home = len(self._works[recording][own]) > 1 or own in self._versions[recording]
                    clashes[frozenset((own, work))].append((track, other, link, at_home))
        groups = find_groups(self._store, Grouping(between=self._between)) if clashes else ()
        homes = {id: group.id for group in groups if group.kind == "work" for id in group.tracks}
        for found in clashes.values():
            # A medley is at home with its own work, and in no group with the others that it quotes.
            if all(
                at_home
                and link.verdict == "cover"
                and homes.get(one.id, one.id) != homes.get(other.id, other.id)
                for one, other, link, at_home in found
            ):
                continue
            strays = [one for one in found if not one[3] and self._has_kin(one[0])]
            track, other, *_ = min(strays or found, key=lambda one: one[0].id)
            if strays:
                note = f"{track.id} has {track.work_id}, but matches {other.id}, which has {other.work_id}"
                note += ", and no track of its own work"
            else:
                note = f"{track.work_id} and {other.work_id} look like one work"
            ids = dict.fromkeys([track.id, other.id, *sorted(one.id for pair in found for one in pair[:2])])
            evidence = self._pairs(link for _, _, link, _ in found)
            yield Discrepancy(
                "work-conflict", tuple(ids), _codes([track.work_id, other.work_id]), note, evidence
            )

    def _counts(self, link: JudgedLink) -> bool:
        return self._between.joins(*(self._tracks[key].collection for key in link[:2]))

    def _has_kin(self, track: Track) -> bool:
        """Whether another track with audio has its work id."""
        kin = self._store.select(Selection.of(None, {"work_id": track.work_id or ""}))
        return any(one.content and one.track.id != track.id for one in kin)

    def _distinct(self, records: Sequence[Record]) -> tuple[int, list[Pair]]:
        """How many recordings these are, and pairs that differ. No link is no proof, so they are compared."""
        firsts: list[Record] = []
        evidence, seen = [], set[object]()
        for record in records:
            names = {record.content, self._recording.get(record.key, record.key)}
            if seen.isdisjoint(names):
                pairs = [self._compared(first, record) for first in firsts[:_RIVALS]]
                if not any(pair.match.verdict == "duplicate" for pair in pairs):
                    sides = (first.track.collection for first in firsts)
                    counted = (
                        p
                        for p, side in zip(pairs, sides, strict=False)
                        if self._between.joins(side, p.match.collection)
                    )
                    evidence += list(counted)[:1]
                    firsts.append(record)
            seen |= names
        return len(firsts), evidence

    def _compared(self, first: Record, second: Record) -> Pair:
        if link := self._decided.get(frozenset((first.key, second.key))):
            return self._pairs([link.seen_from(first.key)])[0]
        ours, theirs = (record_subject(self._store, one) for one in (first, second))
        return Pair(first.track.id, verify_pair(ours, theirs, SIGNALS, self._size).match())

    def _pairs(self, links: Iterable[JudgedLink]) -> tuple[Pair, ...]:
        distinct = list({frozenset(link[:2]): link for link in links}.values())
        return tuple(
            Pair(self._tracks[a].id, verdicts.as_match(self._tracks[b], evidence, score, verdict), decision)
            for a, b, evidence, score, verdict, decision in distinct[:MOST_EVIDENCE]
        )


def _is_copy(link: JudgedLink) -> bool:
    return link.verdict == "duplicate" and (link.evidence.relation == "copy" or link.decision == "duplicate")


def _is_version(link: JudgedLink) -> bool:
    """A clip is a version of the track that it is from, but a mix is none of what it plays."""
    if link.evidence.relation != "excerpt" or link.decision:
        return True
    return (link.evidence.query_share or 0) >= MIN_SHARED_FRACTION


def _has_codes(store: Store) -> bool:
    with reading(store.engine) as connection:
        return bool(connection.scalar(sa.select(facets.c.key).where(facets.c.name.in_(CODES)).limit(1)))


def _shared(store: Store, name: str) -> list[list[int]]:
    """The keys of the tracks that have each code that is on several."""
    of_name = sa.select(facets.c.hash).filter_by(name=name)
    repeated = of_name.group_by(facets.c.hash).having(sa.func.count() > 1)
    query = of_name.add_columns(facets.c.key).join(tracks, tracks.c.key == facets.c.key)
    found = defaultdict(list)
    with reading(store.engine) as connection:
        for hash, key in connection.execute(query.where(facets.c.hash.in_(repeated), store.visible())):
            found[hash].append(key)
    return [keys for keys in found.values() if len(keys) > 1]


def _codes(codes: Iterable[str | None]) -> tuple[str, ...]:
    """Each once, as it was first written."""
    found: dict[str, str] = {}
    for code in filter(None, codes):
        found.setdefault(letters(code), code)
    return tuple(found.values())


def _listed(codes: Sequence[str]) -> str:
    return ", ".join(codes[:5]) + f" and {len(codes) - 5:,} more" * (len(codes) > 5)

"""The one query path: shortlist over the shards, fetch from the catalog, verify.

The recording is the unit of search. Of a recording's known copies, the best stands for all until it has
matched. Where copies fill the shortlist all the same, the search goes on past them.
"""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from samesong._util.parallel import one_blas_thread, shared_map
from samesong.catalog.changes import UNFINISHED_IMPORT
from samesong.catalog.database import pages
from samesong.catalog.evidence import PairEvidence
from samesong.catalog.groups import known_copies
from samesong.catalog.selection import Selection
from samesong.catalog.store import Record, Store
from samesong.features.descriptors import TONAL
from samesong.index.messages import Shards
from samesong.matching import doubt
from samesong.matching.decisions import decisions_about
from samesong.matching.fusion import POSSIBLE
from samesong.matching.options import QueryOptions
from samesong.matching.queries import record_subject, sets_for
from samesong.matching.shortlist import AUDIO_SHORTLIST, Shortlist, ShortlistQuery
from samesong.matching.subject import Subject
from samesong.matching.verify import Finding, Hints, best, recall, verify
from samesong.types import Decision, QueryResult

_CROWDED = 0.25  # the fraction of a shortlist that copies and matches may take before it is extended
_MAX_ROUNDS = 7  # each of which is twice as long as the one before
_LEADING = (4, 12)  # candidates that are sure of the fine pass, among 1,000 tracks and among a million
_LISTENINGS = 2  # to a stretch of each doubtful pair, and then to the whole
_LISTED_COPIES = 2  # of one recording, that are verified because the text or landmark indexes name them


@dataclass(frozen=True, slots=True)
class Searcher:
    """`breadth` is the length of the shortlist by audio. A `listener` transcribes the doubtful pairs."""

    store: Store
    shards: Shards
    breadth: int = AUDIO_SHORTLIST
    listener: doubt.Listener | None = None
    vouching: bool = True

    def narrowed(self, selection: Selection) -> tuple[Store, Selection]:
        """The store in the selection's collections, and the selection in the store's."""
        store = self.store.within(selection.collections)
        return store, replace(selection, collections=store.scope)

    def search(
        self,
        query: Subject,
        options: QueryOptions,
        leave_out: str | None,
        *,
        decided: bool = False,
        known: Mapping[int, PairEvidence] | None = None,
    ) -> "Search":
        """Find the recordings, and again when more words have been heard. Reviewers count if `decided`.

        The tracks whose evidence is `known`, by key, are not aligned again.
        """
        warnings: list[str] = []
        for listened in range(_LISTENINGS + 1):
            search = Search(self, query, options, leave_out)
            search.known = known or {}
            if decided:
                search.load_decisions()
            search.find_recordings()
            if listened == _LISTENINGS or not (self.listener and search.listen(self.listener)):
                break
            query, warnings = search.query, warnings + search.warnings
        search.warnings = list(dict.fromkeys(warnings + search.warnings))
        return search

    def query(self, query: Subject, options: QueryOptions, leave_out: str | None = None) -> QueryResult:
        """The query's matches. `leave_out` is its own id, where it is a track of the catalog."""
        self.store.check(options.selection)
        with one_blas_thread:
            search = self.search(query, options, leave_out, decided=True)
            search.find_copies(options.top)
            matches = tuple(shared_map(Finding.match, best(search.findings, options.top)))
        return QueryResult(query.track.id, matches, warnings=tuple(search.warnings))

    def survey(self, query: Subject, options: QueryOptions, leave_out: str) -> list[Finding]:
        """Everything that was judged, best first, by the evidence alone: no decision counts."""
        search = self.search(query, options, leave_out)
        search.find_copies(search.size.tracks)
        return best(search.findings, len(search.findings))


class Search:
    """One query under way. `records` holds the verified tracks by id, and `copies` the known ones by key."""

    def __init__(
        self, searcher: Searcher, query: Subject, options: QueryOptions, leave_out: str | None
    ) -> None:
        query.check(options.method)
        self._searcher, self.query, self._options = searcher, query, options
        self._store, self._selection = searcher.narrowed(options.selection)
        self._uses_audio = "audio" in options.use and TONAL in query.sets
        self._sets = sets_for(
            [one for one in options.use if one != "audio" or self._uses_audio], options.method
        )
        self._own = {one.key for one in searcher.store.by_id([leave_out])} if leave_out is not None else set()
        self._seen = set(self._own)
        self._decisions: dict[str, Decision] = {}
        _, _, self.size, importing, _ = self._store.counters()
        self.findings: list[Finding] = []
        self._doubts: list[Finding] = []
        self.records: dict[str, Record] = {}
        self.known: Mapping[int, PairEvidence] = {}
        self.copies: dict[int, list[int]] = {}
        self.warnings = [UNFINISHED_IMPORT] * importing

    def load_decisions(self) -> None:
        for key in self._own:
            self._decisions, lapsed = decisions_about(self._searcher.store, key)
            self.warnings += lapsed

    def find_recordings(self) -> None:
        """Verify the shortlist, with one track or a few for each recording."""
        options, method = self._options, self._options.method
        places = max(method.candidates or self._searcher.breadth, options.top + 1)
        asked = ShortlistQuery(self._searcher.shards, self.query, options.use, self._selection.clauses())
        decided = {record.key for record in self._store.by_id(self._decisions)} if self._decisions else set()
        passed: set[int] = set()
        for round in range(_MAX_ROUNDS):
            found = asked.shortlist(places << round, options.top + 1, passed)
            if found.outdated and not round:
                note = f"the audio of {found.outdated:,} tracks was not searched: run `samesong reindex`"
                self.warnings.append(note)
            listed = found.keys() - self._own
            # A best copy could stand in for one whose fields are selected, and not be so itself.
            if self._uses_audio and not self._selection.where:
                self.copies |= known_copies(self._store, listed)
            chosen = self._representatives(found)
            findings, distinct = self._verify(chosen | decided, found)
            spent = len(listed) - distinct + sum(one.verdict in ("duplicate", "cover") for one in findings)
            passed |= found.keys() | self.copies.keys()
            if not self._uses_audio or spent <= _CROWDED * len(listed) or len(passed) >= self.size.tracks:
                break
        if method.sets and any(
            one.content and not method.can_judge(one.sets) for one in self.records.values()
        ):
            names = ",".join(method.sets)
            self.warnings.append(
                f"the audio of some tracks was not compared: add them with --features {names}"
            )

    def listen(self, listener: doubt.Listener) -> bool:
        """Transcribe more of the doubtful pairs, and say whether there was any more."""
        if not self._uses_audio or "lyrics" not in self._options.use:
            return False
        pairs = [
            (record_subject(self._store, self.records[one.track.id]), one.explained().segments)
            for one in doubt.doubtful(self._doubts)
        ]
        self.query, heard = listener.listen(self.query, pairs, self.warnings.append)
        return heard

    def find_copies(self, top: int) -> None:
        """Verify the other known copies of the recordings found, as far as there is room among the `top`."""
        ranked = best(self.findings, top)
        room = top - len({one.recording for one in ranked if one.verdict in ("duplicate", "cover")})
        recordings = {id(copies): copies for one in ranked if (copies := self.copies_of(one))}
        waiting = [[key for key in copies if key not in self._seen] for copies in recordings.values()]
        turns = sorted(
            (turn, at, key) for at, keys in enumerate(waiting) for turn, key in enumerate(keys[:room])
        )
        if turns:
            self._verify([key for *_, key in turns[:room]], Shortlist(landmarks=[key for *_, key in turns]))

    def copies_of(self, finding: Finding) -> list[int]:
        return self.copies.get(self.records[finding.track.id].key, [])

    def _representatives(self, found: Shortlist) -> set[int]:
        """Each recording's best copy, and a few others whose own text or landmarks were found."""
        chosen = {key for key in found.keys() if key not in self.copies}  # noqa: SIM118
        for copies in {
            id(copies): copies for key in found.keys() - chosen if (copies := self.copies[key])
        }.values():
            others = [key for key in copies if key not in self._own]
            chosen.update(others[:1])
            for named in (*found.text.values(), found.landmarks):
                chosen.update(
                    islice((key for key in named if self.copies.get(key) is copies), _LISTED_COPIES)
                )
        return chosen

    def _verify(self, keys: Iterable[int], found: Shortlist) -> tuple[list[Finding], int]:
        keys = sorted(set(keys) - self._seen)
        self._seen.update(keys)
        records = [record for page in pages(keys) for record in self._store.by_key(page, self._sets)]
        records = (
            [one for one in records if self._selection.holds(one.track)] if self._selection.where else records
        )
        self.records |= {record.track.id: record for record in records}
        recalled = [
            recall(one.track, self.known[one.key], self.size, one.content)
            for one in records
            if one.key in self.known
        ]
        records = [one for one in records if one.key not in self.known]
        marked = {key for one in found.landmarks for key in (one, *self.copies.get(one, [])[:1])}
        leading = self._leading(found)
        hints = Hints(
            {
                name: np.array([scores.get(one.key, 0.0) for one in records])
                for name, scores in found.text.items()
            },
            self._decisions,
            {record.track.id for record in records if record.key in marked},
            {record.track.id for record in records if record.key in leading},
        )
        options = self._options
        least = POSSIBLE if options.min_score is None else options.min_score
        findings, distinct = verify(
            self.query,
            [record_subject(self._store, record) for record in records],
            use=options.use,
            size=options.as_size or self.size,
            top=options.top,
            min_score=min(least, doubt.LEAST_SCORE) if self._searcher.listener else least,
            hints=hints,
            method=options.method,
            vouching=self._searcher.vouching,
        )
        findings += recalled
        findings = (
            [one._replace(recording=self._recording(one)) for one in findings] if self.copies else findings
        )
        self._doubts += findings
        self.findings += [one for one in findings if one.score >= least]
        return findings, distinct + len({one.recording for one in recalled})

    def _leading(self, found: Shortlist) -> set[int]:
        """The larger the catalog, the more chance matches lie before a cover."""
        breadth = self._searcher.breadth / AUDIO_SHORTLIST
        count = round(breadth**0.5 * np.interp(np.log10(self.size.with_audio + 1), (3, 6), _LEADING))
        best = (self.copies.get(key, [key])[0] for key in found.audio if key not in self._own)
        return set(islice(best, count))

    def _recording(self, finding: Finding) -> Hashable:
        copies = self.copies_of(finding)
        return copies[0] if copies and finding.evidence.relation != "copy" else finding.recording

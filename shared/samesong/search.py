"""The one query path: shortlist over the shards, fetch from the catalog, verify."""

from dataclasses import dataclass

import numpy as np

from samesong.candidates.messages import Shards
from samesong.candidates.shortlist import AUDIO_SHORTLIST, shortlist
from samesong.catalog.decisions import decisions_about
from samesong.catalog.store import Record, Store
from samesong.features.descriptors import TONAL
from samesong.features.tonal import Tonal
from samesong.features.transcript import with_all_words
from samesong.options import QueryOptions
from samesong.ranking.fusion import POSSIBLE
from samesong.ranking.verify import Finding, Subject, verify
from samesong.subjects import record_subject, sets_for
from samesong.text.index import TextSignal
from samesong.types import QueryResult


@dataclass(frozen=True, slots=True)
class Search:
    """A query's findings, and every candidate that was verified. `Finding.position` indexes those."""

    query: str
    findings: list[Finding]
    candidates: list[Record]
    warnings: tuple[str, ...]

    def result(self) -> QueryResult:
        matches = tuple(finding.match() for finding in self.findings)
        return QueryResult(self.query, matches, warnings=self.warnings)


@dataclass(frozen=True, slots=True)
class Searcher:
    """`breadth` is the length of the shortlist by audio."""

    store: Store
    shards: Shards
    breadth: int = AUDIO_SHORTLIST

    def search(
        self,
        query: Subject,
        options: QueryOptions,
        *,
        leave_out: str | None = None,
        size: int | None = None,
        survey: bool = False,
    ) -> Search:
        """Find the query's matches. `leave_out` is its own id, where it is a track of the catalog.

        `size` is the catalog's, where the caller knows it already.

        A `survey` goes on past `top` to the end of the shortlist, and gives the evidence's own view: it heeds
        no reviewer, and leaves out keys, tempi and segments.
        """
        baseline = options.baseline
        query.check(baseline)
        frames = (
            Tonal.from_bytes(query.sets[TONAL]).frames
            if "audio" in options.use and TONAL in query.sets
            else None
        )
        signals: list[TextSignal] = [signal for signal in options.use if signal != "audio"]
        text = with_all_words(query.track, query.sets)
        breadth = (baseline and baseline.shortlist) or self.breadth
        found = shortlist(self.shards, frames, text, signals, max(breadth, options.top + 1), options.top + 1)
        sets = sets_for(signals if frames is None else options.use, baseline)
        records = {record.track.id: record for record in self.store.by_key(found.keys(), sets)}
        decisions = decisions_about(self.store, leave_out) if leave_out is not None and not survey else {}
        if unlisted := decisions.keys() - records.keys():
            records |= {record.track.id: record for record in self.store.by_id(unlisted, sets)}
        candidates = [record for id, record in records.items() if id != leave_out]
        findings = verify(
            query,
            [record_subject(self.store, record) for record in candidates],
            use=options.use,
            size=self.store.counters().tracks if size is None else size,
            top=len(candidates) if survey else options.top,
            min_score=POSSIBLE if options.min_score is None else options.min_score,
            relevance={
                signal: np.array([scores.get(record.key, 0.0) for record in candidates])
                for signal, scores in found.text.items()
            },
            decisions=decisions,
            explain=not survey,
            baseline=baseline,
        )
        warnings = []
        if found.outdated:
            warnings.append(
                f"the audio of {found.outdated:,} tracks was not searched: run `samesong reindex`"
            )
        if baseline and any(one.content and not baseline.finds_all(one.sets) for one in candidates):
            names = ",".join(baseline.sets)
            warnings.append(f"the audio of some tracks was not compared: add them with --features {names}")
        return Search(query.track.id, findings, candidates, tuple(warnings))

"""The one query path: shortlist over the shards, fetch from the catalog, verify."""

from dataclasses import dataclass

import numpy as np

from samesong.candidates.messages import Shards
from samesong.candidates.shortlist import shortlist
from samesong.catalog.store import Record, Store
from samesong.features.descriptors import TONAL
from samesong.features.tonal import Tonal
from samesong.options import QueryOptions
from samesong.ranking.fusion import POSSIBLE
from samesong.ranking.verify import Finding, Subject, verify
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
    store: Store
    shards: Shards

    def search(
        self,
        query: Subject,
        options: QueryOptions,
        *,
        leave_out: str | None = None,
        size: int | None = None,
        survey: bool = False,
    ) -> Search:
        """Find the query's matches, but for the id `leave_out`. `size` stands in for the catalog's own.

        A `survey` goes on past `top` to the end of the shortlist, and leaves out keys, tempi and segments.
        """
        heard = "audio" in options.use and TONAL in query.sets
        frames = Tonal.from_bytes(query.sets[TONAL]).frames if heard else None
        signals: list[TextSignal] = [signal for signal in options.use if signal != "audio"]
        found = shortlist(self.shards, frames, query.track, signals, options.top + 1)
        records = self.store.by_key(found.keys(), (TONAL,) if heard else ())
        records = [record for record in records if record.track.id != leave_out]
        findings = verify(
            query,
            [Subject(record.track, record.sets) for record in records],
            use=options.use,
            size=self.store.counters().tracks if size is None else size,
            top=len(records) if survey else options.top,
            min_score=POSSIBLE if options.min_score is None else options.min_score,
            relevance={
                signal: np.array([scores.get(record.key, 0.0) for record in records])
                for signal, scores in found.text.items()
            },
            explain=not survey,
        )
        stale = f"the audio of {found.outdated:,} tracks was not searched: run `samesong reindex`"
        return Search(query.track.id, findings, records, (stale,) if found.outdated else ())

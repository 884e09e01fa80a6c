"""The real set: covers50, the anthems and the game music in one catalog, which is cached.

SAMESONG_DATA=... python -m benchmarks.real_set
"""

import sys
from collections import Counter
from collections.abc import Iterator

import numpy as np
from samesong.candidates.shortlist import shortlist
from samesong.evaluation.metrics import Ranking, average_precision

import samesong
from benchmarks.common import CACHE, labelled, report, run_parts
from benchmarks.material import game_files
from samesong.features.descriptors import TONAL
from samesong.features.tonal import Tonal
from samesong.types import Track

LABELLED = ("covers50", "anthems")


def real_catalog() -> samesong.Catalog:
    """Audio without metadata. Tracks of one game may share a theme: such pairs are neither true nor false."""
    tracks = [Track(track.id, track.path) for name in LABELLED for track in labelled(f"{name}/tracks.csv")[0]]
    tracks += [Track(id, str(path)) for id, path in game_files().items()]
    catalog = samesong.Catalog(CACHE / "real-set")
    known = set(catalog.ids())
    for result in catalog.add([track for track in tracks if track.id not in known]):
        if result.outcome == "failed":
            print(f"Left out: {result.message}", file=sys.stderr)
    return catalog


def shortlist_rankings(catalog: samesong.Catalog, name: str) -> Iterator[Ranking]:
    """The candidate stage alone, for each track of a labelled set that has another version."""
    works = labelled(f"{name}/tracks.csv")[1]
    sizes, shards = Counter(works.values()), catalog.searcher().shards
    records = catalog.store.by_id(works, (TONAL,))
    work_of = {record.key: works[record.track.id] for record in records}
    for record in records:
        if sizes[work := work_of[record.key]] > 1:
            frames = Tonal.from_bytes(record.sets[TONAL]).frames
            keys = shortlist(shards, frames, record.track, [], len(catalog), 1).audio
            hits = [work_of.get(key) == work for key in keys if key != record.key]
            yield Ranking(hits, sizes[work] - 1, len(catalog) - 1)


def shortlist_map() -> None:
    with real_catalog() as catalog:
        for name in LABELLED:
            precisions = [average_precision(ranking) for ranking in shortlist_rankings(catalog, name)]
            report(f"Shortlist MAP, {name} among {len(catalog)} tracks", f"{np.mean(precisions):.3f}")


if __name__ == "__main__":
    run_parts({"shortlist": shortlist_map})

"""covers50 among synthetic background tracks. Run by `make bench-scale`.

SAMESONG_SIZES lists the catalog sizes for `queries`, and SAMESONG_DEDUP_TRACKS bounds the background tracks
that a `dedup` run checks. The catalogs take about 20 KB a track in the cache folder.
"""

import os
import random
from collections import Counter
from itertools import combinations

import numpy as np

import samesong
from benchmarks import background
from benchmarks.catalogs import background_folder, copies, plant
from benchmarks.common import CACHE, COVERS, labelled, rank_labelled, report, run_parts, timed
from samesong.catalog import checks
from samesong.catalog.database import pages, writing
from samesong.catalog.links import links
from samesong.features.descriptors import TONAL
from samesong.matching.queries import stored_subject
from samesong.matching.verify import Subject, verify
from samesong.research.evaluation.metrics import Ranking, summarise
from samesong.types import SIGNALS

SIZES = [int(size) for size in os.environ.get("SAMESONG_SIZES", "1000,10000,100000,1000000").split(",")]
LARGE = 100_000


def opened(size: int, tracks: list[samesong.Track]) -> samesong.Catalog:
    catalog = samesong.Catalog(background_folder(size))
    plant(catalog, tracks)
    catalog.searcher()
    return catalog


def pairs_in(groups: list[samesong.Group], kind: str) -> set[frozenset[str]]:
    return {
        frozenset(pair) for group in groups if group.kind == kind for pair in combinations(group.tracks, 2)
    }


def copies_found(groups: list[samesong.Group], made: dict) -> tuple[list[str], int]:
    """The kinds of the copies that are not with their source, and how many groups mix two recordings."""
    pairs, source = (
        pairs_in(groups, "recording"),
        {track.id: origin for track, (origin, _, _) in made.items()},
    )
    missed = [kind for track, (origin, kind, _) in made.items() if {track.id, origin} not in pairs]
    return missed, sum(
        len({source.get(id, id) for id in g.tracks}) > 1 for g in groups if g.kind == "recording"
    )


def groups() -> None:
    (tracks, works), made = labelled(COVERS), copies()
    with samesong.Catalog(CACHE / "groups") as catalog:
        plant(catalog, [*tracks, *made])
        missed, mixed = copies_found(catalog.dedup(use="audio", again=True), made)
        speeds = [
            (catalog.compare(origin, track.id).tempo_ratio, speed)
            for track, (origin, _, speed) in made.items()
        ]
        plant(catalog, tracks)
        found = pairs_in(catalog.dedup(use="audio", again=True), "work")
    value = f"recall {1 - len(missed) / len(made):.3f}; {mixed} groups mix recordings"
    report(f"{len(made)} altered copies of covers50", value, f"missed: {dict(Counter(missed))}")
    report("Their speed factor", f"within {max(abs(ours / true - 1) for ours, true in speeds):.2%}")
    right = sum(len({works[id] for id in pair}) == 1 for pair in found)
    report(
        "Work groups on covers50, audio only", f"precision {right / len(found):.2f}, recall {right / 50:.2f}"
    )


def queries() -> None:
    tracks, works = labelled(COVERS)
    for size in SIZES:
        with opened(size, tracks) as catalog:
            ours = summarise(rank_labelled(catalog, works, ("audio",)))
            others = [background.track(number).id for number in random.Random(0).sample(range(size), 100)]
            seconds = []
            for id in random.Random(0).sample([*works, *others], 200):
                with timed(seconds):
                    catalog.query(id=id)
            memory = catalog.searcher().shards.index.sizes()
        median, p95 = np.percentile(seconds, [50, 95]) * 1000
        report(f"Query by id, all signals, {size:,} tracks", f"p95 {p95:.0f} ms, median {median:.0f} ms")
        report(
            f"covers50 among {size:,}, audio only",
            f"MAP {ours.map:.3f}; shortlist recall {ours.shortlist_recall:.2f}",
        )
        each = {
            name: total / (size / 4 if name == "lyrics" else size) / 1000 for name, total in memory.items()
        }
        report(
            f"Index memory a track at {size:,}", "; ".join(f"{name} {kb:.2f} KB" for name, kb in each.items())
        )


def exhaustive() -> None:
    """Every query against every track, a page at a time, with the fine pass on the best of each page."""
    tracks, works = labelled(COVERS)
    with opened(LARGE, tracks) as catalog:
        subjects = {id: stored_subject(catalog.store, id, ["audio"]) for id in works}
        best, unrelated = {id: [] for id in works}, set()
        for page in catalog.store.changes(0, (TONAL,)):
            for id, query in subjects.items():
                others = [
                    Subject(one.track, one.sets) for one in page if not one.removed and one.track.id != id
                ]
                found = verify(query, others, use=["audio"], size=LARGE, top=1000, min_score=0, explain=False)
                best[id] += [(-one.score, works.get(one.track.id) == works[id]) for one in found]
                unrelated |= {
                    id for one in found if one.verdict == "cover" and works.get(one.track.id) != works[id]
                }
        peer = summarise([Ranking([hit for _, hit in sorted(row)], 1, LARGE) for row in best.values()])
        ours = summarise(rank_labelled(catalog, works, ("audio",)))
    value = f"MAP {ours.map:.3f}: {ours.map / peer.map:.0%} of exhaustive"
    report(
        f"covers50 among {LARGE:,}, audio only",
        value,
        f"exhaustive {peer.map:.3f}, with a false `cover` for {len(unrelated)} queries",
    )


def dedup() -> None:
    (tracks, works), made = labelled(COVERS), copies()
    for size in (LARGE // 10, LARGE):
        sample = min(size, int(os.environ.get("SAMESONG_DEDUP_TRACKS", size)))
        with opened(size, [*tracks, *made]) as catalog:
            checks.forget_checks(catalog.store)
            with writing(catalog.store.engine) as connection:
                connection.execute(links.delete())
            for page in pages(range(sample + 1, size + 1)):
                checks.mark_checked(catalog.store, catalog.store.by_key(page), SIGNALS)
            with timed(seconds := []):
                found = catalog.dedup()
            called = {
                frozenset((id, match.id))
                for id in works
                for match in catalog.query(id=id, top=50).matches
                if match.verdict == "cover" and match.id in works
            }
        (missed, mixed), checked = copies_found(found, made), sample + len(tracks) + len(made)
        strays = sum(any(id.startswith("background") for id in group.tracks) for group in found)
        report(
            f"`dedup` at {size:,} tracks, {checked:,} of them checked",
            f"{checked / seconds[0]:.0f} tracks/s; {1 - len(missed) / len(made):.1%} of the copies; "
            f"{len(called & pairs_in(found, 'work'))} of the {len(called)} pairs that `query` calls `cover`",
            f"{mixed} groups mix recordings; {strays} hold background tracks",
        )


def changes() -> None:
    """Each add is of a new file. Both include bringing the index up to date, as the next query would."""
    tracks = labelled(COVERS)[0][:20]
    lyrics = background.track(0).lyrics
    for size in (1000, LARGE):
        with opened(size, []) as catalog:
            adds, removes = [], []
            for track in tracks:
                with timed(adds):
                    catalog.add(samesong.Track("new", track.path, track.title, lyrics=lyrics))
                    catalog.searcher()
                with timed(removes):
                    catalog.remove("new")
                    catalog.searcher()
        report(
            f"One `add`, one `remove` at {size:,} tracks",
            f"{np.median(adds) * 1000:.0f} ms, {np.median(removes) * 1000:.1f} ms",
        )


if __name__ == "__main__":
    run_parts({part.__name__: part for part in (groups, queries, changes, dedup, exhaustive)})

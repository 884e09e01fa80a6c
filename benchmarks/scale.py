"""Real recordings among synthetic background tracks. Run by `make bench-scale`.

SAMESONG_SIZES lists the catalog sizes, and SAMESONG_PLANTED the labelled manifests that are planted
in them. SAMESONG_DEDUP_TRACKS bounds the background tracks that a `dedup` run checks. The catalogs take about
17 KB a track in the cache folder.
"""

import os
import random
from collections import Counter
from itertools import combinations

import numpy as np

import samesong
from benchmarks import background
from benchmarks.calibration import real_set
from benchmarks.catalogs import background_folder, copies, plant
from benchmarks.common import CACHE, COVERS, labelled, report, run_parts, timed
from samesong.catalog import checks
from samesong.catalog.checks import Check
from samesong.catalog.database import pages, writing
from samesong.catalog.schema import links
from samesong.features.descriptors import TONAL
from samesong.features.tonal import Tonal
from samesong.matching.audio import AudioVerifier
from samesong.matching.fusion import COVER
from samesong.matching.shortlist import ShortlistQuery
from samesong.matching.subject import Subject
from samesong.research.evaluation.metrics import summarise
from samesong.research.evaluation.own import survey
from samesong.research.evaluation.trial import Works, with_versions

SIZES = [int(size) for size in os.environ.get("SAMESONG_SIZES", "1000,10000,100000,1000000").split(",")]
PLANTED = os.environ.get("SAMESONG_PLANTED", f"{COVERS},anthems/tracks.csv").split(",")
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


def planted(size: int) -> samesong.Catalog:
    return opened(size, [track for name in PLANTED for track in labelled(name)[0]])


def accuracy() -> None:
    for size in SIZES:
        with planted(size) as catalog:
            for name in PLANTED:
                report(f"{name} among {size:,}, audio only", retrieval(catalog, labelled(name)[1]))


def queries() -> None:
    for size in SIZES:
        with planted(size) as catalog:
            others = [background.track(number).id for number in random.Random(0).sample(range(size), 50)]
            seconds = []
            for id in [*list(labelled(PLANTED[0])[1])[::2][:50], *others]:
                with timed(seconds):
                    catalog.query(id=id)
            memory = catalog.searcher().shards.index.sizes()
        median, p95 = np.percentile(seconds, [50, 95]) * 1000
        report(f"Query by id, all signals, {size:,} tracks", f"p95 {p95:.0f} ms, median {median:.0f} ms")
        each = {
            name: total / (size / 4 if name == "lyrics" else size) / 1000 for name, total in memory.items()
        }
        report(
            f"Index memory a track at {size:,}", "; ".join(f"{name} {kb:.2f} KB" for name, kb in each.items())
        )


def shortlist_recall(catalog: samesong.Catalog, works: Works) -> float:
    """The share of versions that reach the coarse pass. All that do get their true null levels."""
    searcher, records, hits, listed = catalog.searcher(), catalog.store.by_id(works, (TONAL,)), [], set()
    for one in records:
        asked = ShortlistQuery(searcher.shards, Subject(one.track, one.sets), ["audio"])
        listed |= (keys := set(asked.shortlist(searcher.breadth).audio))
        work = works[one.track.id]
        hits += [
            other.key in keys
            for other in records
            if other is not one and work and works[other.track.id] == work
        ]
    background.measure_nulls(searcher.store, listed)
    return float(np.mean(hits))


def retrieval(catalog: samesong.Catalog, works: Works) -> str:
    recall = shortlist_recall(catalog, works)
    found = survey(catalog, list(works), with_versions(works), ("audio",))
    ranked, right, fooled = summarise(found.rankings(works)), 0, 0
    for query, (candidates, scores) in zip(found.queries, found.scores, strict=True):
        same = [
            works.get(found.tracks[at]) == works[found.tracks[query]] for at in candidates[scores >= COVER]
        ]
        right, fooled = right + sum(same), fooled + (not all(same))
    pairs = sum(count * (count - 1) for work, count in Counter(works.values()).items() if work)
    verdicts = f"`cover` recall {right / pairs:.2f}; {fooled} of {len(found.queries)} queries get a false one"
    return f"MAP {ranked.map:.3f}; shortlist recall {recall:.2f}; {verdicts}"


def tail() -> None:
    """How often the labelled recordings align well by chance: with the real set, and with the background."""
    real, numbers = real_set(), range(LARGE - 1000, LARGE)
    synthetic = [put.audio.features.sets[TONAL].data for put in background.puts(numbers)]
    rows = {"the real set": [], "the background": []}
    for at in np.flatnonzero(real.covers.any(axis=1)):
        unrelated = [real.tonal[other] for other in np.flatnonzero(real.unrelated[at])]
        for row, others in zip(rows.values(), (unrelated, synthetic), strict=True):
            verifier = AudioVerifier(Tonal.from_bytes(real.tonal[at]), others)
            verifier.refine(np.argsort(-verifier.strength)[: len(others) // 200].tolist())
            row.append(verifier.strength)
    for name, strengths in ((name, np.concatenate(row)) for name, row in rows.items()):
        counts = ", ".join(f"{(strengths > at).mean() * 1e6:.0f} over {at}" for at in (1.4, 1.7, 2.0))
        report(f"Strengths against {name}, in a million pairs", counts)


def dedup() -> None:
    (tracks, works), made = labelled(COVERS), copies()
    for size in (LARGE // 10, LARGE):
        sample = min(size, int(os.environ.get("SAMESONG_DEDUP_TRACKS", size)))
        with opened(size, [*tracks, *made]) as catalog:
            checks.forget_checks(catalog.store)
            with writing(catalog.store.engine) as connection:
                connection.execute(links.delete())
            for page in pages(range(sample + 1, size + 1)):
                checks.mark_checked(catalog.store, catalog.store.by_key(page), Check())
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
    run_parts({part.__name__: part for part in (groups, accuracy, queries, tail, changes, dedup)})

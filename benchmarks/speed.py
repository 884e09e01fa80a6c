"""Speed against the last release, in the same run. Run by `make bench-speed`.

SAMESONG_SIZES lists the sizes of the large catalogs, and SAMESONG_DEDUP_TRACKS bounds the tracks that `dedup`
checks in them.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from itertools import combinations, islice, product
from pathlib import Path

import numpy as np
from release import RELEASE, released_path

import samesong
from benchmarks import alterations, background
from benchmarks.common import CACHE, COVERS, labelled, report, run_parts, timed
from benchmarks.real_set import LABELLED, real_catalog
from benchmarks.scale import PLANTED, planted

SIZES = [int(size) for size in os.environ.get("SAMESONG_SIZES", "100000,1000000").split(",")]


def environment(released: bool) -> dict[str, str]:
    return os.environ | ({"PYTHONPATH": released_path(CACHE / RELEASE)} if released else {})


def trial(name: str, *arguments: object, released: bool):
    command = [
        sys.executable,
        Path(__file__).with_name("trials.py"),
        name,
        json.dumps(arguments, default=str),
    ]
    return json.loads(
        subprocess.run(command, env=environment(released), stdout=subprocess.PIPE, check=True).stdout
    )


def both(name: str, catalog: samesong.Catalog, *arguments: object) -> tuple:
    """This code's result, and the release's on a catalog of the same frames."""
    folder = Path(catalog.store.engine.url.database).parent
    twin = CACHE / RELEASE / f"{folder.name}-{len(catalog)}"
    catalog.close()
    if not twin.exists():
        shutil.rmtree(draft := twin.with_suffix(".part"), ignore_errors=True)
        trial("convert", folder, draft, released=True)
        draft.rename(twin)
    return trial(name, folder, *arguments, released=False), trial(name, twin, *arguments, released=True)


def report_dedup(measure: str, ours: dict, theirs: dict) -> None:
    times = [f"{one['wall']:.1f} s ({one['processor']:.1f} s of processor)" for one in (ours, theirs)]
    report(measure, f"{times[0]}: {theirs['wall'] / ours['wall']:.2f} x", times[1])


def report_pairs(ours: dict, theirs: dict) -> None:
    works = {id: work for name in LABELLED for id, work in labelled(f"{name}/tracks.csv")[1].items() if work}
    new, old = (
        {frozenset(pair) for _, ids in one["groups"] for pair in combinations(works.keys() & ids, 2)}
        for one in (ours, theirs)
    )
    true = {pair for pair in new | old if len({works[id] for id in pair}) == 1}
    counts = [f"{len(one & true)} true, {len(one - true)} false" for one in (new, old)]
    report(
        "Labelled pairs in its groups",
        counts[0],
        f"{counts[1]}; {len((old & true) - new)} true ones only here",
    )


def dedup() -> None:
    report_dedup("`dedup` of the real set", *(results := both("dedup", real_catalog(), 0)))
    report_pairs(*results)


def large() -> None:
    sample = int(os.environ.get("SAMESONG_DEDUP_TRACKS", 0))
    results = both("dedup", planted(SIZES[0]), sample)
    report_dedup(f"`dedup` of {sample or SIZES[0]:,} tracks among {SIZES[0]:,}", *results)
    report_pairs(*results)


def copies_of_one(count: int) -> samesong.Catalog:
    """Each is altered twice or, past 256, three times."""
    source, catalog = Path(labelled(COVERS)[0][0].path), samesong.Catalog(CACHE / f"copies-{count}")
    ways = [
        *product(alterations.KINDS, repeat=2),
        *product(alterations.KINDS[:4], alterations.KINDS, alterations.KINDS),
    ]
    files = []
    for kinds in islice(random.Random(0).sample(ways[:256], 256) + ways[256:], count):
        files.append(source)
        for kind in kinds:
            files[-1] = alterations.alter(files[-1], kind, CACHE / "altered")[0]
    catalog.add(samesong.Track(f"copy-{at}", str(file)) for at, file in enumerate(files))
    return catalog


def copies() -> None:
    ours, theirs = both("dedup", copies_of_one(40), 0)
    report_dedup("`dedup` of 40 altered copies of one song", ours, theirs)
    report(
        "Its groups",
        *(", ".join(f"{kind} {len(ids)}" for kind, ids in one["groups"]) for one in (ours, theirs)),
    )


def many_copies() -> None:
    for count in (40, 200, 1000):
        copies_of_one(count).close()
        found = trial("dedup", CACHE / f"copies-{count}", 0, released=False)
        largest = max(len(ids) for _, ids in found["groups"])
        report(
            f"`dedup` of {count:,} copies",
            f"{found['processor'] / count * 1000:.0f} ms of processor each; a group of {largest}",
        )


def queries() -> None:
    for size in SIZES:
        others = [background.track(number).id for number in random.Random(0).sample(range(size), 50)]
        results = both("queries", planted(size), [*list(labelled(PLANTED[0])[1])[::2][:50], *others])
        (median, p95), (old_median, old_p95) = np.percentile(results, [50, 95], axis=1).T * 1000
        report(
            f"Query by id among {size:,}",
            f"p95 {p95:.0f} ms, median {median:.0f} ms: {old_p95 / p95:.2f} x",
            f"p95 {old_p95:.0f} ms, median {old_median:.0f} ms",
        )


def first_run() -> None:
    files, seconds = [track.path for track in labelled(COVERS)[0][:2]], []
    for released in (False, True):
        with tempfile.TemporaryDirectory() as kernels:
            for _ in range(2):
                with timed(seconds):
                    command = [sys.executable, "-m", "samesong", "compare", *files]
                    variables = environment(released) | {"NUMBA_CACHE_DIR": kernels}
                    assert subprocess.run(command, env=variables, capture_output=True).stdout
    report(
        "The first `compare`, and the second",
        f"{seconds[0]:.1f} s, {seconds[1]:.1f} s: {seconds[2] / seconds[0]:.2f} x",
        f"{seconds[2]:.1f} s, {seconds[3]:.1f} s",
    )


if __name__ == "__main__":
    parts = (dedup, large, copies, many_copies, queries, first_run)
    run_parts({part.__name__: part for part in parts}, ("Measure", "samesong", RELEASE))

"""What the benchmarks share: where data and caches are, and how results are printed."""

import os
import platform
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from samesong import Catalog
from samesong._util.parallel import cores
from samesong.ingest.sources import read_rows
from samesong.ingest.tables import Layout
from samesong.research.evaluation.metrics import Ranking
from samesong.research.evaluation.own import survey
from samesong.research.evaluation.trial import Works, with_versions
from samesong.types import Signal, Track

CACHE = user_cache_path("samesong-bench")
COVERS = "covers50/tracks.csv"
COMMAND = str(Path(sys.executable).with_name("samesong"))


def data(name: str) -> Path:
    if "SAMESONG_DATA" not in os.environ:
        sys.exit("Set SAMESONG_DATA to the folder of evaluation data: see docs/benchmarks.md.")
    return Path(os.environ["SAMESONG_DATA"], name)


def labelled(name: str) -> tuple[list[Track], dict[str, str | None]]:
    """A manifest's usable tracks, and the work of each id."""
    rows = [(track, work) for track, work in read_rows(data(name), Layout()) if isinstance(track, Track)]
    return [track for track, _ in rows], {track.id: work for track, work in rows}


def rank_labelled(catalog: Catalog, works: Works, use: tuple[Signal, ...]) -> list[Ranking]:
    return survey(catalog, list(works), with_versions(works), use).rankings(works)


def report(measure: str, value: str, reference: str = "") -> None:
    print(f"| {measure} | {value} | {reference} |", flush=True)


@contextmanager
def timed(seconds: list[float], clock: Callable[[], float] = time.perf_counter) -> Iterator[None]:
    start = clock()
    yield
    seconds.append(clock() - start)


def run_parts(
    parts: Mapping[str, Callable[[], None]], headers: Sequence[str] = ("Measure", "samesong", "Reference")
) -> None:
    """Run the parts named on the command line, or all of them."""
    chosen = sys.argv[1:] or list(parts)
    if not set(chosen) <= parts.keys():
        sys.exit(f"The parts are: {' '.join(parts)}")
    print(f"{platform.machine()}, {cores()} cores, load {os.getloadavg()[0]:.1f}\n")
    print(f"| {' | '.join(headers)} |\n{'|---' * len(headers)}|")
    for name in chosen:
        parts[name]()

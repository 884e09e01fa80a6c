"""Every command, Python call and RPC, on a small and a large input. Run by `make bench-timing`.

Small is 12 recordings of covers50. Large is all 100, among synthetic tracks where the call reads a catalog.
"""

import csv
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import samesong
from benchmarks.catalogs import background_folder, plant
from benchmarks.common import COMMAND, COVERS, data, labelled, report, run_parts, timed
from samesong.catalog.changes import Audio, Put
from samesong.catalog.checks import Check, mark_checked
from samesong.catalog.store import Store
from samesong.types import Track

BACKGROUND = 100_000
SERVED = 10_000
SMALL = 12

Times = dict[str, float]


class Input(NamedTuple):
    """`pair` is two versions of a song. In the large input, others follow each for half an hour."""

    folder: Path
    tracks: list[Track]
    manifest: Path
    titles: Path
    pair: list[Path]


@contextmanager
def prepared(large: bool) -> Iterator[Input]:
    tracks, works = labelled(COVERS)
    tracks = tracks if large else tracks[:SMALL]
    with tempfile.TemporaryDirectory() as name:
        folder, pair = Path(name), [Path(track.path) for track in tracks[:2]]
        with (folder / "tracks.csv").open("w") as file:
            rows = ((one.id, one.path, one.title, works[one.id]) for one in tracks)
            csv.writer(file).writerows([("id", "path", "title", "work"), *rows])
        lines = data("text/shs-train.csv").read_text().splitlines(keepends=True)
        (folder / "titles.csv").write_text("".join(lines if large else lines[:1001]))
        for side in (0, 1) if large else ():
            (folder / "list").write_text("".join(f"file '{one.path}'\n" for one in tracks[side::2]))
            pair[side], join = folder / f"{side}.mp3", ["-f", "concat", "-safe", "0", "-i", folder / "list"]
            subprocess.run(
                ["ffmpeg", "-v", "fatal", *join, "-t", "1790", "-c", "copy", pair[side]], check=True
            )
        (folder / "review.csv").write_text(
            "a,b,decision\n"
            + "".join(f"{a.id},{b.id},confirm\n" for a, b in zip(tracks[::2], tracks[1::2], strict=True))
        )
        yield Input(folder, tracks, folder / "tracks.csv", folder / "titles.csv", pair)


def settled_background(folder: Path, large: bool) -> Path:
    """A catalog whose tracks are indexed and have been through `dedup`, as one in use would be."""
    if large:
        shutil.copytree(background_folder(BACKGROUND), folder)
        with samesong.Catalog(folder) as catalog:
            plant(catalog, [])
            catalog.searcher()
            for page in catalog.store.changes(0):
                mark_checked(catalog.store, page, Check())
    return folder


def command_lines(given: Input, catalog: Path) -> dict[str, list[object]]:
    """In an order that works. Each has a feature cache of its own, so nothing is computed in advance."""
    there, (a, b), id, out = ["--catalog", catalog], given.pair, given.tracks[0].id, given.folder

    def cache() -> list[object]:
        return ["--cache", tempfile.mkdtemp(dir=out)]

    return {
        "--help": ["--help"],
        "demo": ["demo"],
        "add": ["add", given.manifest, *there],
        "add, again": ["add", given.manifest, *there],
        "query --id": ["query", "--id", id, *there],
        "query FILE": ["query", a, *there],
        "query --title": ["query", "--title", given.tracks[0].title, *there],
        "query --id --method qmax": ["query", "--id", id, "--method", "qmax", *there],
        "query --id --report": ["query", "--id", id, "--report", out / "query.html", *there],
        "compare": ["compare", a, b],
        "compare --plot": ["compare", a, b, "--plot", out / "plot.png"],
        "dedup": ["dedup", *there],
        "groups": ["groups", *there],
        "groups --report": ["groups", "--report", out / "groups.html", *there],
        "review": ["review", out / "review.csv", *there],
        "history": ["history", *there],
        "audit": ["audit", *there],
        "timeline": ["timeline", a, *there],
        "tracks --where": ["tracks", "--where", f"title={given.tracks[0].title}", *there],
        "export": ["export", out / "export", *there],
        "import": ["import", out / "export", "--catalog", out / "imported"],
        "info": ["info", *there],
        "remove": ["remove", given.tracks[-1].id, *there],
        "reindex": ["reindex", *there],
        "add, titles": ["add", given.titles, "--catalog", tempfile.mkdtemp(dir=out)],
        "evaluate, titles": ["evaluate", given.titles, "--use", "title"],
        "evaluate --method pre-title": ["evaluate", given.titles, "--method", "pre-title"],
        "evaluate": ["evaluate", given.manifest, *cache()],
        "evaluate --method late-fusion": ["evaluate", given.manifest, "--method", "late-fusion", *cache()],
        "features --only crema": [
            "features",
            given.manifest,
            "--only",
            "crema",
            "--output",
            tempfile.mkdtemp(dir=out),
            *cache(),
        ],
        "analyze, features cached": ["analyze", given.manifest, "--beats", "librosa"],
    }


def time_commands(large: bool, first: bool = False) -> Times:
    """For a `first` run, each command starts with no kernel compiled."""
    times = {}
    with prepared(large) as given:
        for label, line in command_lines(given, settled_background(given.folder / "catalog", large)).items():
            run = partial(subprocess.run, [COMMAND, *line], check=True, capture_output=True)
            if "cached" in label:
                run()
            fresh = {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=given.folder)} if first else {}
            with timed(seconds := []):
                run(env=os.environ | fresh)
            times[f"`{label.replace(',', '`,')}" + "`" * ("," not in label)] = seconds[0]
    return times


def commands() -> None:
    time_commands(False)  # compiles
    print_columns(time_commands(False, first=True), time_commands(False), time_commands(True))


def shared_calls(catalog, given: Input) -> dict[str, Callable[[], object]]:
    """What `Catalog` and `Client` both offer, once the tracks are in."""
    (a, b), title = (track.id for track in given.tracks[:2]), given.tracks[0].title
    return {
        "query(id)": lambda: catalog.query(id=a),
        "query(title)": lambda: catalog.query(title=title),
        "query(file)": lambda: catalog.query(given.pair[0]),
        "query(id, method='qmax')": lambda: catalog.query(id=a, method="qmax"),
        "compare": lambda: catalog.compare(a, b),
        "groups()": catalog.groups,
        "groups(id)": lambda: catalog.groups(a),
        "links": lambda: catalog.links(a),
        "review": lambda: catalog.review(a, b, "confirm"),
        "history": catalog.history,
        "queue": catalog.queue,
        "audit": catalog.audit,
        "timeline": lambda: catalog.timeline(given.pair[0]),
        "tracks(where)": lambda: list(catalog.tracks(where={"title": title})),
        "len": lambda: len(catalog),
        "info": lambda: catalog.info(a),
        "summary": catalog.summary,
        "ids": lambda: list(catalog.ids()),
    }


def measure(
    once: Mapping[str, Callable[[], object]], repeated: Mapping[str, Callable[[], object]]
) -> tuple[Times, Times]:
    """The time of each first call, and the median of the next five where a call can be repeated."""
    first, later = {}, {}
    for label, call in (*once.items(), *repeated.items()):
        seconds = []
        for _ in range(1 if label in once else 6):
            with timed(seconds):
                call()
        first[f"`{label}`"], later[f"`{label}`"] = seconds[0], float(np.median(seconds[-5:]))
    return first, later


def time_python(large: bool) -> tuple[Times, Times]:
    chroma = np.random.default_rng(0).random((2, 3900 if large else 500, 12), np.float32)
    with (
        prepared(large) as given,
        samesong.Catalog(settled_background(given.folder / "catalog", large)) as catalog,
    ):
        once = {"add": lambda: catalog.add(given.tracks), "dedup": catalog.dedup}
        first, later = measure(
            once,
            shared_calls(catalog, given)
            | {
                "features": lambda: catalog.features(given.tracks[0].id),
                "samesong.compare": lambda: samesong.compare(*given.pair),
                "samesong.qmax": lambda: samesong.qmax(*chroma),
                "samesong.dmax": lambda: samesong.dmax(*chroma),
            },
        )
        last, _ = measure(
            {"remove": lambda: catalog.remove(given.tracks[-1].id), "reindex": catalog.reindex}, {}
        )
    return first | last, later | last


def python() -> None:
    print_columns(*time_python(False), time_python(True)[1])


def time_services(servers, large: bool) -> tuple[Times, Times]:
    """Through `Client`. The shards' RPCs, which only queries make, are means from their own metrics."""
    from cluster import Cluster

    from samesong.remote.v1.ingestion_pb2 import SubmitTrackRequest
    from samesong.remote.v1.ingestion_pb2_grpc import IngestionServiceStub

    with prepared(large) as given, Cluster(servers, workers=2, shards=2, matching=False) as cluster:
        with closing(Store(cluster.catalog, create=True)) as store:
            with closing(Store(background_folder(SERVED))) as source:
                for page in source.changes(0) if large else ():
                    store.write(
                        [Put(r.track, audio=Audio(r.content, source.features(r.content))) for r in page]
                    )
            for page in store.changes(0):
                mark_checked(store, page, Check())
        with cluster.start().client() as client, closing(cluster.verification.connect()) as connection:
            submit = IngestionServiceStub(connection.channel).SubmitTrack
            first, later = measure(
                {"add": lambda: client.add(given.tracks), "dedup": client.dedup},
                shared_calls(client, given)
                | {
                    "remove": lambda: client.remove(given.tracks[-1].id),
                    "SubmitTrack": lambda: submit(
                        SubmitTrackRequest(track={"id": "x", "title": f"{time.time()}"})
                    ),
                },
            )
        shard = cluster.shards[0][0]
        for method in ("CountTerms", "Search"):
            total, count = (
                shard.metric(f"samesong_call_seconds_{part}", method=method) for part in ("sum", "count")
            )
            later[f"`{method}`"] = total / count
    return first, later


def services() -> None:
    from servers import running_servers

    with running_servers() as servers:
        print_columns(*time_services(servers, False), time_services(servers, True)[1])


def print_columns(first: Times, small: Times, large: Times) -> None:
    def text(seconds: float | None) -> str:
        if seconds is None:
            return ""
        return f"{seconds:.1f} s" if seconds >= 1 else f"{float(f'{seconds * 1000:.2g}'):g} ms"

    for label in small:
        report(label, f"{text(first.get(label))} | {text(small[label])}", text(large[label]))


if __name__ == "__main__":
    run_parts(
        {part.__name__: part for part in (commands, python, services)}, ("Call", "First", "Small", "Large")
    )

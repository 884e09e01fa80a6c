"""Writing and using the review page, on synthetic catalogs: many groups, and one huge group.

The versions of a background track are its frames at another tempo and key, with noise. Their links are real
comparisons, of pairs chosen here in place of a search.
"""

import sys
import time
from collections.abc import Iterable
from itertools import combinations
from pathlib import Path

import numpy as np
from tests.report import browser

import samesong
from benchmarks import background
from benchmarks.common import CACHE, report, run_parts, timed
from samesong.catalog.changes import Audio, Put
from samesong.catalog.checks import Check
from samesong.catalog.links import Link, current_links
from samesong.dedup.linking import save_links
from samesong.features import tonal
from samesong.features.descriptors import TONAL, VERSIONS, DescriptorSet, Features
from samesong.ingest.extraction import null_level
from samesong.matching.queries import record_subject
from samesong.matching.verify import verify_pair
from samesong.report import write_groups
from samesong.types import SIGNALS, Track

# Milliseconds from an action to the end of the frame that shows it.
_TIMED = """async ([action, rounds]) => {
    const byId = (id) => document.getElementById(id), times = [];
    const set = (id, value) => {
        byId(id).value = value;
        byId(id).dispatchEvent(new Event("input", {bubbles: true}));
    };
    const press = (key) => document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
    const actions = {
        "First search": () => set("search", "e"),
        "Search": (at) => set("search", "love you".slice(0, 7 - at % 8)),
        "Sort": (at) => set("sort", ["name", "largest", "weakest"][at % 3]),
        "Scroll": (at) => ["entries", "links"].forEach((id) => byId(id).scrollTop = 5000 * (at + 1)),
        "Next link, and accept it": () => ["j", "a"].forEach(press),
    };
    for (let at = 0; at < rounds; at++) {
        const start = performance.now();
        actions[action](at);
        await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
        times.push(performance.now() - start);
    }
    return times;
}"""


def _version(song: int, number: int, null: float) -> Put:
    """Version 0 is the song itself, and version -1 a copy of it."""
    rng, frames, named = (
        np.random.default_rng([song, abs(number), 2]),
        background.frames(song),
        background.track(song),
    )
    if number > 0:
        times = np.cumsum(np.exp(rng.normal(0, 0.06) + rng.normal(0, 0.05, 2 * len(frames)))).astype(int)
        values = np.roll(tonal.unpack(frames)[times[times < len(frames)]], rng.integers(12), axis=2)
        frames = tonal.pack(0.7 * values + rng.normal(0, 2, values.shape))
    one = DescriptorSet(TONAL, VERSIONS[TONAL], tonal.FRAME_RATE, tonal.Tonal(frames, null).to_bytes())
    path = f"/music/{named.artist}/{song:06}-{number + 1:04} {named.title[:80]}.mp3"
    audio = Audio(f"synthetic-{song}-{number}", Features(len(frames) / tonal.FRAME_RATE, {TONAL: one}))
    return Put(Track(path, path, named.title, named.artist), audio=audio)


def _catalog(name: str, songs: Iterable[tuple[Iterable[int], Iterable[tuple[int, int]]]]) -> Path:
    """From each song's versions, and the pairs among them to link."""
    folder = CACHE / f"report-{name}"
    if folder.exists():
        return folder
    null = float(np.mean([null_level(background.frames(song)) for song in range(8)]))
    with samesong.Catalog(folder.with_suffix(".part")) as catalog:
        store = catalog.store
        for song, (versions, pairs) in enumerate(songs):
            puts = [_version(song, number, null) for number in versions]
            store.write(puts)
            records = sorted(store.by_id([put.id for put in puts], (TONAL,)), key=lambda one: one.track.id)
            links = []
            for a, b in ((records[first], records[second]) for first, second in pairs):
                query, other = record_subject(store, a), record_subject(store, b)
                links.append(Link(a, b, verify_pair(query, other, SIGNALS, 1000).explained()))
            save_links(store, links, [], Check())
    return folder.with_suffix(".part").rename(folder)


def _measure(folder: Path) -> None:
    if not browser.PROGRAM:
        sys.exit("Install Chromium.")
    file, wall, cpu = folder / "report.html", [], []
    with samesong.Catalog(folder) as catalog:
        groups = catalog.groups()
        with timed(wall), timed(cpu, time.process_time):
            write_groups(catalog, file, groups=groups)
        links = len(current_links(catalog.store))
        report("Synthetic catalog", f"{len(groups):,} groups, {len(catalog):,} tracks, {links:,} links")
    report("Write the page", f"{wall[0]:.1f} s ({cpu[0]:.1f} s of CPU), {file.stat().st_size / 1e6:.1f} MB")
    with browser.chromium() as chromium:
        page = chromium.new_page()
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def busy() -> float:
            """The CPU seconds of the page's main thread."""
            metrics = tools.send("Performance.getMetrics")["metrics"]
            return next(one["value"] for one in metrics if one["name"] == "ThreadTime")

        with timed(wall):
            page.goto(file.as_uri(), timeout=0)
            page.wait_for_selector("#links .row")
        report("Load", f"{wall[1]:.2f} s ({busy():.2f} s of CPU)")
        for action in ("First search", "Search", "Sort", "Scroll", "Next link, and accept it"):
            with timed(cpu, busy):
                times = page.evaluate(_TIMED, [action, 1 if action == "First search" else 24])
            report(action, f"{np.mean(times):.0f} ms ({1000 * cpu[-1] / len(times):.0f} ms of CPU)")
        assert page.text_content("#progress").endswith("24 unsaved")


def groups() -> None:
    shapes = [(0, 1)] * 3 + [(0, 1, 2), (-1, 0)]
    _measure(_catalog("groups", ((one, combinations(range(len(one)), 2)) for one in shapes * 2000)))


def huge() -> None:
    """Each version has 30 links of its own, as `dedup` would give it."""
    rng = np.random.default_rng(0)
    pairs = {(min(a, b), max(a, b)) for a in range(500) for b in rng.choice(500, 30).tolist() if a != b}
    _measure(_catalog("huge", [(range(500), pairs)]))


if __name__ == "__main__":
    run_parts({"groups": groups, "huge": huge})

"""The review app over a million synthetic links, in Chromium.

The tracks have titles and no audio, and the links' strengths are drawn at random, so no plot is drawn.
"""

import subprocess
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
from tests.report import browser

import samesong
from benchmarks import background
from benchmarks.common import CACHE, report, run_parts, timed
from samesong.catalog.changes import Put
from samesong.catalog.checks import Check
from samesong.catalog.evidence import PairEvidence
from samesong.catalog.links import Link
from samesong.dedup.linking import save_links
from samesong.types import Track

WORKS, VERSIONS, DOUBTS = 20_000, 10, 5  # a work has 45 links within it, and five doubtful ones to the next
_BATCH = 100  # works
_ROUNDS = 30
_PAUSE = 200  # ms, in which the link that has opened is drawn

# Milliseconds from an action until the page has drawn the catalog's answer.
_TIMED = """async (search) => {
    const start = performance.now(), byId = (id) => document.getElementById(id);
    const count = byId("count");
    const answered = new Promise((done) => new MutationObserver(done).observe(count, {childList: true}));
    if (search) {
        Object.assign(byId("search"), {value: search}).dispatchEvent(new Event("input", {bubbles: true}));
    } else {
        document.querySelector("[data-decision=reject]").click();
    }
    await answered;
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
}"""


def linked_catalog() -> Path:
    folder, rng = CACHE / "review", np.random.default_rng(0)
    if folder.exists():
        return folder
    with samesong.Catalog(folder.with_suffix(".part")) as catalog:
        for first in range(0, WORKS * VERSIONS, _BATCH * VERSIONS):
            named = {f"{n:06}": background.track(n) for n in range(first, first + _BATCH * VERSIONS)}
            catalog.store.write([Put(Track(id, None, one.title, one.artist)) for id, one in named.items()])
            records = sorted(catalog.store.by_id(named), key=lambda one: one.track.id)
            works = [records[at : at + VERSIONS] for at in range(0, len(records), VERSIONS)]
            links = []
            for work, other in zip(works, np.roll(range(_BATCH), 1), strict=True):
                links += [Link(*pair, PairEvidence(rng.uniform(3, 5))) for pair in combinations(work, 2)]
                doubts = zip(work[:DOUBTS], works[other], strict=False)
                links += [Link(*pair, PairEvidence(rng.uniform(1.6, 1.9))) for pair in doubts]
            save_links(catalog.store, links, [], Check())
    return folder.with_suffix(".part").rename(folder)


def app() -> None:
    command = [
        Path(sys.executable).with_name("samesong"),
        "review",
        "--no-browser",
        "--catalog",
        linked_catalog(),
    ]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as served,
        browser.chromium() as chromium,
    ):
        try:
            address, loads, decisions = served.stdout.readline().strip(), [], []
            for page in [chromium.new_page(bypass_csp=True) for _ in range(5)]:
                with timed(loads):
                    page.goto(address)
                    page.wait_for_selector("#links .row")
            report("Queue", page.text_content("#progress"))
            report("First screen", f"{loads[0]:.2f} s at first, then {np.median(loads[1:]):.2f} s")
            for _ in range(_ROUNDS):
                page.keyboard.press("j")
                page.wait_for_timeout(_PAUSE)
                decisions.append(page.evaluate(_TIMED, None))
            assert page.text_content("#progress").endswith(f"{_ROUNDS} decided")
            titles = [background.track(n).title for n in range(0, WORKS * VERSIONS, 6000)]
            searches = []
            for text in (*titles, *(title.split()[0] for title in titles)):
                searches.append(page.evaluate(_TIMED, text))
                page.wait_for_timeout(_PAUSE)
            for name, times in ("Decision", decisions), ("Search", searches):
                report(name, f"median {np.median(times):.0f} ms, p95 {np.percentile(times, 95):.0f} ms")
        finally:
            served.terminate()


if __name__ == "__main__":
    run_parts({"app": app})

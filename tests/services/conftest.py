"""Real servers for the whole run, and synthetic songs."""

from pathlib import Path

import pytest
from cluster import Service
from servers import running_servers

from samesong import Track
from samesong.research.synthesis import perform, write_wav

WORKS = 6
Service.memory = 4 << 30


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """A skip here would hide a missing server, so it fails. A failure shows the ends of the logs."""
    report = yield
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"service tests may not skip: {report.longrepr}"
    if report.failed and (cluster := item.funcargs.get("cluster")):
        report.sections.append(("service logs", cluster.logs()))
    return report


@pytest.fixture(scope="session")
def servers():
    with running_servers() as running:
        yield running


@pytest.fixture(scope="session")
def music(tmp_path_factory) -> Path:
    return tmp_path_factory.mktemp("music")


@pytest.fixture(scope="session")
def tracks(music) -> list[Track]:
    """`original-N` and `cover-N` of each work. The covers have titles of their own."""
    titles = ["Paper Moon", "Northern Line", "Salt and Smoke", "Glass Harbour", "Late October", "Tin Roof"]
    retitled = [
        "Luna de papel",
        "Ligne du nord",
        "Salz und Rauch",
        "Porto di vetro",
        "Fim de outubro",
        "Plåttak",
    ]
    found = []
    for work in range(WORKS):
        original = write_wav(music / f"original-{work}.wav", perform(work))
        cover = write_wav(music / f"cover-{work}.wav", perform(work, band=1, semitones=work - 2, tempo=1.1))
        found.append(Track(original.stem, str(original), titles[work], "The Originals", year=1970 + work))
        found.append(Track(cover.stem, str(cover), retitled[work], isrc=f"XX000000000{work}"))
    return found

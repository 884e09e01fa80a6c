"""The Chromium on PATH, driven by Playwright, with none of its background networking."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, sync_playwright

PROGRAM = shutil.which("chromium") or shutil.which("chromium-browser")

_OFF = ("gpu", "quic", "background-networking", "component-update", "sync")


@contextmanager
def chromium() -> Iterator[Browser]:
    flags = ["--no-first-run", *(f"--disable-{name}" for name in _OFF)]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=PROGRAM, args=flags) as one,
    ):
        yield one

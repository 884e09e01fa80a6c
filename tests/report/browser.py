"""The browsers on PATH, with none of their background networking.

Playwright drives Chromium. Selenium drives both it and Firefox, which Playwright can only as its own build.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

PROGRAM = shutil.which("chromium") or shutil.which("chromium-browser")

_OFF = ("gpu", "quic", "background-networking", "component-update", "sync")
FLAGS = ["--no-first-run", *(f"--disable-{name}" for name in _OFF)]
_PATH = os.pathsep.join([os.environ["PATH"], str(Path(__file__).parents[2] / ".tools/browsers/bin")])
PROGRAMS = {
    "chromium": (PROGRAM, shutil.which("chromedriver")),
    "firefox": (
        shutil.which("firefox-esr") or shutil.which("firefox"),
        shutil.which("geckodriver", path=_PATH),
    ),
}
_FIREFOX = {
    "media.autoplay.default": 0,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "media.gmp-manager.updateEnabled": False,
    "dom.push.connection.enabled": False,
}


@contextmanager
def chromium() -> Iterator[Browser]:
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=PROGRAM, args=FLAGS) as one,
    ):
        yield one


def driven(name: str):
    """With its driver named, Selenium downloads nothing and reports nothing."""
    from selenium import webdriver

    program, driver = PROGRAMS[name]
    options = webdriver.FirefoxOptions() if name == "firefox" else webdriver.ChromeOptions()
    options.binary_location = program
    if name == "firefox":
        options.add_argument("-headless")
        options.preferences.update(_FIREFOX)
        service = webdriver.FirefoxService(
            driver, driver_path_env_key="-", service_args=["--host", "127.0.0.1"]
        )
        return webdriver.Firefox(options, service)
    for flag in (*FLAGS, "--headless", "--no-sandbox", "--autoplay-policy=no-user-gesture-required"):
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(driver))

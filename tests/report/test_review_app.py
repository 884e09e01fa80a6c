"""`samesong review` in Chromium and Firefox, and by plain HTTP. These also run on real servers."""

import http.client
import json
import os
import shutil
import subprocess
import sys
import time
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlsplit

import browser
import numpy as np
import pytest
from encoding import encode
from test_protocol import filled, opened, source  # noqa: F401

from samesong import Track
from samesong.research.synthesis import RATE, perform

ENTER = "\ue007"
NAMES = ["Tin Roof", "Glass Harbour", "Late October"]


class App:
    """`samesong review` as a process."""

    def __init__(self, where, *options):
        command = [Path(sys.executable).with_name("samesong"), "review", "--no-browser", *where, *options]
        self.process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True)
        self.address = self.process.stdout.readline().strip()
        self.url = urlsplit(self.address)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate()

    def ask(self, path, body=None, token=None, **headers):
        connection = http.client.HTTPConnection(self.url.netloc, timeout=60)
        path += ("&" if "?" in path else "?") + (self.url.query if token is None else f"token={token}")
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("GET" if body is None else "POST", path, body, headers)
        with connection.getresponse() as response:
            return response.status, response.read(), response.headers


class Tab:
    """One reviewer's tab."""

    def __init__(self, driver, address, name):
        self.driver = driver
        driver.switch_to.new_window("window")
        self.handle = driver.current_window_handle
        driver.set_window_size(1300, 950)
        driver.get(address)
        self.run("sessionStorage.setItem('samesong:reviewer', arguments[0])", name)
        # The first load has claimed a link under the suggested name.
        driver.get("about:blank")
        driver.get(address)

    def run(self, script, *arguments):
        self.driver.switch_to.window(self.handle)
        return self.driver.execute_script(
            f"const $ = (css) => document.querySelector(css); {script}", *arguments
        )

    def until(self, condition):
        for _ in range(300):
            if self.run(f"return {condition}"):
                return
            time.sleep(0.05)
        pytest.fail(f"never true: {condition}\n{self.run('return document.body.innerText')}")

    def shows(self, css, text):
        self.until(f"$({json.dumps(css)})?.innerText.includes({json.dumps(text)})")

    def find(self, css):
        self.driver.switch_to.window(self.handle)
        return self.driver.find_element("css selector", css)

    def press(self, *keys):
        from selenium.webdriver import ActionChains

        self.driver.switch_to.window(self.handle)
        ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def choose(self, id, value):
        # Chromium's driver sends no `input` event for a click on an option.
        self.run(
            f"$('#{id}').focus(); $('#{id}').value = '{value}';"
            f"$('#{id}').dispatchEvent(new Event('input', {{bubbles: true}}))"
        )

    def violations(self):
        self.run(
            files("axe_playwright_python").joinpath("axe.min.js").read_text("utf-8")
            + "; window.axe ??= this.axe"
        )
        found = self.driver.execute_async_script("axe.run().then(({violations}) => arguments[0](violations))")
        return [(one["id"], [node["html"] for node in one["nodes"]]) for one in found]


@pytest.fixture(scope="module", params=list(browser.PROGRAMS))
def driver(request):
    if not all(browser.PROGRAMS[request.param]):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            f"{request.param} or its driver is not installed"
        )
    pytest.importorskip("selenium")
    with browser.driven(request.param) as running:
        yield running


@pytest.fixture
def tab(driver):
    home = driver.current_window_handle
    yield lambda app, name: Tab(driver, app.address, name)
    for handle in set(driver.window_handles) - {home}:
        driver.switch_to.window(handle)
        driver.close()
    driver.switch_to.window(home)


@pytest.fixture(scope="module")
def app(source):
    with App(source[1]) as running:
        yield running


def test_two_reviewers_share_a_queue_through_a_killed_app(tab, source, opened):
    opened.add([Track(f"{name} {side} {time.time()}", title=name) for name in NAMES for side in "ab"])
    opened.dedup()
    waiting = [item.pair for item in opened.queue().items]
    first, second, third = (pair.match.title for pair in waiting)
    with App(source[1], "--reviewer", " ") as app:
        ann = tab(app, "Ann")
        ann.shows("#name", first)
        ann.until("$('#said').childElementCount === 0 && $('#progress').innerText === '3 to review'")
        while opened.queue().items[0].holder != "Ann":
            time.sleep(0.05)
        bo = tab(app, "Bo")
        bo.shows("#name", second)  # Ann has the first
        bo.find("#note").send_keys("Another tune", ENTER)
        bo.press("r")
        bo.shows("#progress", "2 to review · 1 decided")
        bo.shows("#entries [aria-current=true]", "✕ rejected")
        ann.run("$('[data-decision=confirm]').click(); $('[data-decision=confirm]').click()")
        ann.shows("#said", "Ann")
        ann.press("j")
        ann.shows("#name", third)  # Bo has decided the second
        app.process.kill()
        app.process.wait()
        ann.press("a")
        ann.shows("#notice", "Not stored")
    assert [(one.reviewer, one.decision, one.note) for one in opened.history(limit=2)] == [
        ("Ann", "confirm", None),
        ("Bo", "reject", "Another tune"),
    ]
    with App(source[1], "--reviewer", " ") as app:
        ann = tab(app, "Ann")
        ann.shows("#progress", "1 to review")
        ann.choose("show", "rejected")
        ann.shows("#said", "Another tune")
        ann.press("a")  # the menu has the focus
        ann.shows("#about", "reviewers disagree")
        assert opened.claim(waiting[1].query, waiting[1].match.id).pair.decision == "reject"
        ann.driver.refresh()
        ann.shows("#name", second)
        ann.until("!$('#overrule').hidden && $('#show').value === 'rejected'")
        assert ann.violations() == []
        ann.find("#overrule").click()
        ann.shows("#standing", "accepted")
        ann.press("u")
        ann.shows("#standing", "rejected")
        ann.find("#recent").click()
        ann.shows("#reviews li", "undone")
        assert ann.violations() == []
        assert app.ask("/history.csv")[1].decode("utf-8-sig").splitlines()[1].split(",")[3:5] == [
            "confirm",
            "Ann",
        ]


def test_links_are_plotted_and_heard_in_any_format_and_a_file_is_queried(tab, app, opened, songs, tmp_path):
    opened.add(
        Track("rare", str(encode(tmp_path / "rare.tta", perform(3), RATE, "tta")), "Röyksopp’s Song"), jobs=1
    )
    opened.dedup()
    ann = tab(app, "Ann")
    ann.shows("#progress", "to review")
    ann.press("/", "royksopps", ENTER)
    ann.shows("#side-a", "TTA")
    ann.shows("#side-b", "PCM")
    ann.shows("#caption", "Blue")
    assert ann.run("return document.querySelectorAll('.side .keep:not([hidden])').length") == 1
    ann.until("[...document.querySelectorAll('audio')].every((one) => Math.abs(one.duration - 48.5) < 0.1)")
    ann.run("Object.assign($('#side-a input'), {value: 30}).dispatchEvent(new Event('input'))")
    # Only when muted does Firefox play on a machine without a sound device.
    ann.run("document.querySelectorAll('audio').forEach((one) => (one.muted = true))")
    ann.press(" ")
    ann.until("$('#side-a audio').currentTime > 30.2")
    # In one step: without a sound device, Firefox can reach the end before the next one.
    assert ann.run("""const [a, b] = document.querySelectorAll('audio');
        a.currentTime = 30;
        a.play().catch(() => {});
        dispatchEvent(new KeyboardEvent('keydown', {key: 's'}));
        return [a.paused, b.paused, Math.round(b.currentTime)]""") == [True, False, 30]
    assert ann.violations() == []

    ann.run("$('#file').hidden = false")
    ann.find("#file").send_keys(str(shutil.copy(songs["two-cover"], tmp_path / "mine.wav")))
    ann.shows("#name", "mine.wav")
    ann.shows("#links", "cover")
    ann.until("$('#side-a audio').duration > 40")
    ann.run("""const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File(['no audio'], 'notes.txt'));
        document.body.dispatchEvent(new DragEvent('drop', {dataTransfer, bubbles: true}))""")
    ann.shows("#notice", "notes.txt: corrupt, or not audio")


def test_only_the_apps_own_page_gets_in(app, opened):
    host, decision = (
        app.url.netloc,
        json.dumps({"a": "one", "b": "two", "decision": "reject", "reviewer": "Eve"}),
    )
    known = opened.history()
    assert app.url.hostname == "127.0.0.1" and app.ask("/", Host=f"localhost:{app.url.port}")[0] == 200
    for path, body in (
        ("/", None),
        ("/queue", None),
        ("/audio?id=one", None),
        ("/history.csv", None),
        ("/review", decision),
        ("/query", b"x"),
    ):
        for how in (
            {"token": ""},
            {"token": "é".encode().hex()},
            {"Host": f"samesong.example:{app.url.port}"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Origin": f"http://{host}.example"},
            {"Sec_Fetch_Site": "same-site"},
        ):
            assert app.ask(path, body, **how)[0] == 403, (path, how)
    assert opened.history() == known
    for body in (
        "",
        "[]",
        '{"a": "one"}',
        " " * 100_000,
        decision.replace("reject", "maybe"),
        decision.replace("Eve", " "),
    ):
        assert app.ask("/review", body, Origin=f"http://{host}")[0] == 400
    assert [
        app.ask(f"/queue?{one}")[0] for one in ("after=x", "after=[1]", "show=x", "in=x", "search=%00")
    ] == [400] * 4 + [200]


def test_only_catalog_audio_is_served_and_by_ranges(app, opened, songs):
    whole = songs["one"].read_bytes()
    for asked, part in (
        ("0-9", slice(10)),
        ("1000000-", slice(10**6, None)),
        ("-7", slice(-7, None)),
        ("5-99999999", slice(5, None)),
    ):
        assert app.ask("/audio?id=one", Range=f"bytes={asked}")[:2] == (206, whole[part])
    assert (
        app.ask("/audio?id=one")[:2] == (200, whole)
        and app.ask("/audio?id=one", Range="bytes=99999999-")[0] == 416
    )
    assert app.ask("/audio?id=one&convert=1", Range="bytes=0-3")[:2] == (206, b"fLaC")
    assert [app.ask(f"/audio?id={id}")[0] for id in (songs["one"], __file__, "letters")] == [404, 404, 400]


def test_a_long_file_gets_a_timeline(app, opened, tmp_path):
    quiet = np.zeros(11 * 60 * 8000, np.float32)
    songs = [perform(number, rate=8000) for number in (2, 1)]
    file = encode(tmp_path / "long.flac", np.concatenate([songs[0], quiet, songs[1]]), 8000, "flac")
    answer = json.loads(app.ask("/query?name=long.flac", file.read_bytes())[1])
    [(kind, _, _, _, links, *_)] = answer["entries"]
    assert (kind, [answer["tracks"][link[1]][0] for link in links]) == (
        "timeline",
        ["two", "Not known", "one"],
    )

"""The page, opened from a file in Chromium."""

import json
import os
import shutil

import browser
import pytest
from playwright.sync_api import expect

from samesong import InputError, Track
from samesong.matching.decisions import decisions_about
from samesong.report import entries, packing, write_groups, write_queries

AUDIO = "[...document.querySelectorAll('audio')]"
ODD_IDS = [
    "007",
    "=1+1",
    'say "hi", twice',
    "two\r\nlines",
    " padded%20 ",
    "</script><!--",
    "__proto__",
    "é😀",
]
MARKUP = '<img src=x onerror="document.title=1"></script><script>document.title=1</script>{{ 7*7 }}'


@pytest.fixture(scope="module")
def chromium():
    if not browser.PROGRAM:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with browser.chromium() as running:
        yield running


@pytest.fixture
def file(tmp_path):
    return tmp_path / "report.html"


@pytest.fixture
def page(chromium):
    """Fails the test on any error in a script, or any request that is not for a file."""
    faults = []
    with chromium.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on("request", lambda one: one.url.startswith(("file:", "blob:")) or faults.append(one.url))
        yield page
    assert not faults


def names(page):
    return page.locator("#entries .row b").all_text_contents()


def save(page, path):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(path)
    return path


def wait_for(page, condition):
    """Playwright's own wait evaluates text, which the page's policy forbids."""
    for _ in range(400):
        if page.evaluate(f"(([a, b]) => {condition})({AUDIO})"):
            return
        page.wait_for_timeout(25)
    pytest.fail(f"never true: {condition}")


def test_switching_lands_on_the_same_moment_of_the_song(page, catalog, bent, file):
    path, truth = bent
    catalog.remove("one-cover", "two-cover")
    catalog.add(Track("two-speeds", str(path)), jobs=1)
    write_groups(catalog, file, groups=catalog.dedup())
    page.goto(file.as_uri())
    page.locator("#side-a input").fill("23")  # at the bend, where a straight path is 5 s out
    page.keyboard.press("Space")
    wait_for(page, "!a.paused && a.currentTime > 23.3")
    page.keyboard.press("s")
    left = page.evaluate(f"{AUDIO}[0].currentTime")
    start = "b.played.start(b.played.length - 1)"
    # Chromium can list a stale range, up to where B waited, until the one that is playing has begun.
    playing = "b.played.length && Math.abs(b.played.end(b.played.length - 1) - b.currentTime) < 0.1"
    wait_for(page, f"a.paused && !b.paused && {playing} && b.currentTime > {start} + 0.2 && !b.seeking")
    assert page.evaluate(f"(([a, b]) => {start})({AUDIO})") == pytest.approx(truth(left), abs=1)
    page.click("#play")
    page.locator("#side-b input").fill(str(truth(40)))
    page.click("#switch")
    assert page.evaluate(f"{AUDIO}[0].currentTime") == pytest.approx(40, abs=1)
    wait_for(page, "a.paused && b.paused")


def test_the_plot_is_strongest_along_the_true_alignment(page, catalog, file):
    write_queries(catalog, file, catalog.query(id="two"))
    page.goto(file.as_uri())
    # Both hold the whole song, so it runs from corner to corner. The other diagonal is the control.
    rising, falling = page.evaluate("""() => new Promise((done) => {
        CanvasRenderingContext2D.prototype.drawImage = (image) => {
            const {width, height} = image, {data} = image.getContext("2d").getImageData(0, 0, width, height);
            const at = (x, share) => data[4 * (Math.round(share * (height - 1)) * width + x) + 3] / width;
            const mean = (row) => [...Array(width)].reduce((sum, _, x) => sum + at(x, row(x / width)), 0);
            done([mean((share) => 1 - share), mean((share) => share)]);
        };
        document.getElementById("switch").click();
    })""")
    assert rising > 150 > 50 > falling
    expect(page.locator("#relation")).to_contain_text("5 semitones lower, at 0.85")


def test_decisions_outlast_a_reload_and_import_with_their_ids(page, cli, catalog, songs, file, tmp_path):
    catalog.remove(songs)
    for number, id in enumerate([*ODD_IDS, "asked"]):
        catalog.add(Track(id, str(shutil.copy(songs["one"], tmp_path / f"{number}.wav"))))
    catalog.review("asked", "007", "cover")
    cli("query", "--id", "asked", "--report", file)
    order = [match.id for match in catalog.query(id="asked").matches]
    page.goto(file.as_uri())
    expect(page.locator("#progress")).to_have_text("1 of 8 links reviewed")
    expected = {}
    for number, id in enumerate(order):
        if id == "007":
            expect(page.locator("#standing")).to_contain_text("as cover")
            page.get_by_role("button", name="As cover").first.click()  # withdraws it
        else:
            page.keyboard.press("ard"[number % 3])
            expected[id] = ("confirm", "reject", "duplicate")[number % 3]
        page.keyboard.press("j")
    cli("query", "--id", "asked", "--report", file)
    page.reload()
    expect(page.locator("#progress")).to_have_text("7 of 8 links reviewed · 8 unsaved")
    assert cli("review", save(page, tmp_path / "saved.jsonl"), "--json") == [{"recorded": 8, "failed": 0}]
    assert decisions_about(catalog.store, catalog.store.record("asked").key)[0] == expected

    # A newer page shows the catalog's decisions, and does not offer the saved ones again.
    catalog.review("asked", "007", "reject")
    cli("groups", "--report", file)
    page.reload()
    expect(page.locator("#progress")).to_have_text("8 of 8 links reviewed")
    expect(page.locator("#save")).to_be_disabled()


def test_search_filter_and_sort(page, cli, catalog, songs, file):
    titles = {"one": "Zoë’s Café", "one-cover": "Zoë’s Café", "two": "Alpine", "two-cover": "Alpine"}
    catalog.add([Track(id, str(songs[id]), title) for id, title in titles.items()], jobs=1)
    copy = shutil.copy(songs["one"], file.with_name("copy.wav"))
    catalog.add(Track("copy", str(copy), "Zoë’s Café", "The Copyists"), jobs=1)
    catalog.review("three", "four", "reject")
    cli("dedup", "--report", file)
    page.goto(file.as_uri())
    page.select_option("#sort", "name")
    assert names(page) == ["Alpine", "four / three", "Zoë’s Café", "Zoë’s Café"]
    page.keyboard.press("/")
    page.keyboard.type("CAFE copyists")  # these letters are keys too, and must decide nothing
    assert names(page) == ["Zoë’s Café"] * 2
    page.locator("#kind").press("r")
    expect(page.locator("#kind")).to_have_value("recording")
    expect(page.locator("#save")).to_be_disabled()
    page.select_option("#kind", "work")
    expect(page.locator("#links .row")).to_have_count(2)
    expect(page.locator("#tracks .row")).to_have_count(3)
    page.fill("#search", "no such words")
    expect(page.locator("#entry")).to_be_hidden()
    page.fill("#search", "")
    page.select_option("#sort", "largest")
    assert names(page) == ["Zoë’s Café", "Alpine"]
    page.select_option("#kind", "")
    page.select_option("#show", "rejected")
    assert names(page) == ["four / three"]

    cli("groups", "two", "--report", file)
    page.reload()
    assert names(page) == ["Alpine"]


def test_text_stays_text_and_a_long_list_draws_few_rows(page, cli, empty, file):
    empty.add([Track(f"{n:03}{MARKUP}", title=f"Copper {MARKUP}", artist=MARKUP) for n in range(60)])
    write_queries(empty, file, (empty.query(id=id, top=1) for id in empty.ids()))
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(file.as_uri())
    assert set(names(page)) == {f"Copper {MARKUP}"}
    assert len(names(page)) < 25
    page.evaluate("document.getElementById('entries').scrollTop = 1e6")
    expect(page.locator("#entries .row").last).to_have_css("top", f"{59 * 56}px")
    page.locator("#entries .row").last.click()
    expect(page.locator("#tracks .row").first).to_contain_text(f"059{MARKUP}")
    expect(page.locator("#side-a .warning")).to_have_text("No audio.")
    expect(page.locator("#play")).to_be_disabled()
    assert (page.title(), page.locator("img").count()) == ("Matches · samesong", 0)
    assert page.evaluate("[...document.querySelectorAll('html, article')].every(e => e.scrollWidth <= 360)")
    policy = page.locator("meta[http-equiv]").get_attribute("content")
    assert policy.startswith("default-src 'none'; media-src file:;")
    assert "unsafe" not in policy


def test_a_missing_file_is_named_and_the_other_still_plays(page, catalog, songs, file, tmp_path):
    catalog.add(Track("gone", str(gone := shutil.copy(songs["three"], tmp_path / "gone.wav"))), jobs=1)
    write_queries(catalog, file, catalog.query(id="gone"))
    gone.unlink()
    page.goto(file.as_uri())
    expect(page.locator("#side-a .warning")).to_contain_text(f"cannot find or play {gone}")
    expect(page.locator("#switch")).to_be_disabled()
    page.click("#play")
    wait_for(page, "b.played.length")


def test_a_queried_file_takes_decisions_only_as_a_track(page, cli, songs, bent, file, tmp_path):
    cli("query", bent[0], "--report", file)
    page.goto(file.as_uri())
    page.keyboard.press("a")
    expect(page.locator("#standing")).to_contain_text("add it to the catalog")
    expect(page.locator("#caption")).to_contain_text("Blue")
    expect(page.locator("#save")).to_be_disabled()
    wait_for(page, "a.duration > 49")

    cli("query", songs["two"], "--report", file)
    page.reload()
    for key in "aja":  # its own track, and then its cover
        page.keyboard.press(key)
    saved = json.loads(save(page, tmp_path / "saved.jsonl").read_text())
    assert saved == {"a": "two", "b": "two-cover", "decision": "confirm"}


def test_a_title_is_not_taken_for_an_id(page, cli, catalog, file):
    catalog.add(Track("named", title="two"))
    cli("query", "--title", "two", "--report", file)
    page.goto(file.as_uri())
    expect(page.locator("#standing")).to_contain_text("Only links between tracks")


def test_pages_with_little_or_nothing(page, cli, catalog, empty, file, monkeypatch):
    write_groups(empty, file)
    page.goto(file.as_uri())
    for key in "jas ":
        page.keyboard.press(key)
    expect(page.locator("#count")).to_have_text("Nothing was found.")
    cli("query", "--id", "three", "--report", file)
    page.reload()
    expect(page.locator("#about")).to_have_text("No match")
    monkeypatch.setattr(packing, "SKETCH_FRAMES", 100)
    cli("query", "--all", "--report", file)
    page.reload()
    expect(page.locator("#progress")).to_have_text("0 of 2 links reviewed")
    expect(page.locator("#caption")).not_to_contain_text("Blue")


def test_past_the_limit_the_old_page_stays(catalog, file, monkeypatch):
    file.write_text("earlier")
    monkeypatch.setattr(entries, "MOST_LINKS", 1)
    with pytest.raises(InputError, match="at most 1 links"):
        write_groups(catalog, file, groups=catalog.dedup())
    assert file.read_text() == "earlier"

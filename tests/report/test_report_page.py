"""The page, opened from a file in Chromium."""

import json
import os
import shutil

import browser
import pytest
from encoding import encode
from playwright.sync_api import expect

from samesong import InputError, Track
from samesong.catalog.changes import Put
from samesong.matching.decisions import decisions_about
from samesong.report import entries, packing, write_groups, write_queries
from samesong.research.synthesis import RATE, perform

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
            page.click("#undo")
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


def test_saved_decisions_stay_until_they_are_imported_and_follow_moved_files(
    page, cli, catalog, songs, file, tmp_path
):
    catalog.remove(songs)
    (music := tmp_path / "music").mkdir()
    for name in ("one", "one-cover", "two", "two-cover"):
        shutil.copy(songs[name], music)
    cli("add", music, "--jobs", 1)
    cli("dedup", "--report", file)
    page.goto(file.as_uri())
    page.fill("#reviewer", "Ann")
    saved = []
    for keys in ("a", "rjc"):
        page.fill("#note", f"after {keys}")
        page.keyboard.press("Enter")
        page.keyboard.type(keys)
        with page.expect_download() as download:
            page.click("#save")
        download.value.save_as(path := tmp_path / download.value.suggested_filename)
        expect(page.locator("#notice")).to_contain_text(path.name)
        saved.append(path)
    cli("add", music.rename(tmp_path / "moved"), "--jobs", 1)
    for path, left in zip([saved[0], saved[1], saved[0]], (" · 2 to import", "", ""), strict=True):
        cli("review", path)
        cli("groups", "--report", file)
        page.goto(file.as_uri())
        expect(page.locator("#progress")).to_have_text(f"2 of 2 links reviewed{left}")
    assert sorted(pair.decision for pair in catalog.pairs()) == ["cover", "reject"]
    assert {(one.reviewer, one.note) for one in catalog.history()} >= {
        ("Ann", "after a"),
        ("Ann", "after rjc"),
    }


def test_search_folds_as_titles_do(page, empty, file):
    titles = ["A Day Tripper Again", "Can’t Stop", "Day Tripper", "Röyksopp", "Straße", "ØRESUND"]
    empty.add([Track(f"{at}", title=title, artist="The Beatles") for at, title in enumerate(titles)])
    empty.store.write([Put(Track("/music/stop/x.mp3", "/music/stop/x.mp3", "Other"))])
    write_queries(empty, file, (empty.query(id=id, top=1, min_score=1) for id in empty.ids()))
    page.goto(file.as_uri())
    found = {
        "Can't": [1],
        "royksopp": [3],
        "strasse": [4],
        "oresund": [5],
        "day tripper": [2, 0],
        "Beatles, Day Tripper": [0, 2],
        "stop": [1],
        "music": [],
    }
    for text, places in found.items():
        page.fill("#search", text)
        wait_for(page, f"document.querySelectorAll('#entries .row').length === {len(places)}")
        assert names(page) == [titles[at] for at in places]


def test_keys_act_on_the_link_on_screen_and_the_place_is_kept(page, cli, catalog, songs, file, tmp_path):
    cli("query", "--id", "one", "--report", file)
    page.goto(file.as_uri())
    page.keyboard.type("/card")
    expect(page.locator("#save")).to_be_disabled()

    catalog.add(Track("copy", str(encode(tmp_path / "copy.mp3", perform(1), RATE, "mp3"))), jobs=1)
    cli("dedup", "--report", file)
    page.goto(file.as_uri())
    page.set_viewport_size({"width": 400, "height": 800})
    page.keyboard.type("card/card")
    expect(page.locator("#save")).to_be_disabled()
    page.fill("#search", "")
    page.locator("#entries .row").first.click()
    page.go_back()
    expect(page.locator("#entry")).to_be_hidden()

    page.set_viewport_size({"width": 1300, "height": 900})
    page.select_option("#sort", "name")
    page.locator("#entries .row", has_text="recording").press("Enter")
    sides = page.locator(".side").all_inner_texts()
    assert (
        "copy.mp3 · MP3" in sides[0]
        and "one.wav · PCM" in sides[1]
        and ["keep" in one for one in sides] == [False, True]
    )
    page.keyboard.press("j")
    place = page.evaluate("location.hash")
    page.keyboard.press("Space")
    wait_for(page, "!a.paused")
    page.dblclick("[data-decision=reject]")
    page.locator("#show").focus()
    page.evaluate(
        "document.activeElement.dispatchEvent("
        "new KeyboardEvent('keydown', {key: 'ф', code: 'KeyA', bubbles: true}))"
    )
    page.keyboard.press("r")
    assert page.evaluate("location.hash") == place
    name = page.text_content("#about")
    for act in (
        lambda: page.select_option("#sort", "largest"),
        page.reload,
        lambda: (page.goto("about:blank"), page.go_back()),
    ):
        act()
        expect(page.locator("#about")).to_have_text(name)
        expect(page.locator("#links [aria-current=true] .reject")).to_have_text("✕ rejected")
    expect(page.locator("#entries .confirm")).to_have_count(0)
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        found = pytest.importorskip("axe_playwright_python.sync_playwright").Axe().run(page)
        assert not found.violations_count, found.generate_report()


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
    assert {name: saved[name] for name in ("a", "b", "decision")} == {
        "a": "two",
        "b": "two-cover",
        "decision": "confirm",
    }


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

"""What `Catalog` and `Client` both do. `services/test_service_protocol.py` runs these on real servers."""

import json
import re
import shutil
from dataclasses import fields, replace
from importlib.util import find_spec

import pytest

import samesong
from samesong import FeatureSettings, InputError, SamesongError, Track, TrackNotFoundError
from samesong.report import plot_comparison, write_groups, write_queries
from samesong.research.synthesis import RATE, perform, write_wav

WORDS = "the river runs under the old stone bridge and carries my letters down to the sea"
TEXTS = [
    Track("letters", title="Letters to the Sea", lyrics=WORDS),
    Track("Robert'); DROP TABLE tracks;--\n%s ☃", title="100% 'Paper' Moon"),
]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """An empty catalog, and the arguments that name it on the command line."""
    folder = tmp_path_factory.mktemp("protocol")
    with samesong.Catalog(folder) as catalog:
        yield catalog, ("--catalog", folder)


@pytest.fixture(scope="module")
def filled(source, songs):
    tracks = [*(Track(name, str(path)) for name, path in songs.items()), *TEXTS]
    assert {result.outcome for result in source[0].add(tracks, jobs=1, upload=False)} == {"added"}
    return {track.id for track in tracks}


@pytest.fixture
def opened(source, filled):
    """The songs and the texts. Whatever a test adds or decides is taken away after it."""
    catalog, _ = source
    yield catalog
    for pair in catalog.pairs():
        if pair.decision:
            catalog.review(pair.query, pair.match.id, "forget")
    catalog.remove(set(catalog.ids()) - filled)


@pytest.fixture
def command(cli, source, opened):
    return lambda *arguments, **how: cli(*arguments, *source[1], **how)


def verdicts(matches):
    return [(match.id, match.verdict) for match in matches]


def shapes(groups):
    return [(group.kind, set(group.tracks)) for group in groups]


def notices(catalog, id=None):
    return [(one.kind, set(one.tracks)) for one in catalog.notices(id) if one.kind != "unheard"]


def copy_of(file, tmp_path):
    """Two names of one file are not two copies."""
    return str(shutil.copy(file, tmp_path))


def page_data(file):
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', file.read_text())[1])


def page_links(file):
    """Each link's two ids, verdict and decision."""
    data = page_data(file)
    ids = [track[0] for track in data["tracks"]]
    return sorted((ids[a], ids[b], *rest[:2]) for entry in data["entries"] for a, b, *rest in entry[4])


def test_the_catalog_describes_itself(opened, filled):
    assert (set(opened.ids()), len(opened)) == (filled, 8)
    summary = opened.summary()
    assert (summary.with_audio, summary.with_title, summary.with_lyrics, summary.outdated) == (6, 2, 1, 0)
    assert summary.descriptor_versions["tonal"] >= 1
    assert opened.info("one").duration == pytest.approx(len(perform(1)) / RATE, abs=0.05)
    assert opened.info(TEXTS[1].id).track == TEXTS[1]


def test_every_field_of_a_track_is_kept_and_shown(opened, songs):
    values = {one.name: 1971 if "int" in str(one.type) else f"The {one.name}" for one in fields(Track)}
    track = Track(**values | {"path": str(songs["three"]), "fields": {"Label": "Kite"}})
    opened.add(track, jobs=1, upload=False)
    assert opened.info(track.id).track == track
    [match] = opened.query(id="three").matches
    assert [name for name in values if getattr(match, name, None) != getattr(track, name)] == ["lyrics"]


def test_tracks_are_added_replaced_and_removed(opened, songs, tmp_path):
    (tmp_path / "bad.mp3").write_text("not audio")
    mine, seen = Track("mine", str(songs["three"])), []
    batch = (Track("bad", str(tmp_path / "bad.mp3")), mine, Track("blank"), tmp_path / "gone.mp3")
    results = opened.add(batch, jobs=1, progress=lambda *step: seen.append(step))
    assert [result.outcome for result in results] == ["failed", "added", "failed", "failed"]
    assert "corrupt, or not audio" in results[0].message
    assert seen == [(result, 4) for result in results]
    assert opened.add(mine, jobs=1)[0].outcome == "unchanged"
    assert verdicts(opened.query(id="three").matches) == [("mine", "duplicate")]
    assert opened.add(replace(mine, path=str(songs["four"])), jobs=1)[0].outcome == "updated"
    assert opened.query(id="three").matches == ()
    assert opened.remove("mine", "mine", "nobody", "bad\0id", "\udcff") == ["mine"]
    assert opened.query(id="four").matches == ()


def test_a_cover_is_found_by_id_and_by_file(opened, songs):
    [match] = opened.query(id="one").matches
    assert (match.id, match.verdict, match.semitones) == ("one-cover", "cover", 2)
    assert match.tempo_ratio == pytest.approx(1.1, abs=0.04)
    assert [segment.same_recording for segment in match.segments] == [False]
    own, cover = opened.query(songs["one"]).matches
    assert (own.id, own.verdict, cover) == ("one", "duplicate", match)


def test_a_clip_is_placed_in_its_recording(opened, tmp_path):
    clip = write_wav(tmp_path / "clip.wav", perform(3)[10 * RATE : 30 * RATE])
    [match] = opened.query(clip).matches
    [segment] = match.segments
    assert (match.id, segment.same_recording) == ("three", True)
    assert segment.match_start - segment.query_start == pytest.approx(10, abs=0.2)


def test_text_stands_alone_or_replaces_a_querys_own(opened, songs, tmp_path):
    file = copy_of(songs["three"], tmp_path)
    (tmp_path / "three.txt").write_text(WORDS)
    for query in (
        {"title": "letters to the sea (live)"},
        {"lyrics": WORDS},
        {"id": "one", "title": "Letters to the Sea", "use": "title"},
        {"path": file, "title": "Letters to the Sea", "use": "title"},
        {"path": file, "use": "lyrics"},
    ):
        assert [match.id for match in opened.query(**query).matches] == ["letters"], query


def test_options_bound_the_matches(opened):
    assert len(opened.query(id="one", min_score=0).matches) > 2
    assert [match.verdict for match in opened.query(id="one", min_score=0, top=2).matches] == [
        "cover",
        "none",
    ]


def test_as_size_scores_as_another_catalog_would(opened, songs):
    def scores(**how):
        found = opened.query(min_score=0, use="audio", **how).matches
        return next(match.score for match in found if match.id == "three")

    assert scores(id="one", as_size=len(opened)) == scores(id="one") > scores(id="one", as_size=10**6)
    assert scores(path=songs["one"], as_size=10**6) == scores(id="one", as_size=10**6)
    large, usual, default = (opened.compare("one", "three", as_size=n).score for n in (10**6, 1000, None))
    assert large < usual == default


@pytest.mark.parametrize("method", [None, "dmax"])
def test_stored_tracks_compare_as_their_files_do(opened, songs, method):
    match = opened.compare("two", "two-cover", method=method)
    assert replace(samesong.compare(songs["two"], songs["two-cover"], method=method), id="two-cover") == match
    assert (match.verdict, match.semitones) == ("cover", -5)


def test_a_published_method_judges_queries(opened, songs):
    how = {"use": "audio", "min_score": 0}
    found = opened.query(id="two", method="dmax", **how).matches
    assert found[0].id == "two-cover"
    assert found[0].score != opened.query(id="two", **how).matches[0].score
    assert opened.query(songs["two"], method="dmax", **how).matches[1] == found[0]


@pytest.mark.skipif(find_spec("madmom") is not None, reason="it needs a tracker that is missing")
def test_a_query_chooses_its_beat_tracker(opened, songs):
    with pytest.raises(SamesongError, match="madmom"):
        opened.query(songs["two"], method="ftm2d", settings=FeatureSettings(beats="madmom"))


def test_bad_calls_name_their_cause(opened, songs, tmp_path):
    short = write_wav(tmp_path / "short.wav", perform(0, form="A")[:RATE])
    for call, arguments, error, cause in [
        (opened.query, {"id": "nobody"}, TrackNotFoundError, "nobody"),
        (opened.query, {"id": "☃" * 50_000}, TrackNotFoundError, "no track"),
        (opened.query, {"id": "a\0b"}, TrackNotFoundError, "no track"),
        (opened.query, {}, InputError, "no audio, title or lyrics"),
        (opened.query, {"lyrics": "la " * 40_000}, InputError, "longer than 100,000"),
        (opened.query, {"title": "\ud800"}, InputError, "not valid Unicode"),
        (opened.query, {"path": short}, InputError, "short.wav: .*too short"),
        (opened.query, {"path": songs["one"], "id": "one"}, InputError, "not both"),
        (opened.query, {"id": "one", "as_size": 0}, InputError, "must be from 1"),
        (opened.query, {"id": "one", "method": "ssm"}, InputError, "--features mfcc"),
        (opened.compare, {"a": "one", "b": "nobody"}, TrackNotFoundError, "nobody"),
        (opened.info, {"id": "stranger"}, TrackNotFoundError, "stranger"),
        (opened.links, {"id": "nobody"}, TrackNotFoundError, "nobody"),
        (opened.groups, {"id": "nobody"}, TrackNotFoundError, "nobody"),
        (opened.groups, {"use": "tune"}, InputError, "audio, title, lyrics"),
        (opened.notices, {"id": "nobody"}, TrackNotFoundError, "nobody"),
        (opened.subjects, {"ids": ["one"], "sets": ("tune",)}, InputError, "not a descriptor set"),
        (opened.review, {"a": "one", "b": "one", "decision": "reject"}, InputError, "two different"),
        (opened.review, {"a": "one", "b": "two", "decision": "perhaps"}, InputError, "not a decision"),
    ]:
        with pytest.raises(error, match=cause):
            call(**arguments)


def test_dedup_gives_groups_links_and_pairs(opened, songs, tmp_path):
    opened.add(Track("copy", copy_of(songs["one"], tmp_path)), jobs=1)
    seen = []
    groups = opened.dedup(again=True, progress=lambda *counts: seen.append(counts))
    assert seen[-1] == (9, 9)
    assert shapes(groups)[0] == ("recording", {"one", "copy"})
    assert sorted(map(sorted, (group.tracks for group in groups[1:]))) == [
        ["copy", "one", "one-cover"],
        ["two", "two-cover"],
    ]
    assert opened.groups() == groups
    assert shapes(opened.groups("two")) == [("work", {"two", "two-cover"})]
    [first] = opened.groups(limit=1)
    assert [first, *opened.groups(after=first.id)] == sorted(groups, key=lambda group: group.id)
    assert opened.groups(use="title") == []
    assert [(match.id, match.semitones) for match in opened.links("two-cover")] == [("two", 5)]
    assert opened.links("copy")[0].segments[0].same_recording
    [pair] = opened.pairs(["two", "two-cover", "nobody"])
    assert pair == samesong.Pair("two", *opened.links("two"))
    assert pair in opened.pairs()
    assert opened.pairs([]) == opened.pairs(["nobody"]) == opened.pairs(use="title") == []


def test_a_decision_overrules_the_evidence_until_it_is_forgotten(opened):
    opened.dedup()
    opened.review("two-cover", "two", "rejected")
    assert (opened.query(id="two").matches, opened.links("two"), opened.groups("two")) == ((), (), [])
    assert [(pair.match.verdict, pair.decision) for pair in opened.pairs(["two"])] == [("cover", "reject")]
    opened.review("two", "two-cover", "forget")
    assert verdicts(opened.links("two")) == [("two-cover", "cover")]


def test_a_decision_lapses_when_a_recording_changes(opened, songs, tmp_path):
    opened.add(Track("changing", str(songs["four"])), jobs=1)
    opened.review("three", "changing", "reject")
    opened.add(Track("changing", copy_of(songs["three"], tmp_path)), jobs=1)
    result = opened.query(id="three")
    assert verdicts(result.matches) == [("changing", "duplicate")]
    assert result.warnings == tuple(notice.message for notice in opened.notices("three"))
    assert "has lapsed: the audio of changing has changed" in result.warnings[0]
    assert shapes(opened.dedup())[0] == ("recording", {"three", "changing"})
    assert (notices(opened), notices(opened, "one")) == ([("lapsed", {"three", "changing"})], [])
    opened.add(Track("changing", str(songs["four"])), jobs=1)
    assert notices(opened) == []


@pytest.mark.parametrize(("apart", "together"), [("reject", "confirm"), ("cover", "duplicate")])
def test_decisions_that_disagree_across_copies_are_reported(opened, songs, tmp_path, apart, together):
    opened.add(Track("twin", copy_of(songs["one"], tmp_path)), jobs=1)
    opened.dedup()
    opened.review("one", "three", apart)
    assert notices(opened) == []
    opened.review("twin", "three", together)
    assert notices(opened) == [("contradiction", {"one", "twin", "three"})]
    assert shapes(opened.groups())[0] == ("recording", {"one", "twin"})


def test_tracks_without_audio_are_noticed(opened):
    [notice] = opened.notices()
    assert (notice.kind, notice.tracks) == ("unheard", ())
    assert notice.message.startswith("2 tracks have no audio")


def test_pages_show_sketches_and_decisions(opened, songs, tmp_path):
    opened.dedup()
    opened.review("one", "one-cover", "reject")
    write_groups(opened, page := tmp_path / "page.html")
    assert page_links(page) == [("one", "one-cover", "cover", "reject"), ("two", "two-cover", "cover", None)]
    assert all(track[8] for track in page_data(page)["tracks"])
    assert page_data(page)["catalog"] == opened.identity
    opened.review("one", "one-cover", "confirm")
    write_queries(opened, page, opened.query(songs["one"]), asked=songs["one"])
    assert [link[1:] for link in page_links(page)] == [
        ("one", "duplicate", None),
        ("one-cover", "cover", "confirm"),
    ]
    assert all(track[8] for track in page_data(page)["tracks"])


@pytest.mark.parametrize("method", [None, "qmax"])
def test_a_plot_of_stored_tracks_is_that_of_their_files(opened, songs, tmp_path, method, monkeypatch):
    pictures = []
    monkeypatch.setattr("samesong.report.comparison.draw", lambda picture, _: pictures.append(picture))
    plot_comparison("one", "one-cover", tmp_path / "a.svg", catalog=opened, method=method)
    plot_comparison(songs["one"], songs["one-cover"], tmp_path / "a.svg", method=method)
    stored, files = pictures
    assert stored.matrix.any() and (stored.matrix == files.matrix).all()
    assert stored.caption.startswith("B is 2 semitones higher")


def test_the_command_line_manages_and_queries(command, cli, songs, tmp_path):
    (tmp_path / "m.csv").write_text(f"id,title,path\na,Copper River,{songs['four']}\nb,Gone,gone.mp3\n")
    assert command("add", tmp_path / "m.csv", "--jobs", 1, status=1) == "1 added, 1 failed\n"
    assert "gone.mp3: cannot read the file" in cli.errors
    assert command("info", "a", "--json")[0]["title"] == "Copper River"
    assert command("query", "--title", "copper river (live)", "--json")[0]["matches"][0]["id"] == "a"
    assert command("query", songs["one"], "--json")[0]["matches"][0]["id"] == "one"
    assert command("compare", "a", "four", "--json")[0]["verdict"] == "duplicate"
    for asked in (("compare", "one", "three"), ("query", "--id", "one", "--min-score", 0)):
        small, large = (command(*asked, "--as-size", size, "--json")[0] for size in (10, 10**6))
        assert small.get("matches", [small])[-1]["score"] > large.get("matches", [large])[-1]["score"]
    assert command("remove", "a", "b", status=1) == "1 removed\n"
    assert command("query", "--id", "a", "--json", status=1) == []


def test_the_command_line_groups_and_reviews(command, cli, tmp_path):
    assert sorted((group["kind"], *sorted(group["tracks"])) for group in command("dedup", "--json")) == [
        ("work", "one", "one-cover"),
        ("work", "two", "two-cover"),
    ]
    (tmp_path / "review.csv").write_text(
        "A;B;Decision\none;one-cover;Rejected\nthree;four;\ntwo;nobody;yes\ntwo;four;perhaps\n"
    )
    assert command("review", tmp_path / "review.csv", "--json", status=1) == [{"recorded": 1, "failed": 2}]
    assert "line 4: no track" in cli.errors
    rows = command("groups", "--csv").splitlines()
    assert sorted(row.split(",")[2] for row in rows) == ["track", "two", "two-cover"]
    assert "representative  two" in command("groups", "two-cover")

import csv
import io
import shutil
from collections import Counter

import numpy as np
import pytest
import soxr
from encoding import encode

import samesong
from samesong import Track
from samesong.catalog import checks, schema
from samesong.catalog.changes import Audio, Put, Remove
from samesong.catalog.checks import Check
from samesong.catalog.database import writing
from samesong.catalog.evidence import PairEvidence
from samesong.catalog.links import Link, current_links, write_links
from samesong.dedup import groups, linking
from samesong.ingest.extraction import extract
from samesong.matching import candidate_audio, verify
from samesong.matching.audio import AudioVerifier
from samesong.matching.queries import record_subject
from samesong.matching.verdicts import cover_until
from samesong.matching.verify import verify_pair
from samesong.research.synthesis import RATE, perform, write_wav
from samesong.types import SIGNALS


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    folder, song = tmp_path_factory.mktemp("copies"), perform(1)
    return {
        "mp3": encode(folder / "a.mp3", 0.3 * song, RATE, "mp3", bit_rate=96_000),
        "faster": write_wav(folder / "b.wav", soxr.resample(song, 1.17 * RATE, RATE)),
        "edit": write_wav(
            folder / "c.wav", np.concatenate([np.zeros(RATE), song[: 17 * RATE], song[29 * RATE :]])
        ),
        "faithful": write_wav(folder / "d.wav", perform(1, band=7)),
    }


@pytest.fixture
def crowded(catalog, copies):
    catalog.add([Track(id, str(path)) for id, path in copies.items()], jobs=1)
    return catalog


def shapes(groups):
    return [(group.kind, set(group.tracks)) for group in groups]


RECORDING = ("recording", {"one", "mp3", "faster", "edit"})
WORKS = [("work", {"one", "mp3", "faster", "edit", "faithful", "one-cover"}), ("work", {"two", "two-cover"})]


def test_queries_tell_copies_from_covers(crowded):
    matches = {match.id: match for match in crowded.query(id="one").matches}
    assert [match.verdict for match in matches.values()] == ["duplicate"] * 3 + ["cover"] * 2
    assert matches["faithful"].verdict == "cover"
    assert matches["faster"].tempo_ratio == pytest.approx(1.17, abs=0.005)


def test_groups_and_what_to_keep(crowded):
    groups = crowded.dedup()
    assert shapes(groups) == [RECORDING, *WORKS]
    assert (groups[0].keep, groups[0].reason) == (
        "one",
        "the most complete; at the speed that more copies have; more treble",
    )
    assert crowded.groups("edit") == groups[:2]
    assert crowded.groups("three") == []


def test_the_earliest_version_is_the_one_to_keep(catalog, songs):
    catalog.add(
        Track("two", str(songs["two"]), year=1999), Track("two-cover", str(songs["two-cover"]), year=1971)
    )
    assert (catalog.dedup()[1].keep, catalog.dedup()[1].reason) == ("two-cover", "the earliest")


def test_metadata_alone_groups_nothing(empty, songs):
    same = {"title": "Copper River", "artist": "The Tests", "isrc": "XX1"}
    empty.add(
        [Track(id, str(songs[id]), **same) for id in ("three", "four")],
        Track("a", **same),
        Track("b", **same),
        jobs=1,
    )
    assert empty.dedup() == []


def test_ids_last_while_tracks_come_and_go(catalog, songs, copies):
    (first, second) = (group.id for group in catalog.dedup())
    catalog.add(
        [Track(id, str(path)) for id, path in copies.items()],
        Track("two", str(songs["two"]), "Retitled"),
        jobs=1,
    )
    recording, *works = catalog.dedup()
    assert [group.id for group in works] == [first, second]
    catalog.remove("one", "two-cover")
    healed = catalog.groups()
    assert [group.id for group in healed] == [recording.id, first]
    assert shapes(healed) == [(kind, tracks - {"one"}) for kind, tracks in (RECORDING, WORKS[0])]
    assert healed[0].keep == "mp3"


def test_a_group_that_splits_leaves_its_id_with_the_larger_part(catalog):
    catalog.review("one", "three", "confirm")
    catalog.review("three", "two", "confirm")
    catalog.review("one", "four", "confirm")
    (whole,) = catalog.dedup()
    catalog.remove("three")
    assert catalog.groups("two")[0].id != whole.id == catalog.groups("one")[0].id


def test_decisions_outlast_reruns_updates_and_removal(catalog, songs):
    catalog.dedup()
    catalog.review("one-cover", "one", "reject")
    catalog.review("three", "four", "confirm")
    catalog.remove("one")
    catalog.add(Track("one", str(songs["one"]), "Back"), jobs=1)
    assert shapes(catalog.dedup(again=True)) == [WORKS[1], ("work", {"three", "four"})]
    assert catalog.query(id="one").matches == catalog.links("one") == ()
    assert [(m.id, m.verdict) for m in (*catalog.query(id="four").matches, *catalog.links("four"))] == [
        ("three", "cover")
    ] * 2
    catalog.review("one", "one-cover", "forget")
    assert len(catalog.groups()) == 3
    with pytest.raises(samesong.TrackNotFoundError):
        catalog.review("one", "nobody", "reject")


def test_a_run_resumes_where_it_was_stopped(crowded, monkeypatch):
    monkeypatch.setattr(checks, "UNIT", 3)
    searched, real = [], linking.find_links

    def failing(searcher, record, *rest):
        if record.track.id == "faithful" and "again" not in searched:
            raise KeyboardInterrupt
        searched.append(record.track.id)
        return real(searcher, record, *rest)

    monkeypatch.setattr(linking, "find_links", failing)
    with pytest.raises(KeyboardInterrupt):
        crowded.dedup()
    searched[:] = ["again"]
    assert shapes(crowded.dedup()) == [RECORDING, *WORKS]
    assert searched == ["again", "edit", "faithful"]


def test_many_copies_make_few_links_and_one_group(empty, songs, monkeypatch, tmp_path):
    monkeypatch.setattr(linking, "COPIES_PER_RECORDING", 2)
    empty.add(
        [
            shutil.copy(songs[name], tmp_path / f"{name}{n}")
            for name in ("one", "one-cover")
            for n in range(15)
        ],
        jobs=1,
    )
    assert [len(group.tracks) for group in empty.dedup()] == [15, 15, 30]
    assert sum(len(empty.links(id)) for id in empty.ids()) / 2 <= 30 * 6


def test_links_of_an_earlier_scoring_are_scored_again(catalog):
    catalog.dedup()
    [right] = catalog.links("one")
    with writing(catalog.store.engine) as connection:
        connection.execute(schema.links.update().values(audio=0.1, version=1))
        connection.execute(schema.checks.update().values(version=1))
    assert catalog.links("one") == ()
    catalog.dedup()
    assert catalog.links("one") == (right,)


def test_checks_under_different_signals_add_up(catalog):
    catalog.dedup(use="audio")
    catalog.dedup(use="title,lyrics")
    catalog.dedup(progress=lambda *_: pytest.fail("a track was checked again"))


def test_stored_groups_are_read_without_links_or_writes(catalog, monkeypatch):
    expected = catalog.dedup()
    monkeypatch.setattr("samesong.dedup.groups.judged_links", None)
    with writing(catalog.store.engine):  # as another writer, which a reader must not wait for
        assert (catalog.groups(), catalog.groups("two")) == (expected, expected[1:])


def test_only_a_changed_part_is_grouped_again(catalog, monkeypatch):
    expected, judged = catalog.dedup(), set()
    real = groups.judged_links
    monkeypatch.setattr(
        groups, "judged_links", lambda store, keys, *rest: judged.update(keys) or real(store, keys, *rest)
    )
    keys = {catalog.store.record(id).key for id in ("two", "two-cover")}
    catalog.remove("two")
    assert (catalog.groups(), judged) == (expected[:1], keys)


def test_stored_groups_follow_the_size_of_the_catalog(empty, songs):
    audio = Audio("one", extract(songs["one"]))

    def add(*ids):
        empty.store.write([Put(Track(str(id)), audio=audio) for id in ids])

    add(*"ab")
    evidence = next(
        one
        for strength in np.arange(1, 4, 0.01)
        if 110 < cover_until([one := PairEvidence(float(strength))])[0] < 150
    )
    linking.save_links(empty.store, [Link(*map(empty.store.record, "ab"), evidence)], [], Check())
    [work], [limit] = empty.groups(), cover_until([evidence])
    add(*range(limit - 3))
    empty.add(Track("no audio", title="-"))
    assert (empty.groups(), empty.links("a")[0].verdict) == ([work], "cover")
    add("last")
    assert (empty.groups(), empty.links("a")[0].verdict) == ([], "possible")
    groups.store_groups(empty.store)
    empty.remove("last")
    assert shapes(empty.groups()) == shapes([work])


@pytest.mark.parametrize("seed", range(5))
def test_pages_of_groups_add_up_to_them_all_also_before_changes_are_stored(empty, seed):
    rng = np.random.default_rng(seed)
    empty.add(Track(str(number), title="-") for number in range(80))
    records = sorted(empty.store.by_id(list(empty.ids())))
    links = [Link(*records[at : at + 2], PairEvidence(5.0)) for at in range(79) if rng.random() < 0.5]
    linking.save_links(empty.store, links[::2], [], Check())
    write_links(empty.store, links[1::2], {})
    empty.store.write([Remove(str(number)) for number in rng.choice(80, 25)])
    for limit in (1, 3, 100):
        paged = []
        while page := empty.groups(limit=limit, after=paged[-1].id if paged else None):
            assert len(page) == min(limit, len(empty.groups()) - len(paged))
            paged += page
        assert paged == sorted(empty.groups(), key=lambda group: group.id) != []


def test_a_linked_pair_is_not_aligned_again_and_its_link_is_what_compare_gives(crowded, monkeypatch):
    tested, real = Counter(), candidate_audio.find_overlap

    def counting(query, match):
        tested[query.track.id, match.track.id] += 1
        return real(query, match)

    monkeypatch.setattr(candidate_audio, "find_overlap", counting)
    crowded.dedup()
    monkeypatch.undo()
    records, links = (
        {one.key: one for one in crowded.store.by_id(list(crowded.ids()), ("tonal",))},
        current_links(crowded.store),
    )
    for pair, evidence in links.items():
        first, second = (record_subject(crowded.store, records[key]) for key in pair)
        there, back = tested[first.track.id, second.track.id], tested[second.track.id, first.track.id]
        assert there == 1 >= back if evidence.relation else there + back == 1
        assert evidence == verify_pair(first, second, SIGNALS, len(crowded)).explained()
    assert len(links) > 10


def test_a_glance_spares_unrelated_pairs_the_fine_pass_and_loses_no_match(crowded, monkeypatch):
    measured, real = [], AudioVerifier.measure
    monkeypatch.setattr(AudioVerifier, "measure", lambda *given: measured.append(1) or real(*given))
    counts, found = [], []
    for margin in (verify._GLANCE_MARGIN, 100):
        monkeypatch.setattr(verify, "_GLANCE_MARGIN", margin)
        found.append([crowded.query(id=id) for id in crowded.ids()])
        counts.append(len(measured) - sum(counts))
    assert found[0] == found[1] and counts[0] < counts[1]


def test_exported_ids_do_not_run_in_a_spreadsheet(cli, monkeypatch):
    group = samesong.Group("work", "w-1", ("=1+1", "007", 'a,"b'), "=1+1", "why")
    monkeypatch.setattr(samesong.Catalog, "groups", lambda *_, **__: [group])
    assert [row[2:4] for row in csv.reader(io.StringIO(cli("groups", "--csv")))][1:] == [
        ["'=1+1", "yes"],
        ["007", "no"],
        ['a,"b', "no"],
    ]

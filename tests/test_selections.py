"""Filters inside the index, against catalogs that hold only what they select."""

import tempfile
from dataclasses import replace

from encoding import encode
from hypothesis import given
from hypothesis import strategies as st
from test_candidates import put

import samesong
from samesong import Track
from samesong.catalog.changes import Put, Remove
from samesong.catalog.selection import Selection
from samesong.index import parts, vectors
from samesong.matching.queries import subject_of
from samesong.matching.shortlist import ShortlistQuery
from samesong.research.synthesis import RATE, perform

LABELS = st.sampled_from([None, "a", "b"])
CHANGES = st.lists(
    st.builds(Remove, st.sampled_from("0123"), erase=st.booleans())
    | st.builds(
        Put,
        st.builds(
            Track,
            st.sampled_from("0123"),
            title=st.sampled_from(["Paper River", "Copper Rain", "River"]),
            isrc=LABELS,
            collection=LABELS,
            fields=st.dictionaries(st.sampled_from(["Label"]), st.sampled_from("ab")),
        ),
        patch=st.booleans(),
        restore=st.booleans(),
    ),
    max_size=12,
)


def test_a_small_collection_is_searched_as_a_catalog_of_its_own(empty, tmp_path, monkeypatch):
    def shortlist(catalog, *within):
        query = subject_of(put(7).track, put(7).audio.features)
        asked = ShortlistQuery(
            catalog.searcher().shards, query, ["audio", "title"], Selection(within).clauses()
        )
        found = asked.shortlist(10)
        names = {one.key: one.track.id for one in catalog.store.by_key(found.keys())}
        return [names[key] for key in found.audio], {
            names[key]: score for key, score in found.text["title"].items()
        }

    monkeypatch.setattr(vectors, "EXACT_LIMIT", 1100)
    small = [replace(one, track=replace(one.track, collection="small")) for one in map(put, range(40))]
    with samesong.Catalog(tmp_path / "own") as own:
        empty.store.write([put(number) for number in range(100, 200)])
        for changes in (small[:20], small[20:], [Remove("3"), replace(small[5], audio=put(300).audio)]):
            for catalog in (own, empty):
                catalog.store.write(changes)
            assert shortlist(empty, "small") == shortlist(own) != shortlist(empty)
    monkeypatch.setattr(parts, "EXACT_TRACKS", 10)
    found, _ = shortlist(empty, "small")
    assert found[0] == "7" and all(int(id) < 40 for id in found)


@given(st.lists(CHANGES, max_size=3))
def test_lookups_filters_and_counts_agree_with_a_scan(batches):
    with tempfile.TemporaryDirectory() as folder, samesong.Catalog(folder) as catalog:
        catalog.add(Track("first", title="Other", collection="a", fields={"Label": "c"}))
        for changes in batches:
            catalog.store.write(changes)
            held = [catalog.info(id).track for id in catalog.ids()]
            names = [one.collection for one in held if one.collection]
            assert catalog.summary().collections == {name: names.count(name) for name in names}
            assert len(catalog) == len(held)
            for how, holds in (
                ({"within": "a"}, lambda one: one.collection == "a"),
                ({"where": {"isrc": "A"}}, lambda one: one.isrc == "a"),
                (
                    {"where": {"label": ["a", "b"]}, "within": "a"},
                    lambda one: one.fields.get("Label", "c") < "c" and one.collection == "a",
                ),
            ):
                wanted = list(filter(holds, held))
                assert list(catalog.tracks(**how)) == wanted
                found = catalog.query(title="Paper River Copper Rain Other", min_score=0, **how).matches
                assert {match.id for match in found} == {one.id for one in wanted}


def test_albums_and_work_ids_are_read_from_tags(empty, tmp_path):
    import av

    work = "0b1e4a52-6f1c-3d0e-9a53-0c7e5a1b2c3d"
    for suffix, name in (("flac", "MUSICBRAINZ_WORKID"), ("mp3", "MusicBrainz Work Id")):
        plain, file = (
            encode(tmp_path / f"plain.{suffix}", perform(1, form="A"), RATE, suffix),
            tmp_path / f"a.{suffix}",
        )
        with av.open(str(plain)) as source, av.open(str(file), "w") as target:
            target.metadata.update({"album": "Tides", name: work})
            stream = target.add_stream_from_template(source.streams.audio[0])
            for packet in (one for one in source.demux() if one.size):
                packet.stream = stream
                target.mux(packet)
        empty.add(file, jobs=1)
    assert [one.album for one in empty.tracks(where={"work_id": work.upper()})] == ["Tides"] * 2


def test_work_ids_are_no_evidence(tmp_path):
    scores = []
    for codes in (("", "", ""), ("T1", "T1", "T2")):
        rows = zip("abc", ("Paper Moon", "Tin Roof", "Paper Moon"), "112", codes, strict=True)
        (file := tmp_path / "set.csv").write_text("id,title,work,ISWC\n" + "\n".join(map(",".join, rows)))
        scores.append(samesong.evaluate(file))
    assert scores[0] == scores[1]

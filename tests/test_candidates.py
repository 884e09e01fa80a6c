import faiss
import numpy as np
import pytest

import samesong
from samesong import Track
from samesong.catalog.changes import Audio, Put, Remove
from samesong.features import tonal
from samesong.features.descriptors import Features
from samesong.index import snapshot, vectors
from samesong.index.codes import encode, levels
from samesong.index.index import CandidateIndex
from samesong.ingest.extraction import describe
from samesong.matching.queries import subject_of
from samesong.matching.shortlist import ShortlistQuery


class Together:
    def __init__(self, store, shards):
        self.indexes = [CandidateIndex(shard, shards) for shard in range(shards)]
        self.store = store

    def statistics(self, terms, only):
        return [index.statistics(terms, only) for index in self.indexes]

    def search(self, request):
        return [index.search(request, self.store) for index in self.indexes]

    def align(self, query, keys):
        return [index.align(query, keys) for index in self.indexes]

    def find(self, number):
        for index in self.indexes:
            index.catch_up(self.store)
        query = subject_of(put(number).track, put(number).audio.features)
        return ShortlistQuery(self, query, ["audio", "title"]).shortlist(30)


def frames(number):
    return tonal.pack(np.repeat(np.random.default_rng(number).normal(0, 3, (120, 4, 12)), 3, axis=0))


def put(number, id=None):
    track = Track(
        id or str(number), title=f"{['River', 'Copper Rain', 'Paper River'][number % 3]} {number % 7}th"
    )
    return Put(track, audio=Audio(str(number), Features(160, describe(frames(number), 2, b""))))


@pytest.fixture(scope="module")
def puts():
    return [put(number) for number in range(150)]


def ids(store, keys):
    names = {record.key: record.track.id for record in store.by_key(keys)}
    return [names[key] for key in keys]


def test_shards_shortlist_as_one_index_would(empty, puts):
    empty.store.write(puts)
    one, three = (Together(empty.store, shards).find(17) for shards in (1, 3))
    assert ids(empty.store, one.audio)[0] == "17"
    assert (one.audio, list(one.text["title"])) == (three.audio, list(three.text["title"]))


def test_approximate_shards_keep_the_covers_that_one_exact_index_finds(empty, puts, monkeypatch):
    """Each shard trains its own quantiser, so only the strong candidates must agree."""
    rng = np.random.default_rng(0)
    covers = []
    for number in range(20):
        played = np.roll(tonal.unpack(frames(number)), number, axis=2) + rng.normal(0, 2, (360, 4, 12))
        features = Features(160, describe(tonal.pack(played[11:]), 2, b""))
        covers.append(Put(Track(f"cover {number}"), audio=Audio(f"cover {number}", features)))
    empty.store.write(puts + covers + [put(number) for number in range(150, 260)])
    exact = Together(empty.store, 1)
    expected = [exact.find(number).audio[:2] for number in range(20)]
    assert [ids(empty.store, keys) for keys in expected] == [[str(n), f"cover {n}"] for n in range(20)]
    monkeypatch.setattr(vectors, "EXACT_LIMIT", 1100)
    shards = Together(empty.store, 3)
    assert [shards.find(number).audio[:2] for number in range(20)] == expected
    assert not any(index._vectors.exact for index in shards.indexes)


def test_the_index_turns_approximate_and_still_follows_every_change(empty, puts, monkeypatch):
    monkeypatch.setattr(vectors, "EXACT_LIMIT", 1100)
    shards = Together(empty.store, 1)
    for start in range(0, 150, 50):
        empty.store.write(puts[start : start + 50])
        assert ids(empty.store, shards.find(start).audio)[0] == str(start)
    assert not shards.indexes[0]._vectors.exact
    empty.store.write([Remove("3"), put(200, "4")])
    assert "3" not in ids(empty.store, shards.find(3).keys())
    assert ids(empty.store, shards.find(200).audio)[0] == "4" != ids(empty.store, shards.find(4).audio)[0]
    empty.store.write([Remove(str(number)) for number in range(5, 100)])  # enough to be purged
    shards.find(0)
    shards.indexes = [CandidateIndex.from_arrays(shards.indexes[0].to_arrays(), 0, 1)]
    assert [ids(empty.store, shards.find(n).audio)[0] for n in range(100, 150, 7)] == list(
        map(str, range(100, 150, 7))
    )


@pytest.fixture
def titled(tmp_path):
    with samesong.Catalog(tmp_path) as catalog:
        catalog.add(Track(str(number), title=f"Song of {number * 7919:b}x") for number in range(200))
        catalog.add(Track("late", title="Copper River"))
    return tmp_path


def test_a_large_add_saves_the_index_and_a_small_one_leaves_it(titled):
    with samesong.Catalog(titled) as catalog:
        index = snapshot.SnapshotManager(catalog.store, titled / "catalog.index").load()
        assert (index.sequence, index.catch_up(catalog.store)) == (200, 1)


@pytest.mark.parametrize("where", [0, 0.001, 0.3, 0.6, 0.97, 0.9999, None])
def test_a_damaged_or_missing_index_is_rebuilt(where, titled):
    def answers():
        with samesong.Catalog(titled) as catalog:
            return catalog.query(id="9", min_score=0), catalog.query(title="Copper River")

    expected, path = answers(), titled / "catalog.index"
    content = path.read_bytes()
    if where is None:
        path.unlink()
    else:
        at = int(where * len(content))
        path.write_bytes(content[:at] + b"\xa5" * 64 + content[at + 64 :])
    assert answers() == expected


def test_the_index_of_another_catalog_is_ignored(titled):
    (titled / "catalog.db").unlink()
    with samesong.Catalog(titled) as catalog:
        catalog.store.write([Put(Track(f"new{number}", title=f"Other {number}")) for number in range(300)])
        assert catalog.query(title="Other 5").matches[0].id == "new5"


def test_a_search_on_several_threads_is_the_exact_one():
    rng = np.random.default_rng(0)
    stored, queries = (rng.normal(size=(count, 128)).astype(np.float32) for count in (800, 200))
    index, live = vectors.VectorIndex(), np.full(100, 0b01010101, np.uint8)
    index.add(np.arange(800), stored)
    expected = 2 * (queries @ stored[::2].T).argmax(axis=1)
    for _ in range(100):
        np.testing.assert_array_equal(index.search(queries, 1, live)[1][:, 0], expected)


def test_vectors_get_the_codes_that_faiss_gives():
    vectors = np.random.default_rng(0).normal(size=(3000, 128)).astype(np.float32)
    index = faiss.index_factory(128, "IVF300,PQ128x4np", faiss.METRIC_INNER_PRODUCT)
    index.by_residual, index.cp.niter, index.pq.cp.niter = False, 2, 2
    index.train(vectors[:1000])
    assert (encode(index, vectors) == index.sa_encode(vectors)).mean() > 0.9995  # the rest are near ties


def test_every_vector_keeps_its_slot_in_a_trained_index():
    points = np.random.default_rng(0).normal(0, 128**-0.5, (1200, 128)).astype(np.float32)
    index = vectors.VectorIndex.trained(points, len(points))
    index.add(np.arange(1200), points)
    index.finish_building()
    assert index.search(points, 1, np.full(150, 255, np.uint8))[1][:, 0].tolist() == list(range(1200))


def test_the_levels_are_as_close_as_those_that_faiss_fits():
    points = np.random.default_rng(0).normal(0, np.linspace(0.01, 1, 128), (8000, 128)).astype(np.float32)
    theirs = faiss.ProductQuantizer(128, 128, 4)
    theirs.train(points)
    errors = (
        np.abs(points[..., None] - levels(points)).min(axis=2),
        theirs.decode(theirs.compute_codes(points)) - points,
    )
    assert np.square(errors[0]).mean() < 1.15 * np.square(errors[1]).mean()


def test_an_outgrown_index_is_retrained_while_tracks_come_and_go(empty, puts, monkeypatch):
    monkeypatch.setattr(vectors, "EXACT_LIMIT", 300)
    monkeypatch.setattr(vectors, "lists_for", lambda count: 300 if count < 900 else 600)
    shards = Together(empty.store, 1)
    [index] = shards.indexes
    for part in (puts[:25], puts[25:]):
        assert not index.retrain(empty.store)
        empty.store.write(part)
        shards.find(0)
    train = vectors.VectorIndex.trained

    def meanwhile(*arguments):
        empty.store.write([Remove("3"), put(200, "4"), put(201)])
        assert ids(empty.store, shards.find(201).audio)[0] == "201"
        return train(*arguments)

    monkeypatch.setattr(vectors.VectorIndex, "trained", meanwhile)
    assert index.retrain(empty.store) and not index.retrain(empty.store)
    assert [ids(empty.store, shards.find(n).audio)[0] for n in (0, 149, 200, 201)] == ["0", "149", "4", "201"]
    assert "3" not in ids(empty.store, shards.find(3).audio)
    assert len(index._vectors) == 150 * len(puts[0].audio.features.sets["segments"].data) // 128


def test_an_index_from_before_a_restore_is_dropped_even_once_new_changes_have_passed_it(tmp_path):
    def add(word):
        with samesong.Catalog(tmp_path) as catalog:
            catalog.add(Track(f"{word} {number}", title=f"{word} {number * 7919:x}") for number in range(60))
            return [catalog.query(title=f"{one} 1eef").matches[0].id for one in ("Copper", word)]

    add("Copper")
    backup = (tmp_path / "catalog.db").read_bytes()
    add("Paper")
    index = (tmp_path / "catalog.index").read_bytes()
    (tmp_path / "catalog.db").write_bytes(backup)
    add("Harbour")
    (tmp_path / "catalog.index").write_bytes(index)
    assert add("Harbour") == ["Copper 1", "Harbour 1"]

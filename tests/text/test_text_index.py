import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.utils import murmurhash3_32

from samesong.text import index as index_module
from samesong.text import weighting
from samesong.text.index import TextIndex, blend, query_terms, weigh
from samesong.text.weighting import hash_strings
from samesong.types import Track

SYLLABLES = ["ka", "lom", "ri", "sten", "du", "mar", "po", "thi", "wen", "gal"]
both_signals = pytest.mark.parametrize("signal", ["title", "lyrics"])


def invent(count, seed=0):
    """Tracks in a made-up language. Many share a title, and some have no text."""
    rng = random.Random(seed)

    def text(length):
        return " ".join("".join(rng.choices(SYLLABLES, k=2)) for _ in range(length))

    titles = [None, *(text(rng.randint(1, 3)) for _ in range(count // 3 + 1))]
    return [
        Track(f"t{i}", title=rng.choice(titles), lyrics=text(30) if i % 5 else None) for i in range(count)
    ]


def build(signal, tracks, slots=None):
    index = TextIndex(signal)
    index.add(np.arange(len(tracks)) if slots is None else slots, tracks)
    return index


def find(shards, track, k=10):
    """The whole query, as a sharded catalog runs it: {slot: relevance}, best first."""
    signal = shards[0].signal
    terms, weights = query_terms(signal, track)
    counts, frequencies = zip(*(shard.statistics(terms) for shard in shards), strict=True)
    query = weigh(signal, terms, weights, sum(counts), sum(frequencies))
    hits = [hit for shard in shards for hit in zip(*shard.search(*query, k), strict=True)]
    hits.sort(key=lambda hit: -hit[1])
    return {int(slot): value for slot, value in hits if value >= hits[:k][-1][1]}


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text()))
def test_hashes_are_those_of_scikit_learn(strings):
    expected = [murmurhash3_32(string, positive=True) for string in strings]
    assert hash_strings(strings) == expected


@both_signals
def test_search_gives_the_best_cosines(signal):
    tracks = invent(120)
    index = build(signal, tracks)
    vectors = [dict(zip(*query_terms(signal, track), strict=True)) for track in tracks]
    for track in tracks[:20]:
        terms, weights = query_terms(signal, track)
        terms, weights = weigh(signal, terms, weights, *index.statistics(terms))
        cosines = np.array(
            [
                np.dot(weights, [vector.get(term, 0) for term in terms])
                / (np.linalg.norm(list(vector.values())) or 1)
                for vector in vectors
            ]
        )
        slots, relevance = index.search(terms, weights, 10)
        assert relevance.dtype == np.float32
        assert len(slots) >= min(10, np.count_nonzero(cosines))
        assert relevance == pytest.approx(cosines[slots], abs=0.01)
        assert relevance == pytest.approx(np.sort(cosines)[::-1][: len(slots)], abs=0.01)


@both_signals
@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.integers(1, 12) | st.lists(st.integers(0, 60), max_size=6), max_size=20))
def test_any_history_equals_a_fresh_index_of_what_is_left(signal, steps):
    tracks = invent(240)
    index, live, added = TextIndex(signal), {}, 0
    for step in steps:
        if isinstance(step, int):
            index.add(np.arange(added, added + step), tracks[added : added + step])
            live.update({slot: tracks[slot] for slot in range(added, added + step)})
            added += step
        else:
            index.remove(np.array(step))
            live = {slot: track for slot, track in live.items() if slot not in step}

    fresh = build(signal, list(live.values()), np.array(list(live)))
    held = [set(query_terms(signal, track)[0].tolist()) for track in live.values()]
    for track in tracks[:4]:
        terms, _ = query_terms(signal, track)
        count, frequencies = index.statistics(terms)
        assert count == sum(map(bool, held))
        assert frequencies.tolist() == [sum(term in each for each in held) for term in terms.tolist()]
        assert find([index], track) == find([fresh], track)


@both_signals
@pytest.mark.parametrize("postings", [10**6, 100], ids=["all terms", "rare terms"])
def test_shards_and_small_segments_rank_exactly_as_one_index(signal, postings, monkeypatch):
    monkeypatch.setattr(weighting, "_MAX_QUERY_POSTINGS", postings)
    tracks = invent(300)
    whole = build(signal, tracks)
    monkeypatch.setattr(index_module, "MAX_DOCUMENTS", 16)
    shards = [build(signal, tracks[i::3], np.arange(300)[i::3]) for i in range(3)]
    found = [find([whole], track, 5) for track in tracks[:40]]
    assert sum(map(bool, found)) > 20
    assert [find(shards, track, 5) for track in tracks[:40]] == found


def test_ties_do_not_follow_the_order_of_adding():
    tracks = [Track(f"t{i}", title="Blue Road") for i in range(200)]
    forward, backward = (
        {order[slot].id: value for slot, value in find([build("title", order)], tracks[0]).items()}
        for order in (tracks, tracks[::-1])
    )
    assert forward == backward
    assert 10 <= len(forward) < 20


@pytest.mark.parametrize(
    ("query", "title"),
    [
        ("Lihgthouse", "Lighthouse"),
        ("Ann Lee - Blue Road (Official Video)", "Blue Road - 2011 Remaster"),
        ("青い道の歌", "青い道"),
        ("Mazurka Op.7/5", "Mazurkas, Op. 7: No. 5 in C Major"),
    ],
)
def test_altered_titles_are_retrieved_first(query, title):
    decoys = ["Light of Day", "Ann Lee - Salt (Official Video)", "赤い花の歌", "Mazurka, Op. 24 No. 5"]
    tracks = [Track(text, title=text) for text in (title, *decoys)] + invent(50)
    assert next(iter(find([build("title", tracks)], Track("query", title=query)))) == 0


@pytest.mark.parametrize("first", [0x0E01, 0x3042, 0x4E00], ids=["thai", "kana", "ideographs"])
def test_an_excerpt_without_spaces_is_retrieved_first(first):
    rng = random.Random(0)
    tracks = [
        Track(f"t{i}", lyrics="".join(chr(first + rng.randrange(40)) for _ in range(200))) for i in range(20)
    ]
    excerpt = Track("query", lyrics=tracks[7].lyrics[33:120])
    assert next(iter(find([build("lyrics", tracks)], excerpt))) == 7


@both_signals
@pytest.mark.parametrize("count", [0, 90])
def test_a_mapped_snapshot_answers_and_changes_as_the_original(signal, count, tmp_path):
    tracks = invent(120)
    index = TextIndex(signal)
    for slot in range(count):
        index.add(np.array([slot]), [tracks[slot]])
    index.remove(np.array([1, 2]))
    mapped = {}
    for name, array in index.to_arrays().items():
        np.save(tmp_path / name, array, allow_pickle=False)
        mapped[name] = np.load(tmp_path / f"{name}.npy", mmap_mode="r")
    restored = TextIndex.from_arrays(signal, mapped)
    assert restored.nbytes == index.nbytes
    for each in (index, restored):
        each.remove(np.array([3]))
        each.add(np.arange(110, 120), tracks[110:])
    assert [find([restored], track) for track in tracks] == [find([index], track) for track in tracks]


def test_one_add_leaves_a_large_segment_alone():
    tracks = invent(501)
    arrays = build("title", tracks[:500]).to_arrays()
    index = TextIndex.from_arrays("title", arrays)
    index.add(np.array([500]), [Track("new", title="Blue Road")])
    assert len(index.to_arrays()["sizes"]) == 2
    assert np.array_equal(index.to_arrays()["sizes"][:1], arrays["sizes"])


def test_removal_gives_the_space_back():
    index = build("lyrics", invent(200))
    full = index.nbytes
    for slot in range(180):
        index.remove(np.array([slot]))
    assert index.nbytes < full / 3
    index.remove(np.arange(1000))
    assert index.nbytes == 0


@pytest.mark.parametrize("slots", [[5, 4], [3, 4], [7]])
def test_bad_slots_are_refused(slots):
    index = build("title", [Track("a", title="Blue Road")], np.array([3]))
    with pytest.raises(ValueError, match="slot"):
        index.add(np.array(slots), invent(2))


@both_signals
def test_blend_rises_with_both_from_zero_to_one(signal):
    grid = blend(signal, *np.meshgrid(np.linspace(0, 1, 11), np.linspace(0, 1, 11)))
    assert (grid[0, 0], grid[-1, -1]) == (0, 1)
    assert (np.diff(grid, axis=0) > 0).all()
    assert (np.diff(grid, axis=1) > 0).all()

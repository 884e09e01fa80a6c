"""Grouping, on graphs drawn by hand and at random."""

import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from samesong import Segment
from samesong.dedup.clustering import Edge, cluster
from samesong.ranking.evidence import PairEvidence

DURATIONS = dict.fromkeys(range(200), 200.0)


def cover(a, b, score=0.9, start=0, end=200):
    return Edge(a, b, PairEvidence(3, segments=(Segment(start, end, 0, 200),)), score, "cover")


def copy(a, b, shares=(1, 1), start=0):
    segments = (Segment(start, start + 200 * shares[0], 0, 200 * shares[1]),)
    return Edge(a, b, PairEvidence(4, None, None, None, *shares, segments=segments), 1, "duplicate")


def decided(a, b, decision):
    verdict = {"reject": "none", "duplicate": "duplicate"}.get(decision, "cover")
    return Edge(a, b, PairEvidence(), float(decision != "reject"), verdict, decision)


def clique(keys):
    return [cover(a, b) for a, b in itertools.combinations(keys, 2)]


def works(*edges):
    return cluster(edges, DURATIONS).works


@pytest.mark.parametrize(("m", "n"), [(2, 2), (2, 3), (3, 3), (2, 12), (2, 40), (9, 20)])
def test_one_false_link_does_not_chain_two_works(m, n):
    first, second = list(range(m)), list(range(m, m + n))
    assert works(*clique(first), *clique(second), cover(0, m)) == [first, second]


@pytest.mark.parametrize(("m", "n"), [(2, 2), (2, 5), (6, 6)])
def test_a_track_that_matches_all_of_two_works_does_not_chain_them(m, n):
    first, second = list(range(m)), list(range(m, m + n))
    found = works(*clique(first), *clique(second), *(cover(99, key) for key in first + second))
    assert [[key for key in group if key != 99] for group in found] == [first, second]


def test_a_medley_of_lone_songs_goes_with_the_one_that_it_has_most_of():
    assert works(cover(0, 1, end=80), cover(0, 2, start=85)) == [[0, 2]]


@pytest.mark.parametrize(("size", "density"), [(3, 1), (4, 0.8), (8, 0.7), (30, 0.4), (150, 0.15)])
@pytest.mark.parametrize("seed", range(3))
def test_a_work_with_missing_links_stays_whole(size, density, seed):
    edges = clique(range(size))
    edges = random.Random(seed).sample(edges, round(density * len(edges)))
    assert works(*edges) == [sorted({key for edge in edges for key in edge[:2]})]


def test_copies_count_as_one_recording():
    assert cluster([copy(0, 1), copy(1, 2)], DURATIONS) == ([[0, 1, 2]], [])
    edges = [copy(0, 1), copy(2, 3), *(cover(a, b) for a in (0, 1) for b in (2, 3))]
    assert cluster(edges, DURATIONS) == ([[0, 1], [2, 3]], [[0, 1, 2, 3]])


def test_edits_join_their_recording_but_clips_and_compilations_do_not():
    assert cluster([copy(0, 1, (0.4, 1)), copy(0, 2, (0.1, 1))], DURATIONS).recordings == [[0, 1]]
    halves = [copy(side, part, (0.5, 1), start) for side in (0, 1) for part, start in ((2, 0), (3, 100))]
    assert cluster([copy(0, 1), *halves], DURATIONS).recordings == [[0, 1]]


def test_a_recording_and_a_clip_of_it_are_no_work_until_a_cover_comes():
    assert works(copy(0, 1, (0.1, 1))) == []
    assert works(copy(0, 1, (0.1, 1)), cover(0, 2)) == [[0, 1, 2]]


def test_decisions_overrule_the_links():
    assert works(cover(0, 1), cover(1, 2, 0.85), decided(0, 2, "reject")) == [[0, 1]]
    assert works(*clique([0, 1, 2]), *clique([3, 4, 5]), decided(0, 3, "confirm")) == [list(range(6))]
    assert cluster([copy(0, 1), copy(1, 2), decided(0, 2, "cover")], DURATIONS) == ([[0, 1]], [[0, 1, 2]])
    assert cluster([decided(0, 1, "duplicate")], DURATIONS).recordings == [[0, 1]]


pairs = st.lists(st.integers(0, 11), min_size=2, max_size=2, unique=True).map(
    lambda pair: tuple(sorted(pair))
)


@given(st.dictionaries(pairs, st.sampled_from(["cover", "cover", "copy", "reject"])), st.randoms())
def test_groups_ignore_order_and_other_parts_and_respect_rejections(kinds, rng):
    make = {"cover": cover, "copy": copy, "reject": lambda a, b: decided(a, b, "reject")}
    edges = [make[kind](*pair) for pair, kind in kinds.items()]
    found = cluster(edges, DURATIONS)
    more = cluster([*clique(range(20, 30)), *rng.sample(edges, len(edges))], DURATIONS)
    assert (more.recordings, more.works[:-1]) == found
    for groups in found:
        assert sum(map(len, groups)) == len(set().union(*groups))
        assert not any(
            set(pair) <= set(group) for pair in kinds for group in groups if kinds[pair] == "reject"
        )

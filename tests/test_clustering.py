"""Grouping, on graphs drawn by hand and at random."""

import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from samesong import Segment
from samesong.catalog.evidence import PairEvidence
from samesong.dedup.fidelity import Member
from samesong.dedup.recordings import find_recordings
from samesong.dedup.works import find_works
from samesong.matching.links import JudgedLink


def cover(a, b, strength=3, start=0, end=200):
    return JudgedLink(a, b, PairEvidence(strength, segments=(Segment(start, end, 0, 200),)), 0.9, "cover")


def copy(a, b, shares=(1, 1), start=0, relation="copy"):
    evidence = PairEvidence(
        4,
        relation=relation,
        query_share=shares[0],
        match_share=shares[1],
        query_own=200 * (1 - shares[0]),
        match_own=200 * (1 - shares[1]),
        segments=(Segment(start, start + 200 * shares[0], 0, 200 * shares[1]),),
    )
    return JudgedLink(a, b, evidence, 1, "duplicate")


def part(whole, inside, share, start=0):
    return copy(whole, inside, (share, 1), start, "excerpt")


def decided(a, b, decision):
    verdict = {"reject": "none", "duplicate": "duplicate"}.get(decision, "cover")
    return JudgedLink(a, b, PairEvidence(), float(decision != "reject"), verdict, decision)


def cluster(links):
    keys = {key for link in links for key in link[:2]}
    members = {key: Member(key, f"{key:03}", None, None, 0, 200.0, None, "flac", None, None) for key in keys}
    recordings = find_recordings(links, members)
    return tuple(
        sorted(sorted(one.keys) for one in found)
        for found in (recordings, find_works(links, recordings, members))
    )


def clique(keys):
    return [cover(a, b) for a, b in itertools.combinations(keys, 2)]


def works(*edges):
    return cluster(edges)[1]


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
    assert cluster([copy(0, 1), copy(1, 2)]) == ([[0, 1, 2]], [])
    edges = [copy(0, 1), copy(2, 3), *(cover(a, b) for a in (0, 1) for b in (2, 3))]
    assert cluster(edges) == ([[0, 1], [2, 3]], [[0, 1, 2, 3]])


def test_edits_join_their_recording_but_clips_and_compilations_do_not():
    assert cluster([copy(0, 1, (0.4, 1)), part(0, 2, 0.1)])[0] == [[0, 1]]
    halves = [part(side, inside, 0.5, start) for side in (0, 1) for inside, start in ((2, 0), (3, 100))]
    assert cluster([copy(0, 1), *halves])[0] == [[0, 1]]


def test_a_short_file_never_joins_two_long_ones():
    assert cluster([copy(0, 2, (0.6, 1)), copy(1, 2, (0.6, 1)), copy(0, 1, (0.6, 0.6))]) == ([[0, 2]], [])


def test_small_losses_do_not_add_up_along_a_chain_of_copies():
    recordings, _ = cluster([copy(key, key + 1, (0.99, 0.99)) for key in range(20)])
    assert max(map(len, recordings)) <= 3


def test_a_recording_and_a_clip_of_it_are_no_work_until_a_cover_comes():
    assert works(part(0, 1, 0.1)) == []
    assert works(part(0, 1, 0.1), cover(0, 2)) == [[0, 1, 2]]


def test_a_cover_of_a_shared_intro_draws_in_neither_song():
    intros = [part(song, 2, 0.3) for song in (0, 1)]
    assert works(*intros, cover(0, 3, end=60), cover(1, 3, end=60), cover(2, 3)) == [[2, 3]]
    assert works(*intros, cover(0, 3, start=60), cover(1, 4, start=60)) == [[0, 3], [1, 4]]


def test_decisions_overrule_the_links():
    assert works(cover(0, 1), cover(1, 2, 2.5), decided(0, 2, "reject")) == [[0, 1]]
    assert works(*clique([0, 1, 2]), *clique([3, 4, 5]), decided(0, 3, "confirm")) == [list(range(6))]
    assert cluster([copy(0, 1), copy(1, 2), decided(0, 2, "cover")]) == ([[0, 1]], [[0, 1, 2]])
    assert cluster([decided(0, 1, "duplicate")])[0] == [[0, 1]]


pairs = st.lists(st.integers(0, 11), min_size=2, max_size=2, unique=True).map(
    lambda pair: tuple(sorted(pair))
)


@given(st.dictionaries(pairs, st.sampled_from(["cover", "cover", "copy", "reject"])), st.randoms())
def test_groups_ignore_order_and_other_parts_and_respect_rejections(kinds, rng):
    make = {"cover": cover, "copy": copy, "reject": lambda a, b: decided(a, b, "reject")}
    edges = [make[kind](*pair) for pair, kind in kinds.items()]
    found = cluster(edges)
    more = cluster([*clique(range(20, 30)), *rng.sample(edges, len(edges))])
    assert (more[0], more[1][:-1]) == found
    for groups in found:
        assert sum(map(len, groups)) == len(set().union(*groups))
        assert not any(
            set(pair) <= set(group) for pair in kinds for group in groups if kinds[pair] == "reject"
        )

"""The queue of links whose scores are set here, against what a scan of them gives."""

import itertools
import tempfile

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import samesong
from samesong import Track
from samesong.catalog.changes import Put
from samesong.catalog.checks import Check
from samesong.catalog.evidence import PairEvidence
from samesong.catalog.links import Link
from samesong.dedup import queue
from samesong.dedup.doubts import WEAK
from samesong.dedup.linking import save_links

PAIRS = list(itertools.combinations("abcdef", 2))


def link(catalog, strengths):
    links = [
        Link(*map(catalog.store.record, pair), PairEvidence(audio=audio)) for pair, audio in strengths.items()
    ]
    save_links(catalog.store, links, [], Check())


def every_page(catalog, **how):
    page, items = None, []
    while not page or page.after:
        page = catalog.queue(**how, after=page and page.after)
        items += page.items
    return items


@settings(max_examples=25)
@given(
    st.dictionaries(st.sampled_from(PAIRS), st.sampled_from([1.0, 1.5, 1.7, 1.9, 2.0, 2.1, 3.0]), max_size=7)
)
def test_the_stored_queue_is_that_of_all_the_links_in_any_order(strengths):
    with (
        tempfile.TemporaryDirectory() as folder,
        samesong.Catalog(folder) as catalog,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(queue, "PAGE", 2)
        catalog.store.write([Put(Track(id, title=id)) for id in "abcdef"])
        for pair, audio in strengths.items():
            link(catalog, {pair: audio})
        pairs = {(one.query, one.match.id): one.match for one in catalog.pairs()}
        work = {id: group.id for group in catalog.groups() for id in group.tracks}
        bridges = set(
            map(frozenset, nx.bridges(nx.Graph(p for p, one in pairs.items() if one.verdict == "cover")))
        )
        wanted = {
            pair: "weak" if one.verdict == "cover" else "possible"
            for pair, one in pairs.items()
            for together in [work.get(pair[0], 0) == work.get(pair[1], 1)]
            if (one.verdict == "possible" and not together)
            or (together and one.score < WEAK and frozenset(pair) in bridges)
        }
        items = every_page(catalog)
        assert {(one.pair.query, one.pair.match.id): one.need for one in items} == wanted
        assert len(items) == catalog.queue().waiting == len(wanted)
        assert {
            (one.pair.query, one.pair.match.id) for one in every_page(catalog, show="all")
        } == pairs.keys()


def test_likelier_mistakes_come_first_and_so_does_an_exact_title(empty):
    titles = {"a": "A Day Tripper Again", "c": "Can’t Stop", "e": "Day Tripper", "g": "東京の夜"}
    empty.store.write([Put(Track(id, title=titles.get(id, "x"), artist="Beatles")) for id in "abcdefgh"])
    link(empty, {("a", "b"): 1.5, ("c", "d"): 1.9, ("e", "f"): 2.0, ("g", "h"): 1.7})

    def firsts(**how):
        return "".join(one.pair.query for one in empty.queue(**how).items)

    wrong = {one.query: abs((one.match.verdict == "cover") - one.match.score) for one in empty.pairs()}
    assert firsts() == "".join(sorted("aceg", key=wrong.get, reverse=True)) and firsts(show="weak") == "e"
    assert [firsts(search=text) for text in ("day tripper", "Can't", "京の", "?")] == ["ea", "c", "g", ""]
    assert sorted(firsts(search="Beatles, Day Tripper")) == ["a", "e"]

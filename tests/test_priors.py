"""What makes a pair likelier before its audio is weighed: the catalog, a composer, or a third version."""

import numpy as np
import pytest

from samesong import Track
from samesong.catalog.changes import Audio, Put, Remove
from samesong.catalog.evidence import PairEvidence
from samesong.features import tonal
from samesong.features.descriptors import Features
from samesong.ingest.extraction import describe, null_level
from samesong.matching.verdicts import judge
from samesong.text.composers import shared_composer


@pytest.mark.parametrize(
    ("a", "b", "shared"),
    [
        ("Lennon/McCartney", "John Lennon, Paul McCartney", 1),
        ("Lennon, John", "JOHN LENNON", 1),
        ("J.S. Bach", "Johann Sebastian Bach", 1),
        ("Carole King & Gerry Goffin", "Gerry Goffin; Michael Masser", 1),
        ("Dvořák", "Antonin Dvorak", 1),
        ("Lennon, John", "John Denver", 0),
        ("John Lennon", "Elton John", 0),
        ("Traditional", "Traditional", None),
        ("Various Artists", "Various Artists", None),
        ("Ann Lee", None, None),
    ],
)
def test_credits_share_a_composer(a, b, shared):
    assert shared_composer(a, b) == shared_composer(b, a) == shared


def test_a_composer_lifts_good_audio_in_a_large_catalog_and_never_makes_a_cover_alone():
    assert [judge(PairEvidence(2.4, composer=one), 10**6)[1] for one in (0, 1)] == ["none", "cover"]
    assert judge(PairEvidence(1.3, composer=1), 100)[1] == "none"
    assert judge(PairEvidence(title=1, composer=1), 100)[1] == "possible"


def test_a_composer_is_shown_stored_and_used_only_with_titles(catalog, songs):
    catalog.add([Track(id, str(songs[id]), composer="Ann Lee") for id in ("one", "one-cover")], jobs=1)
    catalog.dedup()
    assert catalog.links("one")[0].evidence.composer == 1
    with_it, without = (
        catalog.compare("one", "one-cover", use=use, as_size=10**12) for use in ("audio,title", "audio")
    )
    assert (with_it.evidence.composer, without.evidence.composer) == (1, None)
    assert with_it.score > without.score


def scores(catalog):
    return [
        match.score for match in (*catalog.query(id="one", min_score=0).matches[:3], *catalog.links("one"))
    ]


def test_tracks_without_audio_do_not_count_against_audio(catalog):
    catalog.dedup()
    before = scores(catalog)
    catalog.store.write([Put(Track(f"text {number}", title=f"Song {number}")) for number in range(2000)])
    assert scores(catalog) == before
    catalog.store.write([Put(Track("three", title="Now a title")), Remove("four"), Remove("text 1")])
    assert catalog.store.counters().size == (2004, 5)


def put(id, values):
    frames = tonal.pack(values)
    return Put(
        Track(id, id),
        audio=Audio(id, Features(len(frames) / tonal.FRAME_RATE, describe(frames, null_level(frames), b""))),
    )


def test_a_third_version_vouches_for_a_weak_link_but_a_medley_does_not(empty):
    rng = np.random.default_rng(0)
    verse, chorus, bridge, other = (
        np.repeat(rng.normal(0, 3, (n, 4, 12)), 4, axis=0) for n in (40, 9, 40, 40)
    )

    def played(id, *parts):
        return put(id, (values := np.concatenate(parts)) + rng.normal(0, 3, values.shape))

    empty.store.write(
        [played("first", verse, chorus), played("last", chorus, bridge), played("other", other)]
    )

    def found():
        return {
            one.id: (one.verdict, one.vouched_by) for one in empty.query(id="first", as_size=10**9).matches
        }

    assert found() == {}
    empty.store.write([played("medley", verse, chorus, bridge, other)])
    assert found() == {"medley": ("cover", None), "last": ("cover", "medley")}
    empty.review("first", "medley", "reject")
    assert found() == {}

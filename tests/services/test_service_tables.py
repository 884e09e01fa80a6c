"""The states of queued changes and the stored links, on both databases."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import psycopg
import pytest
from servers import wait_until

from samesong import Segment, Track
from samesong.catalog import outbox
from samesong.catalog.changes import Audio, Put, Remove
from samesong.catalog.checks import Check
from samesong.catalog.decisions import decide
from samesong.catalog.evidence import PairEvidence
from samesong.catalog.links import Link, partners, write_links
from samesong.catalog.remarks import Remark
from samesong.catalog.renaming import Move, rename
from samesong.catalog.store import Store
from samesong.catalog.submissions import Submissions
from samesong.dedup.linking import save_links
from samesong.features.descriptors import DescriptorSet, Features
from samesong.matching.links import stored_matches
from samesong_services.runtime.settings import Settings
from samesong_services.verification.publishing import MatchPublisher

STRONG = PairEvidence(3.0, semitones=2, tempo_ratio=1.25, segments=(Segment(1, 2, 3, 4),))


def matches(store, id):
    return stored_matches(store, store.record(id).key)


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path, servers):
    location = tmp_path if request.param == "sqlite" else servers.postgres.create(tmp_path.name.lower())
    with closing(Store(location, create=True)) as store:
        yield store


def test_a_late_note_never_undoes_a_later_state(store):
    submissions = Submissions(store)

    def state():
        return submissions.statuses(["a"])["a"][1:5]

    def put(revision):
        return Put(Track("a"), revision)

    submissions.apply([Put(Track("a", title="A"), 10)])
    submissions.queue([put(10)])
    assert state() == (10, "indexed", "added", None)
    submissions.fail([(put(20), "corrupt")])
    submissions.queue([put(20), put(15)])
    assert state() == (20, "failed", None, "corrupt")
    assert [submissions.settled("a", revision) for revision in (5, 10, 15, 20)] == [True, True, False, True]
    assert submissions.info("a").track.title == "A"
    submissions.retry(put(20))
    assert state() == (20, "queued", None, None)
    submissions.apply([Remove("a", 30), Put(Track("a", title="Late"), 20)])
    submissions.fail([(put(20), "corrupt")])
    assert state() == (30, "removed", "removed", None)


def test_a_link_reads_from_both_sides_and_only_while_both_versions_are_current(store):
    store.write([Put(Track(id, title=id)) for id in "ab"])
    first, old = store.record("a"), store.record("b")
    write_links(store, [Link(first, old, STRONG)], {})
    [forward], [backward] = matches(store, "a"), matches(store, "b")
    assert (forward.id, forward.semitones, forward.segments) == ("b", 2, STRONG.segments)
    assert (backward.id, backward.tempo_ratio, backward.segments) == ("a", 0.8, (Segment(3, 4, 1, 2),))

    store.write([Put(Track("b", title="new"))])
    assert matches(store, "a") == [] and partners(store, first) == (set(), {old.key})
    new = store.record("b")
    write_links(store, [Link(first, new, STRONG)], {"b": new.sequence})
    write_links(store, [Link(first, old, PairEvidence(0.0))], {"b": old.sequence})  # from a slower matcher
    assert [match.title for match in matches(store, "a")] == ["new"]
    assert partners(store, first) == ({new.key}, {new.key})

    store.write([Remove("b")])
    assert matches(store, "a") == []
    write_links(store, [], {"b": store.counters().sequence})
    assert partners(store, first) == (set(), set())


def test_tracks_swap_their_ids_with_their_links_and_decisions(store):
    features = Features(9.0, {"tonal": DescriptorSet("tonal", 1, 1.0, b"")})
    store.write([Put(Track(id, id), audio=Audio(f"of {id}", features)) for id in "abc"])
    write_links(store, [Link(store.record("a"), store.record("b"), STRONG)], {})
    decide(store, "a", "c", "confirm", Remark())
    moves = [Move("a", "b", "of a", ""), Move("b", "a", "of b", ""), Move("c", "d", "of c", "")]
    assert rename(store, moves) == set("abd")
    assert {match.id: match.semitones for match in matches(store, "b")} == {"a": 2, "d": None}
    assert (sorted(store.ids()), store.counters().size.tracks) == (["a", "b", "d"], 3)


def test_a_record_of_matches_keeps_the_best_that_fit(store):
    store.write([Put(Track(f"{number:03}", title="x" * 1000, path="/" * 4000)) for number in range(200)])
    first, *others = sorted(store.by_id(list(store.ids())), key=lambda record: record.track.id)
    sent = []
    publisher = SimpleNamespace(
        publish=lambda topic, records: sent.extend(records if topic == "matches" else ())
    )
    save_links(store, [Link(first, other, STRONG) for other in others], [first], Check())
    MatchPublisher(store, publisher, Settings(catalog="unused"), lambda: None)._step()
    [(_, message)] = sent
    assert message.truncated and 890_000 < message.ByteSize() <= 900_000
    assert [match.id for match in message.matches[:2]] == ["001", "002"]


def test_a_track_is_published_again_unless_its_publisher_sent_the_last_word(store):
    store.write([Put(Track("a", title="A"))])
    outbox.republish(store, ["a"])
    claimed = outbox.claim(store, 60)
    outbox.republish(store, ["a"])
    assert claimed and not outbox.claim(store, 60)  # one publisher at a time
    outbox.release(store, claimed, published=True)
    stalled = outbox.claim(store, -1)
    outbox.release(store, outbox.claim(store, 60), published=True)
    assert stalled and not outbox.backlog(store)
    outbox.release(store, stalled, published=True)  # what it has only now sent is out of date
    assert outbox.claim(store, 60).keys() == claimed.keys()


def test_a_write_stores_its_descriptors_before_it_waits_for_another(servers):
    features = Features(1, {"tonal": DescriptorSet("tonal", 1, 1, bytes(28))})
    location = servers.postgres.create("waiting")
    with closing(Store(location, create=True)) as store, ThreadPoolExecutor(1) as pool:
        with psycopg.connect(location) as other:
            other.execute("SELECT * FROM counters FOR UPDATE")
            written = pool.submit(store.write, [Put(Track("a", "/a"), audio=Audio("hash", features))])
            held = (
                "SELECT count(*) FROM pg_locks WHERE relation = 'descriptors'::regclass AND mode ~ 'RowExcl'"
            )
            wait_until(lambda: other.execute(held).fetchone()[0], "the descriptors", 30)
            assert not written.done()
        assert written.result() == ["added"]

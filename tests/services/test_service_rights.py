"""Limited tokens, matching between collections, uploads, erasure and imports, on real servers."""

import json
import shutil
from pathlib import Path

import grpc
import pytest
from cluster import Cluster
from pydantic import ValidationError
from servers import wait_until

import samesong
from samesong import InputError, Track, TrackNotFoundError
from samesong.catalog.changes import new_revision
from samesong.remote import ServerError
from samesong.remote.v1 import ingestion_pb2, verification_pb2
from samesong.remote.v1.events_pb2 import DeadLetter, TrackChange, TrackMatched
from samesong_services.runtime.access import Grant
from samesong_services.runtime.settings import Settings

OWN, READER, TENANT = (f"{name}-token-for-these-tests" for name in ("own", "reader", "tenant"))


@pytest.fixture(scope="module")
def cluster(servers, music, tracks, tmp_path_factory):
    """Its catalog is imported: the first three works' originals as the reference, and a decision."""
    folder = tmp_path_factory.mktemp("exported")
    with samesong.Catalog(folder) as catalog:
        catalog.add(tracks[:6:2], collection="reference", jobs=1)
        catalog.review("original-1", "original-2", "cover")
        groups = catalog.dedup()
        catalog.export_to(folder / "all.export")
    grants = [{"token": READER, "read_only": True}, {"token": TENANT, "collections": ["uploads"]}]
    settings = {
        "token": OWN,
        "tokens": json.dumps(grants),
        "between": "uploads:reference",
        "audio_roots": music,
    }
    with (
        Cluster(servers, jobs=1, kafka_partitions=2, **settings) as cluster,
        cluster.start().client() as client,
    ):
        assert client.import_from(folder / "all.export") == 3 and client.groups() == groups
        yield cluster


@pytest.fixture
def own(cluster):
    with cluster.client() as client:
        yield client
        client.remove([id for id in client.ids() if not id.startswith("original")])


@pytest.fixture
def tenant(cluster):
    with cluster.client(token=TENANT) as client:
        yield client


def uploads(cluster):
    return set(map(str, (cluster.folder / "uploads").glob("*")))


def test_uploads_are_matched_against_the_reference_alone(cluster, own, tracks):
    own.add(tracks[1], Track("stolen", tracks[0].path), collection="uploads")
    own.add(Track("aside", tracks[0].path))
    cluster.drain()
    latest = {one.id: one for one in cluster.messages("matches", TrackMatched)}
    assert [[(m.id, m.collection) for m in latest[id].matches] for id in ("cover-0", "stolen")] == [
        [("original-0", "reference")]
    ] * 2
    assert not latest["aside"].matches


def test_a_limited_token_is_answered_as_by_a_catalog_of_its_own(own, tenant, tracks, tmp_path):
    mine = [
        Track("stolen", tracks[0].path, "Paper Moon", isrc="X1"),
        Track("sung", tracks[1].path, isrc="X1"),
    ]
    tenant.add(mine, Track("words", title="Northern Line Blues"))
    own.add(Track("original-0", isrc="X1", work_id="T1", fields={"Secret": "yes"}), patch=True)
    own.dedup()

    def answers(catalog):
        def plain(value):
            return (
                repr(value)
                .replace(repr(catalog.info("stolen").track.path), "")
                .replace(repr(catalog.info("sung").track.path), "")
            )

        queries = [catalog.query(id="sung", min_score=0), catalog.query(title="Northern Line", min_score=0)]
        queries += [catalog.query(tracks[2].path), catalog.timeline(tracks[2].path), catalog.audit()]
        groups = [(one.kind, one.tracks, one.reason) for one in catalog.groups()]
        listed = [
            sorted(catalog.ids()),
            catalog.links("stolen"),
            catalog.pairs(),
            catalog.notices(),
            catalog.summary(),
        ]
        return list(map(plain, (*queries, groups, *listed, list(catalog.tracks(where={"isrc": "x1"})))))

    with samesong.Catalog(tmp_path / "alone") as alone:
        held = {one.id: one for one in (*mine, Track("words", title="Northern Line Blues"))}
        alone.add([held[id] for id in tenant.ids()], collection="uploads", jobs=1)
        alone.dedup()
        assert answers(tenant) == answers(alone)
    for id in ("original-0", "nobody"):
        for call in (
            tenant.info,
            tenant.links,
            tenant.groups,
            lambda id: tenant.review("sung", id, "reject"),
        ):
            with pytest.raises(TrackNotFoundError):
                call(id)
        assert tenant.remove(id, erase=True) == [] and not tenant.subjects([id]) and not tenant.pairs([id])
    for how in ({"within": "reference"}, {"within": "nothing"}, {"where": {"secret": "yes"}}):
        with pytest.raises(InputError, match=r"there are uploads$|no track has a field"):
            tenant.query(title="Paper Moon", **how)


def test_a_limited_token_changes_only_its_own(cluster, own, tenant, tracks):
    before = list(own.tracks())
    results = tenant.add(
        Track("original-0", title="Mine"),
        Track("new", title="Mine", collection="reference"),
        Track("borrowed", tracks[0].path),
        upload=False,
    )
    for result, cause in zip(results, ("not free", "not for the collection", "must upload"), strict=True):
        assert result.outcome == "failed" and cause in result.message
    change = TrackChange(revision=new_revision(), remove="original-0", within=["uploads"])
    cluster.produce([(b"original-0", change.SerializeToString())])
    cluster.drain()
    assert (
        list(own.tracks()) == before and "not free" in cluster.messages("dead-letters", DeadLetter)[-1].reason
    )


def test_each_token_may_make_only_its_calls(cluster, tenant, tracks, tmp_path):
    with cluster.client(token=READER) as reader:
        assert reader.query(tracks[1].path).matches[0].id == "original-0" and reader.audit() == []
        assert reader.export_to(tmp_path / "all.export") == 3
        for call in (
            lambda: reader.add(Track("x", title="x")),
            lambda: reader.remove("original-0"),
            lambda: reader.review("original-0", "original-1", "reject"),
            lambda: reader.import_from(tmp_path / "all.export"),
            lambda: tenant.export_to(tmp_path / "mine.export"),
            reader.dedup,
            tenant.dedup,
        ):
            with pytest.raises(ServerError) as failure:
                call()
            assert failure.value.code == grpc.StatusCode.PERMISSION_DENIED
    full, files = Grant(token=OWN), (ingestion_pb2.DESCRIPTOR, verification_pb2.DESCRIPTOR)
    assert all(
        full.allows(call.name)
        for file in files
        for one in file.services_by_name.values()
        for call in one.methods
    )
    assert not any(map(full.allows, ("CountTerms", "Search", "Align")))


@pytest.mark.parametrize(
    "settings",
    [
        {"tokens": [{"token": READER}]},
        {"token": OWN, "tokens": [{"token": OWN, "read_only": True}]},
        {"token": OWN, "tokens": [{"token": READER, "readonly": True}]},
        {"token": OWN, "tokens": [{"token": READER, "collections": []}]},
        {"token": OWN, "tokens": [{"token": ""}]},
        {"between": "uploads"},
    ],
)
def test_a_limit_that_would_not_hold_is_refused(settings):
    with pytest.raises(ValidationError):
        Settings(catalog="unused", **settings)


def test_an_upload_is_sent_once_and_lasts_as_long_as_a_track_has_it(cluster, own, tracks, tmp_path):
    file = Path(shutil.copy(tracks[7].path, tmp_path))
    (tmp_path / "bad.wav").write_text("no audio")
    batch = [Track("a", str(file)), Track("bad", str(tmp_path / "bad.wav"))]
    own.add(batch)
    first, path = uploads(cluster), own.info("a").track.path
    assert len(first) == 2 and own.add(batch[0])[0].outcome == "unchanged" and uploads(cluster) == first
    own.add(Track("b", path), upload=False)
    own.remove("a", "bad")
    assert uploads(cluster) == {path}
    own.add(Track("b", tracks[9].path))
    wait_until(lambda: uploads(cluster) == {own.info("b").track.path}, "the replaced upload to go")
    own.add(Track("c", tracks[9].path), upload=False)
    own.remove("b", "c")
    assert not uploads(cluster) and Path(tracks[9].path).exists()


def test_erasure_clears_kafka_and_loses_nothing_else(cluster, own, tracks):
    def traces():
        topics = ("tracks", "indexed", "matches", "dead-letters")
        return {topic for topic in topics for record in cluster.records(topic) if b"Quokka" in record.value}

    missing = tracks[0].path + "-missing"
    own.add(Track("secret", tracks[4].path, "Zanzibar Quokka"), collection="reference")
    own.add(tracks[5], collection="uploads")
    own.add([Track(f"waiting-{at}", missing) for at in range(4)], upload=False)
    own.add(Track("secret", missing, "Quokka Again"), upload=False)
    cluster.drain()
    assert traces() == {"tracks", "matches", "dead-letters"}
    assert own.remove("secret", erase=True) == ["secret"]
    assert not traces() and own.info("secret").state == "erased"
    assert uploads(cluster) == {own.info("cover-2").track.path}
    cluster.drain()
    latest = {one.id: one for one in cluster.messages("matches", TrackMatched)}
    assert [match.id for match in latest["cover-2"].matches] == ["original-2"]
    letters = cluster.run("samesong-service", "replay", "--dry-run").stdout
    assert all(f"waiting-{at}" in letters for at in range(4))

    assert own.add(Track("secret", tracks[4].path, "Quokka"))[0].outcome == "skipped" and not traces()
    change = TrackChange(revision=new_revision(), put={"id": "secret", "title": "Quokka"})
    cluster.produce([(b"secret", change.SerializeToString())])
    wait_until(lambda: not traces(), "another producer's record to go")
    assert "secret" not in list(own.ids())

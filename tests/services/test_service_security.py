"""Safe defaults, and a cluster with tokens, TLS and SASL."""

import json
from contextlib import closing

import grpc
import psutil
import pytest
from cluster import Cluster
from pydantic import ValidationError
from servers import wait_until

from samesong import Track
from samesong.remote import Client, ServerError
from samesong.remote.connection import Connection
from samesong.remote.v1 import candidate_pb2, candidate_pb2_grpc
from samesong_services.runtime.settings import Settings

TOKEN = "a-token-only-for-these-tests"


@pytest.fixture(scope="module")
def cluster(servers):
    settings = {
        "token": TOKEN,
        "tls_certificate": servers.certificates.certificate,
        "tls_key": servers.certificates.key,
        "tls_ca": servers.certificates.authority,
        "kafka": servers.kafka.secure_address,
        "kafka_protocol": "SASL_SSL",
        "kafka_ca": servers.certificates.authority,
        "kafka_username": servers.kafka.user,
        "kafka_password": servers.kafka.password,
        "log_level": "debug",
        "jobs": 1,
    }
    with Cluster(servers, **settings) as cluster:
        yield cluster.start()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"host": "0.0.0.0"}, "SAMESONG_TOKEN is needed"),
        ({"host": "::"}, "SAMESONG_TOKEN is needed"),
        ({"host": "localhost.example"}, "SAMESONG_TOKEN is needed"),
        ({"token": "too-short"}, "at least 16"),
        ({"tls_key": __file__}, "go together"),
        ({"kafka_password": "unused"}, "go with a SASL"),
        ({"kafka_ca": __file__}, "SSL or SASL_SSL"),
        ({"shard": 2, "shards": 2}, "counts from 0"),
    ],
)
def test_unsafe_or_idle_settings_are_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        Settings(catalog="unused", **settings)


def test_a_bad_setting_is_named_and_its_value_is_not_shown(cluster):
    done = cluster.run("samesong-service", "ingestion", token="short secret")
    assert done.returncode == 2 and "SAMESONG_TOKEN" in done.stderr and "short secret" not in done.stderr
    done = cluster.run("samesong-service", "feature", jobs=0)
    assert done.returncode == 2 and "SAMESONG_JOBS" in done.stderr


def test_services_listen_on_loopback_only(cluster):
    for service in cluster.services:
        sockets = [
            one for one in psutil.Process(service.process.pid).net_connections() if one.status == "LISTEN"
        ]
        assert {one.laddr.port for one in sockets} == {service.port, service.metrics_port}
        assert {one.laddr.ip.removeprefix("::ffff:") for one in sockets} == {"127.0.0.1"}


def test_the_whole_path_works_with_tokens_tls_and_sasl(cluster, tracks):
    with cluster.client() as client:
        assert [result.outcome for result in client.add(tracks[:2])] == ["added", "added"]
        assert client.query(id="cover-0").matches[0].id == "original-0"
        cluster.drain()
        assert [link.id for link in client.links("cover-0")] == ["original-0"]
    done = cluster.run("samesong", "info", "--server", cluster.verification.address, "--json")
    assert json.loads(done.stdout)["tracks"] == 2


def test_without_roots_only_uploads_are_read(cluster, tracks):
    with cluster.client() as client:
        [result] = client.add(tracks[2], upload=False)
    assert result.outcome == "failed" and "SAMESONG_AUDIO_ROOTS" in result.message


@pytest.mark.parametrize("token", [None, TOKEN + "x"])
def test_every_service_refuses_a_missing_or_wrong_token(cluster, servers, token):
    options = {"token": token, "tls_ca": servers.certificates.authority}
    with (
        Client(cluster.verification.address, **options) as door,
        Client(cluster.ingestion.address, **options) as ingestion,
    ):
        for call in (
            lambda: door.query(title="x"),
            lambda: door.remove("cover-0"),
            lambda: ingestion.add(Track("x", title="x")),
        ):
            with pytest.raises(ServerError) as failure:
                call()
            assert failure.value.code == grpc.StatusCode.UNAUTHENTICATED
    with (
        closing(Connection(cluster.shards[0][0].address, **options)) as shard,
        pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"),
    ):
        candidate_pb2_grpc.CandidateServiceStub(shard.channel).Search(
            candidate_pb2.SearchRequest(), metadata=shard.metadata
        )


def test_metrics_need_no_token(cluster):
    assert cluster.verification.metric("samesong_ready") == 1


@pytest.mark.parametrize("tls", [False, True])
def test_a_client_in_clear_or_without_the_authority_gets_nowhere(cluster, tls):
    with cluster.client(tls=tls, tls_ca=None) as client, pytest.raises(ServerError, match="UNAVAILABLE"):
        client.summary()


def test_no_secret_reaches_a_log(cluster, servers):
    secrets = [TOKEN, servers.kafka.password, servers.postgres.password, servers.s3.secret]
    with cluster.client() as client:  # the id of a failed track is logged, whatever it holds
        upload = client.info("cover-0").track.path
        assert client.add(Track("\n".join(secrets), upload + "-missing"), upload=False)[0].outcome == "failed"
    wrong = [
        cluster.service("ingestion", kafka_password="wrong-" + servers.kafka.password),
        cluster.service("candidate", catalog=cluster.catalog.replace("samesong:", "nobody:")),
    ]
    for service in [service.start() for service in wrong]:
        wait_until(lambda: "will try again" in service.log.read_text(), "a fault")  # noqa: B023
        assert not service.healthy() and service.stop() == 0
    assert any(event.get("id") == "***\n***\n***\n***" for event in cluster.workers[0].events())
    for service in cluster.services:
        assert not [secret for secret in secrets if secret in service.log.read_text()]

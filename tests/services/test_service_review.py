"""The tests of the review app with `--server`, and the app as a deployment runs it."""

import http.client
import json
import ssl
from base64 import b64encode

import pytest
from cluster import BIN, Cluster, variables
from servers import Child, free_port, wait_until
from test_review_app import *  # noqa: F403

OWN, ANN, READER, TENANT = (f"{name}-token-for-these-tests" for name in ("own", "ann", "reader", "tenant"))


@pytest.fixture(scope="module")
def cluster(servers, songs):
    """Uploads go to S3."""
    servers.s3.bucket("review").put("first", b"makes the bucket")
    grants = [
        {"token": ANN, "name": "Ann Lee"},
        {"token": READER, "read_only": True},
        {"token": TENANT, "collections": ["x"]},
    ]
    tls = {"tls_certificate": servers.certificates.certificate, "tls_key": servers.certificates.key}
    settings = {"token": OWN, "tokens": json.dumps(grants), "tls_ca": servers.certificates.authority, **tls}
    audio = {"audio_roots": songs["one"].parent, "audio_store": "s3://review/uploads"}
    with (
        Cluster(servers, jobs=1, matching=False, **settings, **audio) as cluster,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name in ("SAMESONG_TOKEN", "SAMESONG_TLS_CA"):
            patch.setenv(name, cluster.environment[name])
        yield cluster.start()


@pytest.fixture(scope="module")
def source(cluster):
    with cluster.client() as client:
        yield client, ("--server", client.address)


class Deployed(Child):
    def __init__(self, cluster):
        self.port, self.trust = (
            free_port(),
            ssl.create_default_context(cafile=cluster.environment["SAMESONG_TLS_CA"]),
        )
        own = {
            name: value
            for name, value in cluster.environment.items()
            if "TLS" in name or not name.startswith("SAMESONG_")
        }
        own |= variables({"verification": cluster.verification.address, "review_port": self.port})
        super().__init__([BIN / "samesong-service", "review"], cluster.folder / "review.log", env=own)

    def ask(self, token, path, body=None):
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self.trust, timeout=30)
        headers = {"Authorization": "Basic " + b64encode(f"Bo:{token}".encode()).decode()}
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        with connection.getresponse() as response:
            return response.status, response.read()


def test_a_deployed_app_gives_each_token_what_the_services_do(cluster, opened):
    opened.review("one", "two", "reject")
    deployed, decision = (
        Deployed(cluster).start(),
        {"a": "one", "b": "three", "decision": "reject", "reviewer": "Bo"},
    )
    try:
        wait_until(lambda: "listening" in deployed.log.read_text(), "the app")
        assert [deployed.ask(token, "/")[0] for token in ("", "short", OWN + "x", READER)] == [
            401,
            401,
            401,
            200,
        ]
        assert [deployed.ask(token, "/audio?id=one")[0] for token in (READER, TENANT)] == [200, 404]
        for path, nothing in (
            ("/history", []),
            ("/queue?show=all", {"tracks": [], "entries": [], "waiting": 0, "after": None}),
        ):
            assert (
                json.loads(deployed.ask(TENANT, path)[1])
                == nothing
                != json.loads(deployed.ask(READER, path)[1])
            )
        assert [deployed.ask(token, "/review", decision)[0] for token in (READER, TENANT, ANN)] == [
            403,
            404,
            200,
        ]
        assert opened.history(limit=1)[0].reviewer == "Ann Lee"
    finally:
        deployed.kill()
    assert "token-for" not in deployed.log.read_text()

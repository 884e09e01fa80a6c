"""Whose fault a failed read is, and how S3 is reached. A mock gives the answers that only AWS does."""

import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from servers import Certificates

from samesong import InputError
from samesong._util import storage
from samesong._util.storage import StorageDownError, StorageError
from samesong_services.runtime.audio import AudioFiles


class Mock(BaseHTTPRequestHandler):
    """`answers` has a status and an error code for some names, and under None for the rest."""

    def do_GET(self):
        self.server.asked.append((self.path, self.headers.get("Authorization", "")))
        status, code = self.server.answers.get(self.path.rpartition("/")[2], self.server.answers[None])
        body = f"<Error><Code>{code}</Code></Error>".encode() if code else b"a"
        self.send_response(206 if status == 200 and "Range" in self.headers else status)
        for name, value in (("Content-Length", len(body)), ("Content-Range", "bytes 0-0/1"), ("ETag", "1")):
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_PUT = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def mock(servers, monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Mock) as server:
        server.asked, server.answers = [], {None: (200, "")}
        address = f"http://127.0.0.1:{server.server_port}"
        variables = {"AWS_ENDPOINT_URL": address, "AWS_EC2_METADATA_SERVICE_ENDPOINT": address}
        variables |= {
            name: str(tmp_path / name) for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE")
        }
        for name in ("AWS_PROFILE", "AWS_CA_BUNDLE"):
            monkeypatch.delenv(name, raising=False)
        for name, value in (servers.s3.environment | variables).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(storage, "_last_read", {})
        storage.bucket.cache_clear()
        server.begin = threading.Thread(target=server.serve_forever, args=(0.01,)).start
        yield server
        server.shutdown()
        storage.bucket.cache_clear()


def read(uri, root="s3://music"):
    files = AudioFiles(SimpleNamespace(max_upload_bytes=100, audio_roots=[root], audio_store=None))
    with files.fetch(uri) as file:
        return file.read_bytes()


def fault_of(*arguments):
    with pytest.raises((InputError, StorageError)) as caught:
        read(*arguments)
    return caught.type, str(caught.value)


@pytest.mark.parametrize(
    "answer",
    [
        (403, "InvalidAccessKeyId"),
        (403, "RequestTimeTooSkewed"),
        (403, "AccessDenied"),
        (400, "ExpiredToken"),
        (400, "AuthorizationHeaderMalformed"),
        (404, "NoSuchBucket"),
        (503, "SlowDown"),
        (301, "PermanentRedirect"),
    ],
)
def test_an_answer_that_every_object_gets_is_the_systems_fault(mock, answer):
    mock.answers[None] = answer
    mock.begin()
    kind, message = fault_of("s3://music/a.wav")
    assert kind is StorageDownError
    assert ("region" if answer[0] == 301 else answer[1]) in message


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        ((404, "NoSuchKey"), InputError),
        ((403, "AccessDenied"), InputError),
        ((403, "InvalidObjectState"), InputError),
        ((500, "InternalError"), StorageError),
    ],
)
@pytest.mark.parametrize("for_the_missing", [(404, "NoSuchKey"), (403, "AccessDenied")])
def test_an_answer_that_one_object_gets_is_its_own_fault(mock, answer, kind, for_the_missing):
    mock.answers = {None: for_the_missing, "a.wav": answer, "good.wav": (200, "")}
    mock.begin()
    assert read("s3://music/good.wav") == b"a"
    assert fault_of("s3://music/a.wav")[0] is kind


def test_a_real_server_tells_a_missing_bucket_from_a_missing_object(mock, servers, monkeypatch):
    mock.begin()
    monkeypatch.setenv("AWS_ENDPOINT_URL", servers.s3.endpoint)
    servers.s3.bucket("present").put("first", b"makes the bucket")
    assert fault_of("s3://present/a.wav", "s3://present")[0] is InputError
    assert fault_of("s3://absent/a.wav", "s3://absent")[0] is StorageDownError


def test_a_root_that_is_not_mounted_is_the_systems_fault(tmp_path):
    assert fault_of(f"{tmp_path}/volume/a.wav", f"{tmp_path}/volume")[0] is StorageDownError


def test_a_profile_gives_the_key_and_the_region(mock, monkeypatch, tmp_path):
    mock.begin()
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"):
        monkeypatch.delenv(name)
    assert fault_of("s3://music/a.wav") == (StorageDownError, "there are no AWS credentials")
    assert not mock.asked  # nor was it asked as the instance's metadata service
    profile = "[profile label]\naws_access_key_id=dummy\naws_secret_access_key=dummy\nregion=eu-north-1\n"
    (tmp_path / "AWS_CONFIG_FILE").write_text(profile)
    monkeypatch.setenv("AWS_PROFILE", "label")
    assert read("s3://music/a.wav") == b"a"
    assert "Credential=dummy/" in mock.asked[0][1] and "/eu-north-1/" in mock.asked[0][1]


def test_a_private_authority_is_trusted_only_if_it_is_named(mock, monkeypatch, tmp_path):
    tls, context = Certificates(tmp_path / "tls"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tls.certificate, tls.key)
    mock.socket = context.wrap_socket(mock.socket, server_side=True)
    mock.begin()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"https://127.0.0.1:{mock.server_port}")
    assert fault_of("s3://music/a.wav")[0] is StorageDownError
    storage.bucket.cache_clear()
    monkeypatch.setenv("AWS_CA_BUNDLE", str(tls.authority))
    assert read("s3://music/a.wav") == b"a"

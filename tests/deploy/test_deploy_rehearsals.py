"""Each deployment's own commands and settings, on real servers, from two songs to their match."""

import json
import secrets
import shutil
import subprocess
import tempfile
import urllib.request
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
import psycopg
import pytest
from manifests import (
    OVERLAYS,
    build,
    compose_containers,
    documented_client_commands,
    kubernetes_containers,
    of_kind,
)
from rehearsal import Rehearsal
from servers import S3, Certificates, Kafka, Postgres, free_port, running_servers, wait_until

from samesong.research.synthesis import perform, write_wav

SERVER = ["--server", "verification:7400"]


@contextmanager
def scratch_home() -> Iterator[Path]:
    """A folder with a song and its cover in Music."""
    with tempfile.TemporaryDirectory(prefix="samesong-deploy-") as name:
        folder = Path(name)
        folder.chmod(0o755)  # for PostgreSQL's user
        (folder / "Music").mkdir()
        write_wav(folder / "Music/original.wav", perform(1))
        write_wav(folder / "Music/cover.wav", perform(1, band=1, semitones=2, tempo=1.1))
        yield folder


def assert_found(output: str):
    found = {
        (Path(result["query"]).stem, Path(match["id"]).stem, match["verdict"])
        for result in map(json.loads, output.splitlines())
        for match in result["matches"]
    }
    assert found == {("original", "cover", "cover"), ("cover", "original", "cover")}


def assert_reviewers_hear(rehearsal: Rehearsal, home: Path):
    app, port, song = rehearsal["review"], free_port(), home / "Music/cover.wav"
    settings = rehearsal.environment(app) | {"SAMESONG_HOST": "127.0.0.1", "SAMESONG_REVIEW_PORT": str(port)}
    child = subprocess.Popen(app.command, env=settings)
    rehearsal.callback(lambda: (child.kill(), child.wait()))
    process = psutil.Process(child.pid)
    wait_until(lambda: any(one.status == "LISTEN" for one in process.net_connections()), "the review app")
    login = b64encode(f"Ann:{rehearsal['client'].environment['SAMESONG_TOKEN']}".encode()).decode()
    address = f"http://127.0.0.1:{port}/audio?id={song}"
    with urllib.request.urlopen(
        urllib.request.Request(address, headers={"Authorization": f"Basic {login}"})
    ) as audio:
        assert audio.read() == song.read_bytes()


def test_compose_goes_from_nothing_to_a_query_as_documented():
    with scratch_home() as home, Rehearsal(compose_containers(home), home) as rehearsal:
        rehearsal.start_stores()
        rehearsal.start_services()
        add, query = documented_client_commands()
        rehearsal.output(rehearsal["client"], add)
        assert_found(rehearsal.output(rehearsal["client"], [*query, "--json"]))
        assert_reviewers_hear(rehearsal, home)

        # A dead shard fails its probe, and leaves the front door alive but not ready.
        [(shard, child)] = rehearsal.running("candidate")
        child.kill()
        assert rehearsal.run(shard, ["samesong-probe", "live"]).returncode == 1
        door = rehearsal["verification"]
        wait_until(lambda: "not ready" in rehearsal.run(door, *door.probes).stderr, "the probe to fail", 20)
        rehearsal.output(door, ["samesong-probe", "live"])


@contextmanager
def development(objects: list[dict], home: Path) -> Iterator[Rehearsal]:
    values = {"token": secrets.token_hex(), "postgres-password": secrets.token_hex()}
    with Rehearsal(kubernetes_containers(objects, home, values), home) as rehearsal:
        rehearsal.start_stores()
        yield rehearsal


@contextmanager
def production(objects: list[dict], home: Path) -> Iterator[Rehearsal]:
    with running_servers() as servers:
        tls = servers.certificates
        serve_tls(servers.postgres, tls)
        servers.postgres.create("samesong")
        values = {
            "token": secrets.token_hex(),
            "postgres-password": Postgres.password,
            "kafka-password": Kafka.password,
            "s3-key-id": S3.key,
            "s3-secret": S3.secret,
            "tls.crt": tls.certificate.read_text(),
            "tls.key": tls.key.read_text(),
            **dict.fromkeys(("ca.crt", "kafka.pem", "postgres.pem"), tls.authority.read_text()),
        }
        outside = {
            "kafka.invalid:9093": servers.kafka.secure_address,
            "postgres.invalid:5432": f"127.0.0.1:{servers.postgres.port}",
            "s3.invalid:443": f"127.0.0.1:{servers.s3.port}",
        }
        with Rehearsal(kubernetes_containers(objects, home, values), home, outside) as rehearsal:
            for component in ("ingestion", "feature"):
                given = rehearsal.environment(rehearsal[component])
                assert servers.s3.environment.items() <= given.items(), "it would seek S3 or keys elsewhere"
            yield rehearsal


def serve_tls(postgres: Postgres, certificates: Certificates):
    data = postgres.log.parent / "data"
    for source, name in (certificates.certificate, "server.crt"), (certificates.key, "server.key"):
        file = Path(shutil.copy(source, data / name))
        file.chmod(0o600)
        shutil.chown(file, data.owner())
    with psycopg.connect(postgres.url("postgres"), autocommit=True) as connection:
        connection.execute("ALTER SYSTEM SET ssl = on")
        connection.execute("SELECT pg_reload_conf()")


@pytest.fixture(scope="module", params=OVERLAYS)
def overlay(request) -> Iterator[Rehearsal]:
    """Migrated, started, and holding the two songs. The CronJob's pod stands in for a client."""
    prepare = {"overlays/development": development, "overlays/production": production}[request.param]
    with scratch_home() as home, prepare(build(request.param), home) as rehearsal:
        rehearsal.output(rehearsal["migrate"])
        rehearsal.start_services()
        rehearsal["dedup"].mounts["/music"] = home / "Music"
        rehearsal.output(rehearsal["dedup"], ["samesong", "add", "/music", *SERVER])
        yield rehearsal


def test_an_overlay_finds_the_cover(overlay):
    assert_found(overlay.output(overlay["dedup"], ["samesong", "query", "--all", "--json", *SERVER]))


def test_the_cron_job_groups_the_songs(overlay):
    overlay.output(overlay["dedup"])
    output = overlay.output(overlay["dedup"], ["samesong", "groups", "--json", *SERVER])
    [group] = map(json.loads, output.splitlines())
    assert (group["kind"], len(group["tracks"])) == ("work", 2)


def test_every_copy_serves_the_shard_that_it_is_listed_under(overlay):
    """A query cannot show this, since any one copy of a shard answers it."""
    listed = overlay.environment(overlay["verification"])["SAMESONG_CANDIDATES"].split(",")
    started = [psutil.Process(child.process.pid).environ() for _, child in overlay.running("candidate")]
    assert {
        f"127.0.0.1:{one['SAMESONG_PORT']}": (int(one["SAMESONG_SHARD"]), int(one["SAMESONG_SHARDS"]))
        for one in started
    } == {copy: (shard, len(listed)) for shard, copies in enumerate(listed) for copy in copies.split("|")}


def test_the_workers_export_the_metric_that_scales_them(overlay):
    scaler = of_kind(build("overlays/production"), "HorizontalPodAutoscaler")["feature"]
    [metric] = scaler["spec"]["metrics"]
    worker = overlay.environment(overlay["feature"])
    scrape = f"http://127.0.0.1:{worker['SAMESONG_METRICS_PORT']}/metrics"
    with urllib.request.urlopen(scrape, timeout=10) as response:
        assert f"\n{metric['pods']['metric']['name']}{{" in response.read().decode()

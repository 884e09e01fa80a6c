"""Runs the manual's blocks that need servers. Only their addresses are changed."""

import os
import re
import signal
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import manual
import psutil
import pytest
from servers import Child, free_port, wait_until

from samesong.remote import Client
from samesong_services.runtime.settings import PORTS

BLOCKS = [block for block in manual.BLOCKS if block.language in manual.CODE and block.needs_servers]
DEMO = "make demo-services\n"
STARTING = [block.text for block in BLOCKS if "samesong-service " in block.text]
CLIENTS = [block for block in BLOCKS if block.text not in (DEMO, *STARTING)]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return manual.lay_out(tmp_path_factory.mktemp("home"))


@contextmanager
def in_a_terminal(command, log, **options):
    """Starts it as a job of its own, and leaves nothing of that running."""
    job = Child(command, log, start_new_session=True, **options).start()
    try:
        yield job
    except BaseException as error:
        error.add_note(job.tail())
        raise
    finally:
        with suppress(ProcessLookupError):
            os.killpg(job.process.pid, signal.SIGKILL)
        job.process.wait()


def moved(text, ports):
    """A block, with other ports. One that has no stand-in is an error, so no other server is ever called."""
    return re.sub(r"\b(7[45]\d\d|9092)\b", lambda found: str(ports[int(found[0])]), text)


def test_the_demo_serves_every_client_block_and_clears_up(home, tmp_path):
    port = free_port()
    installed = ["--assume-old=setup", "--assume-old=system-servers"]
    command = [*DEMO.split(), *installed, f"DEMO_PORT={port}", f"BIN={Path(sys.executable).parent}"]
    with in_a_terminal(command, tmp_path / "demo.log", cwd=manual.ROOT) as demo:
        demo.answers = lambda: "Ready" in demo.tail()
        kafka, logs = re.search(r"Kafka is at \S+:(\d+), and logs are in (.*)", demo.wait().tail()).groups()
        ports = {PORTS["verification"]: port, 9092: kafka}
        started = psutil.Process(demo.process.pid).children(recursive=True)
        printed = dict.fromkeys(manual.PAGES, "")
        for block in CLIENTS:
            text = moved(block.text, ports)
            script = text if block.language == "sh" else f"python - <<'END'\n{text}END"
            printed[block.page] += manual.shell(script, home, manual.environment(home))
        assert re.search(r"^cover .*original\.mp3", printed["README.md"], re.MULTILINE)
        assert "VERDICT_COVER" in printed["docs/grpc.md"]
        with Client(f"127.0.0.1:{port}") as client:
            wait_until(lambda: {"t5", "by-title"} <= {*client.ids()}, "the tracks that were only queued")

        os.killpg(demo.process.pid, signal.SIGINT)
        demo.process.wait(60)
        assert not psutil.wait_procs(started, 20)[1]
        assert not Path(logs).parent.exists()


def test_the_services_start_on_servers_of_ones_own(servers, home, tmp_path):
    """The second block takes the place of the last two services of the first."""
    plain, sharded = STARTING
    ports = {number: free_port() for number in (*PORTS.values(), 7410, 7411, 7412)}
    variables = manual.environment(home) | {
        "SAMESONG_KAFKA": servers.kafka.address,
        "SAMESONG_KAFKA_PREFIX": "manual",
        "SAMESONG_METRICS_PORT": "0",
        "SAMESONG_INGESTION": f"127.0.0.1:{ports[PORTS['ingestion']]}",
        **{f"PORT_{name}": str(ports[number]) for name, number in PORTS.items()},
    }
    defaults = """samesong-service() {
        port=PORT_$1; SAMESONG_PORT=${SAMESONG_PORT:-${!port}} exec samesong-service $1
    }
    """
    first = re.sub(r"postgresql://\S+", servers.postgres.create("manual"), plain)
    script = defaults + first.replace(" candidate verification;", ";") + moved(sharded, ports) + "wait"
    with in_a_terminal(["bash", "-ec", script], tmp_path / "log", cwd=home, env=variables) as terminal:
        terminal.answers = lambda: terminal.log.read_text().count('"event": "ready"') >= 6
        terminal.wait()
        with Client(f"127.0.0.1:{ports[PORTS['verification']]}") as client:
            client.add(home / "tracks.csv")
            assert client.query(id="t1").matches[0].id == "t9"
    assert any((home / "samesong-uploads").iterdir())

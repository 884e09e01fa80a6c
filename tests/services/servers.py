"""Apache Kafka, PostgreSQL and SeaweedFS as child processes, on free loopback ports."""

import json
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

import psutil
import psycopg
import trustme
from cryptography.hazmat.primitives import serialization
from obstore.store import S3Store

TOOLS = Path(__file__).parents[2] / ".tools"
PROGRAMS = TOOLS / "conda/bin"

# Below the range that the kernel hands to clients, so a restarted server finds its port still free.
_ports = count(10_000 + os.getpid() % 100 * 200)


def free_port() -> int:
    while True:
        port = next(_ports)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def wait_until(condition: Callable, what: str, seconds: float = 90, every: float = 0.1):
    """The first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(every)
    return value


def listening(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True
    return False


class Child:
    """A program that can be stopped, killed and started again. Its output goes to `log`."""

    port: int
    stop_signal = signal.SIGTERM

    def __init__(self, command: list, log: Path, **options):
        self.command, self.log, self.options = [str(word) for word in command], log, options
        self.process = None

    def start(self):
        with self.log.open("ab") as output:
            self.process = subprocess.Popen(self.command, stdout=output, stderr=output, **self.options)
        return self

    def answers(self) -> bool:
        return listening(self.port)

    def wait(self, seconds: float = 180):
        def up():
            assert self.process.poll() is None, f"{self.log.stem} exited:\n{self.tail()}"
            return self.answers()

        wait_until(up, f"{self.log.stem} to start", seconds)
        return self

    def stop(self) -> int:
        self.process.send_signal(self.stop_signal)
        return self.process.wait(60)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    @contextmanager
    def frozen(self):
        """It keeps its connections, and answers on none."""
        parent = psutil.Process(self.process.pid)
        parent.suspend()
        family = [parent, *parent.children(recursive=True)]
        try:
            for one in family:
                with suppress(psutil.NoSuchProcess):
                    one.suspend()
            yield
        finally:
            for one in family:
                with suppress(psutil.NoSuchProcess):
                    one.resume()

    def tail(self, lines: int = 30) -> str:
        return "\n".join(self.log.read_text(errors="replace").splitlines()[-lines:])


class Certificates:
    """An authority, and a certificate for 127.0.0.1 that it signed."""

    def __init__(self, folder: Path):
        folder.mkdir(0o700)
        authority = trustme.CA()
        issued = authority.issue_cert("127.0.0.1", "localhost")
        self.authority, self.certificate, self.key = (
            folder / f"{n}.pem" for n in ("ca", "certificate", "key")
        )
        authority.cert_pem.write_to_path(self.authority)
        issued.cert_chain_pems[0].write_to_path(self.certificate)
        issued.private_key_pem.write_to_path(self.key)
        # Java reads PKCS #8 only.
        self.bundle = folder / "bundle.pem"
        key = serialization.load_pem_private_key(self.key.read_bytes(), None)
        pkcs8 = key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        self.bundle.write_bytes(pkcs8 + self.certificate.read_bytes())


class Kafka(Child):
    """One KRaft node, with a plain listener and one that asks for TLS and SCRAM.

    With `voters`, the controller ports of all nodes, it is the one at place `node` among them.
    """

    user, password = "samesong", "kafka-test-password"

    def __init__(self, folder: Path, certificates: Certificates, voters: Sequence[int] = (), node: int = 0):
        folder.mkdir(0o700)
        self.port, self.secure_port, controller = (
            free_port(),
            free_port(),
            voters[node] if voters else free_port(),
        )
        self.address, self.secure_address = f"127.0.0.1:{self.port}", f"127.0.0.1:{self.secure_port}"
        listeners = f"PLAINTEXT://{self.address},SASL_SSL://{self.secure_address}"
        scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.bootstrap.servers": f"127.0.0.1:{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://127.0.0.1:{controller}",
            "advertised.listeners": f"{listeners},CONTROLLER://127.0.0.1:{controller}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": certificates.bundle,
            "sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": scram,
            "log.dirs": folder / "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 4000,
            "log.cleaner.dedupe.buffer.size": 4 << 20,
        }
        if voters:
            del settings["controller.quorum.bootstrap.servers"]
            quorum = ",".join(f"{at}@127.0.0.1:{port}" for at, port in enumerate(voters))
            settings |= {"node.id": node, "controller.quorum.voters": quorum, "min.insync.replicas": 2}
            settings |= dict.fromkeys(("default.replication.factor", "offsets.topic.replication.factor"), 3)
            settings["replica.lag.time.max.ms"] = 6000
        properties = folder / "server.properties"
        properties.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        java = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", f"{TOOLS}/kafka/*"]
        java.append("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
        account = f"SCRAM-SHA-512=[name={self.user},password={self.password}]"
        arguments = [
            *["--standalone"] * (not voters),
            "-t",
            "c2FtZXNvbmctdGVzdHMtMA",
            "-c",
            properties,
            "--add-scram",
            account,
        ]
        _run([*java, "kafka.tools.StorageTool", "format", *arguments])
        super().__init__([*java, "kafka.Kafka", properties], folder / "kafka.log")


class Postgres(Child):
    password = secrets.token_hex()  # a superuser can run programs, so no other account may know it
    stop_signal = signal.SIGQUIT  # as in a crash: it recovers from its log at the next start

    def __init__(self, folder: Path):
        folder.mkdir(0o700)
        (folder / "password").write_text(self.password)
        programs = Path(_run(["pg_config", "--bindir"]).strip())
        switch = []
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(folder, "postgres")
            # Popen's own `user` forks, and gRPC's fork handlers can then abort the child before it starts.
            switch = ["setpriv", "--reuid=postgres", "--regid=postgres", "--init-groups"]
        _run(
            [
                *switch,
                programs / "initdb",
                "-N",
                "-EUTF8",
                "-Usamesong",
                "-Ascram-sha-256",
                "--pwfile=password",
                "data",
            ],
            cwd=folder,
        )
        self.port = free_port()
        command = [programs / "postgres", "-Ddata", "-h127.0.0.1", f"-p{self.port}", "-k", "", "-N300"]
        super().__init__([*switch, *command], folder / "postgres.log", cwd=folder)

    def url(self, database: str) -> str:
        return f"postgresql://samesong:{self.password}@127.0.0.1:{self.port}/{database}"

    def answers(self) -> bool:
        with suppress(psycopg.OperationalError), psycopg.connect(self.url("postgres")):
            return True
        return False

    def create(self, database: str) -> str:
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(psycopg.sql.SQL("CREATE DATABASE {}").format(psycopg.sql.Identifier(database)))
        return self.url(database)

    def back_up(self, database: str):
        self._follow_the_manual(0, database)

    def restore(self, database: str):
        self._follow_the_manual(1, database)

    def _follow_the_manual(self, block: int, database: str):
        blocks = re.findall(r"```sh\n(.*?)```", (TOOLS.parent / "docs/operations.md").read_text(), re.DOTALL)
        access = {
            "PGHOST": "127.0.0.1",
            "PGPORT": str(self.port),
            "PGUSER": "samesong",
            "PGPASSWORD": self.password,
        }
        _run(
            ["sh", "-ec", blocks[block].replace("music", database)],
            cwd=self.log.parent,
            env=os.environ | access,
        )

    def kill(self):
        self.stop()


class S3(Child):
    """SeaweedFS. A bucket comes into being with its first object."""

    key, secret = "test-key", "s3-test-secret"

    def __init__(self, folder: Path):
        folder.mkdir()
        identity = {
            "name": "samesong",
            "credentials": [{"accessKey": self.key, "secretKey": self.secret}],
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (folder / "identities.json").write_text(json.dumps({"identities": [identity]}))
        ports = {part: free_port() for part in ("master", "volume", "filer", "s3")}
        self.port = ports["s3"]
        self.endpoint = f"http://127.0.0.1:{self.port}"
        command = [PROGRAMS / "weed", "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
        command += ["-master.peers=none", "-master.telemetry=false", "-master.volumeSizeLimitMB=64"]
        command += ["-volume.max=50", "-s3", "-s3.port.iceberg=0", f"-s3.config={folder}/identities.json"]
        for part, port in ports.items():
            command += [f"-{part}.port={port}", f"-{part}.port.grpc={free_port()}"]
        super().__init__(command, folder / "s3.log", cwd=folder)

    @property
    def environment(self) -> dict[str, str]:
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": self.key,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_ALLOW_HTTP": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def bucket(self, name: str) -> S3Store:
        return S3Store(
            name,
            endpoint=self.endpoint,
            region="us-east-1",
            access_key_id=self.key,
            secret_access_key=self.secret,
            client_options={"allow_http": True},
        )


def _run(command: list, **options) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Servers(NamedTuple):
    folder: Path
    certificates: Certificates
    brokers: list[Kafka]
    postgres: Postgres
    s3: S3 | None

    @property
    def kafka(self) -> Kafka:
        return self.brokers[0]


@contextmanager
def running_servers(*, with_s3: bool = True, brokers: int = 1, seconds: float = 180) -> Iterator[Servers]:
    """Each may take so many `seconds` to start."""
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="samesong-servers-")))
        folder.chmod(0o755)  # for PostgreSQL's user

        def start(child):
            stack.callback(child.start().kill)
            return child

        certificates = Certificates(folder / "tls")
        s3 = start(S3(folder / "s3")) if with_s3 else None
        postgres = start(Postgres(folder / "postgres"))
        voters = [free_port() for _ in range(brokers)] if brokers > 1 else ()
        nodes = [start(Kafka(folder / f"kafka-{at}", certificates, voters, at)) for at in range(brokers)]
        for child in filter(None, (*nodes, postgres, s3)):
            child.wait(seconds)
        yield Servers(folder, certificates, nodes, postgres, s3)

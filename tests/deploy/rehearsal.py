"""Runs a deployment's containers as local processes. Only addresses and paths differ from the manifests."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from manifests import ROOT, Container, unknown_variables
from servers import TOOLS, Child, Postgres, free_port

_ADDRESS = re.compile(r"(?<![\w.-])[\w.-]+:\d+\b")
_PATH = re.compile(r"(?:^|(?<==))/[\w./-]+")
_PATH_VARIABLE = f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"


class Rehearsal(ExitStack):
    """Leaving it stops all that it started. `outside` maps the addresses of other servers."""

    def __init__(self, containers: list[Container], folder: Path, outside: dict[str, str] | None = None):
        super().__init__()
        self.containers, self._folder, self._addresses = containers, folder, dict(outside or {})
        self._ports: dict[int, dict[str, str]] = {}
        self.services: list[tuple[Container, Child]] = []
        for container in containers:
            assert not unknown_variables(container), f"unknown settings: {unknown_variables(container)}"
            if container.probes and "SAMESONG_PORT" in container.environment:
                self._allot_ports(container)

    def __getitem__(self, component: str) -> Container:
        return next(container for container in self.containers if container.component == component)

    def running(self, component: str) -> list[tuple[Container, Child]]:
        return [pair for pair in self.services if pair[0].component == component]

    def _allot_ports(self, container: Container):
        settings = container.environment
        assert settings["SAMESONG_HOST"] == "0.0.0.0", "no other container could reach it"
        assert set(container.addresses.values()) <= {int(settings["SAMESONG_PORT"])}
        ports = {name: str(free_port()) for name in ("SAMESONG_PORT", "SAMESONG_METRICS_PORT")}
        assert ports.keys() <= settings.keys()
        self._ports[id(container)] = ports | {"SAMESONG_HOST": "127.0.0.1"}
        self._addresses |= dict.fromkeys(container.addresses, f"127.0.0.1:{ports['SAMESONG_PORT']}")

    def _local(self, container: Container, text: str) -> str:
        def address(found: re.Match) -> str:
            assert found[0] in self._addresses, f"nothing answers at {found[0]}"
            return self._addresses[found[0]]

        def path(found: re.Match) -> str:
            for target, folder in container.mounts.items():
                if Path(found[0]).is_relative_to(target):
                    folder.mkdir(parents=True, exist_ok=True)
                    return str(folder / Path(found[0]).relative_to(target))
            # Settings are shared, and a container need not mount what it does not use.
            return f"/dev/null/unmounted{found[0]}"

        return _PATH.sub(path, _ADDRESS.sub(address, text))

    def environment(self, container: Container) -> dict[str, str]:
        settings = {name: self._local(container, value) for name, value in container.environment.items()}
        if endpoint := settings.get("AWS_ENDPOINT_URL"):
            settings |= {"AWS_ENDPOINT_URL": endpoint.replace("https:", "http:"), "AWS_ALLOW_HTTP": "true"}
        return settings | self._ports.get(id(container), {}) | {"PATH": _PATH_VARIABLE}

    def run(self, container: Container, command: list[str] | None = None) -> subprocess.CompletedProcess:
        """Run the container's command, or another one in it."""
        words = [self._local(container, word) for word in command or container.command]
        if words[0] == "samesong-probe":
            words[:1] = [sys.executable, ROOT / "k8s/probe.py"]
        return subprocess.run(
            words, env=self.environment(container), capture_output=True, text=True, timeout=90
        )

    def output(self, container: Container, command: list[str] | None = None) -> str:
        done = self.run(container, command)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def start(self, child: Child) -> Child:
        self.callback(child.start().kill)
        return child

    def start_stores(self):
        """Kafka and PostgreSQL, set up from the variables that their images read."""
        database, broker = self["postgres"], self["kafka"]

        class Configured(Postgres):
            password = database.environment["POSTGRES_PASSWORD"]

        postgres = self.start(Configured(self._folder / "postgres-server"))
        self._addresses |= dict.fromkeys(database.addresses, f"127.0.0.1:{postgres.port}")
        port = free_port()
        self._addresses |= dict.fromkeys(
            [*broker.addresses, *(f"0.0.0.0:{inside}" for inside in broker.addresses.values())],
            f"127.0.0.1:{port}",
        )
        self._addresses["localhost:9093"] = f"127.0.0.1:{free_port()}"
        properties = self._folder / "kafka.properties"
        with properties.open("w") as file:
            for name, value in broker.environment.items():
                print(f"{name[6:].lower().replace('_', '.')}={self._local(broker, value)}", file=file)
        java = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", f"{TOOLS}/kafka/*"]
        storage = ["kafka.tools.StorageTool", "format", "-t", "c2FtZXNvbmctdGVzdHMtMA", "-c", properties]
        subprocess.run([*java, *storage], check=True)
        kafka = self.start(Child([*java, "kafka.Kafka", properties], self._folder / "kafka.log"))
        kafka.port = port
        postgres.wait().create(database.environment["POSTGRES_USER"])
        kafka.wait()

    def start_services(self):
        """Return once every probe passes."""
        for container in self.containers:
            if id(container) in self._ports:
                environment = self.environment(container)
                log = self._folder / f"{container.component}-{len(self.services)}.log"
                child = self.start(Child(container.command, log, env=environment))
                child.port = int(environment["SAMESONG_METRICS_PORT"])
                self.services.append((container, child))
        for container, child in self.services:
            child.wait()
            child.answers = lambda one=container: (
                not any(self.run(one, probe).returncode for probe in one.probes)
            )
            child.wait()

    def __exit__(self, kind, error, traceback):
        if error:
            error.add_note("\n".join(f"--- {child.log.name}\n{child.tail(8)}" for _, child in self.services))
        return super().__exit__(kind, error, traceback)

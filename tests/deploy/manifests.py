"""Reads the compose file and the overlays into the containers that they would start."""

import json
import os
import re
import shlex
import subprocess
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from samesong_services.runtime.settings import ReviewSettings, Settings

ROOT = Path(__file__).parents[2]
PROGRAMS = ROOT / ".tools/deploy/bin"
MANUAL = (ROOT / "docs/deployment.md").read_text().replace("\\\n", " ")
OVERLAYS = sorted(f"overlays/{folder.name}" for folder in (ROOT / "k8s/overlays").iterdir())
COMPONENT = "app.kubernetes.io/component"
WORKLOADS = ("Deployment", "StatefulSet", "Job", "CronJob")


@dataclass
class Container:
    component: str
    command: list[str]
    environment: dict[str, str]
    mounts: dict[str, Path]  # from the path inside to a scratch folder
    addresses: dict[str, int] = field(default_factory=dict)  # from HOST:PORT to the port inside
    probes: list[list[str]] = field(default_factory=list)


def unknown_variables(container: Container) -> set[str]:
    """The services ignore these, so a misspelt one would leave a default in force."""
    known = {f"SAMESONG_{name.upper()}" for name in (*Settings.model_fields, *ReviewSettings.model_fields)}
    named = {*container.environment, *re.findall(r"SAMESONG_\w+", " ".join(container.command))}
    return {name for name in named if name.startswith("SAMESONG_")} - known


def write_dotenv(home: Path) -> Path:
    """Follow the manual's first step."""
    script = re.search(r"```sh\n(\(umask.*?)```", MANUAL, re.DOTALL)[1]
    subprocess.run(["sh", "-ec", script], cwd=home, env=os.environ | {"HOME": str(home)}, check=True)
    return home / ".env"


def compose(dotenv: Path, file: Path = ROOT / "docker-compose.yml") -> subprocess.CompletedProcess:
    command = [PROGRAMS / "docker-compose", "--project-directory", ROOT, "--file", file, "--env-file", dotenv]
    command += ["--profile", "*", "config", "--format", "json"]
    return subprocess.run(command, env={"HOME": str(dotenv.parent)}, capture_output=True, text=True)


def compose_services(dotenv: Path) -> dict[str, dict]:
    done = compose(dotenv)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def compose_containers(scratch: Path) -> list[Container]:
    containers = []
    for name, service in compose_services(write_dotenv(scratch)).items():
        environment = service["environment"]
        port = {"kafka": 9092, "postgres": 5432}.get(name) or int(environment.get("SAMESONG_PORT", 0))
        containers.append(
            Container(
                name,
                service["command"] or [],
                environment,
                {volume["target"]: scratch / volume["source"] for volume in service.get("volumes", ())},
                {f"{name}:{port}": port},
                [service["healthcheck"]["test"][1:]] if "healthcheck" in service else [],
            )
        )
    return containers


@cache
def _built(folder: str) -> list[str]:
    """`kubectl kustomize` prints only YAML. An empty local patch gives the same objects as lines of JSON."""
    command = [PROGRAMS / "kubectl", "patch", "--local", "--type=merge", "--patch={}"]
    command += ["--kustomize", ROOT / "k8s" / folder, '--output=jsonpath={@}{"\\n"}']
    done = subprocess.run(command, env={}, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def build(folder: str) -> list[dict]:
    return [json.loads(line) for line in _built(folder)]


def of_kind(objects: list[dict], *kinds: str) -> dict[str, dict]:
    return {one["metadata"]["name"]: one for one in objects if one["kind"] in kinds}


def pod_of(workload: dict) -> dict:
    return workload["spec"].get("jobTemplate", workload)["spec"]["template"]


def selects(selector: dict, labels: dict[str, str]) -> bool:
    expressions = selector.get("matchExpressions", ())
    assert all(one["operator"] == "In" for one in expressions)
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        labels.get(one["key"]) in one["values"] for one in expressions
    )


def documented_secrets(namespace: str, values: dict[str, str]) -> dict[str, dict[str, str]]:
    """The secrets that the manual has the user create, with only the keys that it names."""
    commands = re.findall(rf"kubectl -n {namespace} create secret generic (\S+)(.*)", MANUAL)
    return {
        name: {key: values[key] for key in re.findall(r"--from-\w+=([\w.-]+)", options)}
        for name, options in commands
    }


def documented_client_commands() -> list[list[str]]:
    return [shlex.split(line) for line in re.findall(r"docker compose run --rm client (.*)", MANUAL)]


def kubernetes_containers(
    objects: list[dict], scratch: Path, secret_values: dict[str, str]
) -> list[Container]:
    """One pod of each Deployment and job, and every pod of a StatefulSet."""
    [namespace] = of_kind(objects, "Namespace")
    secrets = documented_secrets(namespace, secret_values)
    containers = []
    for name, workload in of_kind(objects, *WORKLOADS).items():
        pod, stateful = pod_of(workload), workload["kind"] == "StatefulSet"
        labels, [container] = pod["metadata"]["labels"], pod["spec"]["containers"]
        assert "command" not in container, "it would replace the image's entry point"
        probes = (container.get(f"{kind}Probe", {}) for kind in ("startup", "liveness", "readiness"))
        commands = [probe["exec"]["command"] for probe in probes if "exec" in probe]
        for index in range(workload["spec"].get("replicas", 1) if stateful else 1):
            containers.append(
                Container(
                    labels[COMPONENT],
                    container.get("args", []),
                    _environment(container, index, of_kind(objects, "ConfigMap"), secrets),
                    _mounts(workload, scratch / f"{name}-{index}", secrets),
                    _addresses(workload, index, of_kind(objects, "Service"), namespace),
                    commands,
                )
            )
    return containers


def _environment(container: dict, index: int, config_maps: dict, secrets: dict) -> dict[str, str]:
    environment = {}
    for source in container.get("envFrom", ()):
        environment |= config_maps[source["configMapRef"]["name"]]["data"]
    for variable in container.get("env", ()):
        match variable:
            case {"value": value}:
                pass
            case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                value = secrets[name][key]
            case {
                "valueFrom": {"fieldRef": {"fieldPath": "metadata.labels['apps.kubernetes.io/pod-index']"}}
            }:
                value = str(index)
            case _:
                raise AssertionError(f"cannot resolve {variable}")
        environment[variable["name"]] = value
    return environment


def _mounts(workload: dict, own: Path, secrets: dict) -> dict[str, Path]:
    pod = pod_of(workload)["spec"]
    claims = workload["spec"].get("volumeClaimTemplates", ())
    folders = {claim["metadata"]["name"]: own / claim["metadata"]["name"] for claim in claims}
    for volume in pod.get("volumes", ()):
        shared = volume.get("persistentVolumeClaim")
        folder = folders[volume["name"]] = (
            own.parent / shared["claimName"] if shared else own / volume["name"]
        )
        if secret := volume.get("secret"):
            folder.mkdir(parents=True)
            data = secrets[secret["secretName"]]
            for item in secret.get("items", [{"key": key, "path": key} for key in data]):
                (folder / item["path"]).write_text(data[item["key"]])
    return {mount["mountPath"]: folders[mount["name"]] for mount in pod["containers"][0]["volumeMounts"]}


def _addresses(workload: dict, index: int, services: dict, namespace: str) -> dict[str, int]:
    addresses = {}
    for name, service in services.items():
        if not selects({"matchLabels": service["spec"]["selector"]}, pod_of(workload)["metadata"]["labels"]):
            continue
        own_name = service["spec"].get("clusterIP") == "None" and workload["spec"].get("serviceName") == name
        host = f"{workload['metadata']['name']}-{index}.{name}" if own_name else name
        for port in service["spec"]["ports"]:
            for domain in ("", f".{namespace}.svc"):
                addresses[f"{host}{domain}:{port['port']}"] = port.get("targetPort", port["port"])
    return addresses

"""The manifests, before a real API server and Compose."""

import json
import secrets
import subprocess
from collections import defaultdict
from contextlib import ExitStack
from itertools import product

import pytest
import trustme
from manifests import (
    COMPONENT,
    OVERLAYS,
    PROGRAMS,
    ROOT,
    WORKLOADS,
    build,
    compose,
    compose_services,
    kubernetes_containers,
    of_kind,
    pod_of,
    selects,
    write_dotenv,
)
from rehearsal import Rehearsal
from servers import Certificates, Child, free_port, wait_until

PRODUCTION = "overlays/production"
SERVICES = ("ingestion", "feature", "candidate", "verification")


@pytest.fixture(scope="module")
def validate(tmp_path_factory):
    """Gives the API server's objections to some objects, or ''."""
    folder = tmp_path_factory.mktemp("kubernetes")
    tls, token, port = Certificates(folder / "tls"), secrets.token_hex(), free_port()
    (folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
    trustme.CA().private_key_pem.write_to_path(folder / "accounts.pem")
    clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    etcd = [f"--data-dir={folder}/etcd", f"--listen-peer-urls={peers}", f"--listen-client-urls={clients}"]
    etcd += [f"--advertise-client-urls={clients}", f"--initial-advertise-peer-urls={peers}"]
    etcd += [f"--initial-cluster=default={peers}"]
    server = {
        "etcd-servers": clients,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": port,
        "allow-privileged": "true",  # as on most clusters, so that it is pod security that objects
        "endpoint-reconciler-type": "none",
        "tls-cert-file": tls.certificate,
        "tls-private-key-file": tls.key,
        "token-auth-file": folder / "tokens",
        "service-account-issuer": f"https://127.0.0.1:{port}",
        "service-account-key-file": folder / "accounts.pem",
        "service-account-signing-key-file": folder / "accounts.pem",
        "service-cluster-ip-range": "10.96.0.0/24",
    }

    def kubectl(*arguments: str, objects: list[dict] = ()) -> str:
        access = [f"--server=https://127.0.0.1:{port}", f"--certificate-authority={tls.authority}"]
        done = subprocess.run(
            [PROGRAMS / "kubectl", *access, f"--token={token}", "--warnings-as-errors", *arguments],
            input="\n".join(map(json.dumps, objects)),
            env={"HOME": str(folder)},
            capture_output=True,
            text=True,
        )
        return done.stderr or "failed" if done.returncode else ""

    def objections(objects: list[dict]) -> str:
        assert not kubectl("apply", "-f-", objects=of_kind(objects, "Namespace").values())
        return kubectl("apply", "--dry-run=server", "--validate=strict", "-f-", objects=objects)

    with ExitStack() as stack:
        for program, options in ("etcd", etcd), ("kube-apiserver", [f"--{k}={v}" for k, v in server.items()]):
            child = Child([PROGRAMS / program, *options], folder / f"{program}.log")
            stack.callback(child.start().kill)
        child.port = port
        child.wait()
        wait_until(lambda: not kubectl("get", "--raw=/readyz"), "the API server", every=0.5)
        yield objections


def container_of(objects: list[dict], name: str) -> dict:
    return pod_of(of_kind(objects, *WORKLOADS)[name])["spec"]["containers"][0]


@pytest.mark.parametrize("folder", ["base", *OVERLAYS])
def test_the_api_server_accepts_it_under_restricted_pod_security(validate, folder):
    objects = build(folder)
    [namespace] = of_kind(objects, "Namespace").values()
    for mode in ("enforce", "warn"):  # only warnings reach the templates of pods
        assert namespace["metadata"]["labels"][f"pod-security.kubernetes.io/{mode}"] == "restricted"
    assert validate(objects) == ""


@pytest.mark.parametrize(
    ("workload", "change", "objection"),
    [
        ("feature", {"securityContext": {"privileged": True}}, 'violate PodSecurity "restricted'),
        ("dedup", {"securityContext": {"privileged": True}}, 'violate PodSecurity "restricted'),
        ("candidate", {"readynessProbe": {}}, "unknown field"),
    ],
)
def test_the_api_server_catches_a_fault(validate, workload, change, objection):
    objects = build(PRODUCTION)
    container_of(objects, workload).update(change)
    assert objection in validate(objects)


def test_the_review_app_is_accepted_beside_production_and_reaches_only_the_front_door(validate):
    objects = build(PRODUCTION) + build("review")
    assert validate(objects) == ""
    pods = {name: pod_of(one)["metadata"]["labels"] for name, one in of_kind(objects, *WORKLOADS).items()}
    assert [
        name
        for name in SERVICES
        if permitted(objects, "Egress", pods["review"], pods[name], 7400)
        and permitted(objects, "Ingress", pods[name], pods["review"], 7400)
    ] == ["verification"]


def test_a_misspelt_setting_is_caught(tmp_path):
    objects = build(PRODUCTION)
    container_of(objects, "feature")["env"].append({"name": "SAMESONG_JOB", "value": "4"})
    with pytest.raises(AssertionError, match=r"unknown settings.*SAMESONG_JOB"):
        Rehearsal(kubernetes_containers(objects, tmp_path, defaultdict(str)), tmp_path)


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_every_pod_is_bounded_and_no_secret_is_built_in(overlay):
    objects = build(overlay)
    assert not of_kind(objects, "Secret")
    for name in of_kind(objects, *WORKLOADS):
        container = container_of(objects, name)
        assert container["resources"]["requests"].keys() == {"cpu", "memory"}
        assert "memory" in container["resources"]["limits"]
        assert name in ("kafka", "postgres") or container["securityContext"]["readOnlyRootFilesystem"]
    for name in SERVICES:
        assert {"startupProbe", "livenessProbe", "readinessProbe"} <= container_of(objects, name).keys()


def test_budgets_and_autoscalers_find_their_pods():
    objects = build(PRODUCTION)
    workloads = of_kind(objects, *WORKLOADS)
    guarded = [
        name
        for budget, (name, workload) in product(
            of_kind(objects, "PodDisruptionBudget").values(), workloads.items()
        )
        if selects(budget["spec"]["selector"], pod_of(workload)["metadata"]["labels"])
    ]
    assert sorted(guarded) == sorted(SERVICES)
    scalers = of_kind(objects, "HorizontalPodAutoscaler")
    for scaler in scalers.values():
        target = scaler["spec"]["scaleTargetRef"]
        assert (
            "replicas" not in of_kind(objects, target["kind"])[target["name"]]["spec"]
        )  # apply would reset it
    [settings] = of_kind(objects, "ConfigMap").values()
    assert scalers["feature"]["spec"]["maxReplicas"] <= int(settings["data"]["SAMESONG_KAFKA_PARTITIONS"])


def test_an_update_waits_a_minute_between_a_shards_copies_on_any_version():
    probe = container_of(build(PRODUCTION), "candidate")["readinessProbe"]
    assert probe["exec"] and probe["successThreshold"] * probe["periodSeconds"] >= 60


def permitted(objects: list[dict], direction: str, pod: dict, peer: dict | None, port: int) -> bool:
    """Whether the policies let a pod talk with a peer in its namespace, or with an outside one (None)."""
    policies = [
        policy["spec"]
        for policy in of_kind(objects, "NetworkPolicy").values()
        if direction in policy["spec"]["policyTypes"] and selects(policy["spec"]["podSelector"], pod)
    ]

    def allows(rule: dict) -> bool:
        peers = rule.get("to") or rule.get("from")
        selectors = [one["podSelector"] for one in peers or () if one.keys() == {"podSelector"}]
        return ("ports" not in rule or port in [one["port"] for one in rule["ports"]]) and (
            not peers or (peer is not None and any(selects(selector, peer) for selector in selectors))
        )

    return not policies or any(allows(rule) for one in policies for rule in one.get(direction.lower(), ()))


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_the_network_policies_allow_what_is_needed_and_no_more(overlay):
    objects = build(overlay)
    labels = (pod_of(workload)["metadata"]["labels"] for workload in of_kind(objects, *WORKLOADS).values())
    pods = {one[COMPONENT]: one for one in labels} | {"stranger": {}}
    listeners = [(name, port) for name in SERVICES for port in (7400, 7500)]
    listeners += [("outside", port) for port in (80, 443, 5432, 9092, 9093)]
    needed = {("dedup", "verification", 7400)} | {
        ("verification", to, 7400) for to in ("ingestion", "candidate")
    }
    if overlay == PRODUCTION:
        stores = [("outside", 5432), ("outside", 9093)]
        needed |= {("ingestion", "outside", 443), ("feature", "outside", 443)}
    else:
        stores = [("postgres", 5432), ("kafka", 9092)]
    needed |= {(name, *store) for name in (*SERVICES, "migrate") for store in stores}
    assert needed == {
        (name, to, port)
        for name, (to, port) in product(pods, listeners + stores)
        if permitted(objects, "Egress", pods[name], pods.get(to), port)
        and (to == "outside" or permitted(objects, "Ingress", pods[to], pods[name], port))
    }


def test_compose_is_safe_by_default(tmp_path):
    services = compose_services(write_dotenv(tmp_path))
    published = [(name, port["host_ip"]) for name, one in services.items() for port in one.get("ports", ())]
    assert sorted(published) == [("review", "127.0.0.1"), ("verification", "127.0.0.1")]
    mounts = [volume for one in services.values() for volume in one.get("volumes", ())]
    binds = {(volume["source"], volume.get("read_only")) for volume in mounts if volume["type"] == "bind"}
    assert binds == {(str(tmp_path / "Music"), True)}
    assert all(services[name]["read_only"] for name in SERVICES)


@pytest.mark.parametrize("variable", ["MUSIC_FOLDER", "SAMESONG_TOKEN", "POSTGRES_PASSWORD"])
def test_compose_has_no_default_for(tmp_path, variable):
    dotenv = write_dotenv(tmp_path)
    dotenv.write_text(dotenv.read_text().replace(f"{variable}=", "UNUSED="))
    done = compose(dotenv)
    assert done.returncode and variable in done.stderr


def test_compose_catches_an_unknown_field(tmp_path):
    file = tmp_path / "docker-compose.yml"
    file.write_text((ROOT / file.name).read_text().replace("healthcheck:", "health_check:"))
    done = compose(write_dotenv(tmp_path), file)
    assert done.returncode and "health_check" in done.stderr

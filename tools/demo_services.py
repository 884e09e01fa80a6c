"""Runs Kafka, PostgreSQL and the four services on loopback, over a temporary catalog, until it is stopped."""

import signal
import sys
import time
from math import inf

from cluster import Cluster
from servers import listening, running_servers


def main(port: int) -> None:
    if listening(port):
        sys.exit(f"Port {port} is in use. Choose another: make demo-services DEMO_PORT={port + 1000}")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _stop)
    print(
        "Starting Kafka, PostgreSQL and the services. The first start compiles, and can take minutes.",
        flush=True,
    )
    with (
        running_servers(with_s3=False, seconds=inf) as servers,
        Cluster(servers, port=port, kafka_prefix="samesong") as cluster,
    ):
        address = cluster.start(seconds=inf).verification.address
        print(f"Ready at {address}. Kafka is at {servers.kafka.address}, and logs are in {cluster.folder}")
        print("In another terminal, after `. .venv/bin/activate`:\n")
        print(f"  samesong add ~/Music --server {address}\n  samesong query --all --server {address}\n")
        print("Ctrl-C stops everything, and deletes this catalog.", flush=True)
        children = [servers.kafka, servers.postgres, *cluster.services]
        while not (ended := [child for child in children if child.process.poll() is not None]):
            time.sleep(0.5)
        sys.exit(f"{ended[0].log.stem} exited:\n{ended[0].tail()}")


def _stop(*_: object) -> None:
    """Only once: make passes on a signal that came here too, which would cut the clearing up short."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


if __name__ == "__main__":
    try:
        main(int(sys.argv[1]))
    except KeyboardInterrupt:
        pass
    except AssertionError as error:  # a server could not start
        sys.exit(str(error))

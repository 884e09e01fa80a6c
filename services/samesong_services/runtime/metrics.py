"""The Prometheus metrics, and the HTTP endpoint that serves them."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from wsgiref.simple_server import WSGIRequestHandler, make_server

from prometheus_client import Counter, Gauge, Histogram, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

_SLOW = (0.05, 0.1, 0.25, 0.5, 1, 2, 5, 15, 60, 300, 1800)

READY = Gauge("samesong_ready", "1 while the service is ready")
CALLS = Counter("samesong_calls", "Finished gRPC calls", ["method", "code"])
CALL_SECONDS = Histogram("samesong_call_seconds", "Duration of admitted gRPC calls", ["method"])
CONSUMER_LAG = Gauge("samesong_consumer_lag", "Unfinished records in this member's partitions", ["topic"])
CONSUMER_READY = Gauge("samesong_consumer_ready", "1 while in the group and free of faults", ["topic"])
RECORD_SECONDS = Histogram(
    "samesong_record_seconds", "From a record's timestamp until it is finished", ["topic"], buckets=_SLOW
)
RETRIES = Counter("samesong_retries", "Transient errors, each followed by another try", ["task"])
EXTRACTIONS = Counter("samesong_extractions", "Audio files that descriptors were extracted from")
DEAD_LETTERS = Counter("samesong_dead_letters", "Records sent to the dead-letter topic")
INDEX_LAG = Gauge("samesong_index_lag", "Changes to the catalog that this shard has not read")
SHARD_FAILURES = Counter("samesong_shard_failures", "Calls that no replica of a shard answered", ["shard"])
UNMATCHED = Counter("samesong_unmatched", "Announcements and dedup units that could not be read or checked")
DEDUP_TRACKS = Counter("samesong_dedup_tracks", "Tracks that this replica checked for a dedup run")
VERDICTS = Counter("samesong_verdicts", "Matches in answers to queries, and published", ["source", "verdict"])
DECISIONS = Counter("samesong_decisions", "Reviewers' decisions, and `undo`", ["decision"])
REMOVALS = Counter("samesong_removals", "Tracks that were removed or erased")
CATALOG_TRACKS = Gauge("samesong_catalog_tracks", "The catalog's size", ["which"])
UNPUBLISHED = Gauge("samesong_unpublished", "Tracks whose matches are still to be published", ["topic"])
RESTORE_LAG = Gauge("samesong_restore_lag", "Changes that a restored catalog has yet to apply again")


class _QuietHandler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, format: str, *args: object) -> None:
        """Scrapes are not logged."""


@contextmanager
def serving_metrics(host: str, port: int) -> Iterator[None]:
    """With no token, which a scrape would send in clear. So no metric may name a track or a collection."""

    class Server(ThreadingWSGIServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    with make_server(host, port, make_wsgi_app(), Server, _QuietHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.2,), name="metrics", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()

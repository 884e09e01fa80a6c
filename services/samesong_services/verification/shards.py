"""The candidate shards, called all at once, each through whichever of its replicas answers."""

from collections.abc import Callable, Mapping
from itertools import count
from queue import SimpleQueue
from typing import Any

import grpc
import numpy as np
from grpc_health.v1 import health_pb2, health_pb2_grpc

from samesong.catalog.selection import Clauses
from samesong.catalog.store import Counters, Store
from samesong.index.index import index_name
from samesong.index.messages import Found, Hits, SearchRequest, TermCounts
from samesong.matching.doubt import Listener
from samesong.matching.search import Searcher
from samesong.remote.connection import Connection
from samesong.remote.status import ServerError
from samesong.remote.v1 import candidate_pb2 as proto
from samesong.remote.v1.candidate_pb2_grpc import CandidateServiceStub
from samesong.text.index import TextSignal
from samesong_services.runtime import shard_messages as wire
from samesong_services.runtime.calls import Context, cancel_with, check_active
from samesong_services.runtime.metrics import SHARD_FAILURES
from samesong_services.runtime.settings import Settings

_HEALTH_SECONDS = 1


class Replica:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.stub = CandidateServiceStub(connection.channel)
        self.healthy = True  # as far as is known; the healthy are tried first
        self._check = health_pb2_grpc.HealthStub(connection.channel).Check  # type: ignore[attr-defined]

    def check(self, role: str) -> Callable[[], bool]:
        """Start a health check, and give what waits for its result."""
        call = self._check.future(health_pb2.HealthCheckRequest(service=role), _HEALTH_SECONDS)

        def result() -> bool:
            self.healthy = (
                not call.exception() and call.result().status == health_pb2.HealthCheckResponse.SERVING
            )
            return self.healthy

        return result


class Fleet:
    """The replicas of every shard, and the listener, if any, that searches over them have."""

    def __init__(self, settings: Settings, listener: Listener | None = None) -> None:
        self.listener = listener
        self.shards = [
            [Replica(settings.connect(address.strip())) for address in shard.split("|")]
            for shard in settings.candidates
        ]
        self.timeout = settings.shard_timeout_seconds
        self.turn = count()
        self._was_whole = False

    def ready(self, identity: str) -> bool:
        """Every shard must be up at first. Later one is enough, since callers may allow a partial answer."""
        checks = [
            [replica.check(wire.shard_role(identity, number, len(self.shards))) for replica in shard]
            for number, shard in enumerate(self.shards)
        ]
        up = [sum(result() for result in shard) > 0 for shard in checks]
        self._was_whole |= all(up)
        return self._was_whole and any(up)

    def searcher(self, store: Store) -> Searcher:
        """The query path over all shards, which first catch up with the catalog as it stands."""
        return Searcher(store, FanOut(self, store.counters()), listener=self.listener)

    def close(self) -> None:
        for shard in self.shards:
            for replica in shard:
                replica.connection.close()


class FanOut:
    """The library's `Shards` for one query. `missing` says why each shard that was left out did not answer.

    Every shard answers from the catalog as it stood at `counters`, or later.
    """

    def __init__(
        self, fleet: Fleet, counters: Counters, context: Context | None = None, *, allow_partial: bool = False
    ) -> None:
        self._fleet, self._counters, self._context = fleet, counters, context
        self._allow_partial = allow_partial
        self._turn = next(fleet.turn)
        self.missing: dict[int, str] = {}

    def statistics(
        self, terms: Mapping[TextSignal, np.ndarray], only: Clauses
    ) -> list[dict[TextSignal, TermCounts]]:
        return [
            wire.counts_from_proto(answer)
            for answer in self._ask("CountTerms", wire.terms_to_proto(terms, only))
        ]

    def search(self, request: SearchRequest) -> list[Hits]:
        return [
            wire.hits_from_proto(answer) for answer in self._ask("Search", wire.request_to_proto(request))
        ]

    def align(self, query: np.ndarray, keys: np.ndarray) -> list[Found]:
        answers = self._ask("Align", wire.alignment_to_proto(query, keys))
        return [wire.found_from_proto(answer.found) for answer in answers]

    def _ask(
        self, method: str, request: proto.CountTermsRequest | proto.SearchRequest | proto.AlignRequest
    ) -> list[Any]:
        untried = {
            shard: self._order(shard) for shard in range(len(self._fleet.shards)) if shard not in self.missing
        }
        finished: SimpleQueue[tuple[int, Replica, Any]] = SimpleQueue()

        def call(shard: int) -> None:
            replica = untried[shard].pop()
            identity, sequence, *_ = self._counters
            request.scope.CopyFrom(
                proto.Scope(
                    catalog=index_name(identity),
                    shard=shard,
                    shards=len(self._fleet.shards),
                    sequence=sequence,
                    mark=self._counters.mark,
                )
            )
            future = getattr(replica.stub, method).future(
                request, self._fleet.timeout, replica.connection.metadata
            )
            future.add_done_callback(lambda _: finished.put((shard, replica, future)))
            if self._context:
                cancel_with(self._context, future)

        for shard in untried:
            call(shard)
        answers: dict[int, Any] = {}
        while len(answers) + len(self.missing) < len(self._fleet.shards):
            shard, replica, future = finished.get()
            if self._context:
                check_active(self._context)
            if future.code() == grpc.StatusCode.OK:
                answers[shard] = future.result()
                continue
            replica.healthy = False
            if untried[shard]:
                call(shard)
            else:
                self._lose(shard, replica, future)
        return [answers[shard] for shard in sorted(answers)]

    def _order(self, shard: int) -> list[Replica]:
        """Last to try first: the healthy, taking turns."""
        replicas = self._fleet.shards[shard]
        start = self._turn % len(replicas)
        return sorted(replicas[start:] + replicas[:start], key=lambda replica: replica.healthy)

    def _lose(self, shard: int, replica: Replica, call: grpc.Call) -> None:
        SHARD_FAILURES.labels(shard).inc()
        cause = f"{replica.connection.address}: {call.code().name}: {call.details()}"
        self.missing[shard] = f"shard {shard} did not answer ({cause})"
        if not self._allow_partial or len(self.missing) == len(self._fleet.shards):
            overloaded = call.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
            raise ServerError(call.code() if overloaded else grpc.StatusCode.UNAVAILABLE, self.missing[shard])

"""The candidate service's gRPC face."""

from samesong.catalog.store import Store
from samesong.remote.v1 import candidate_pb2 as proto
from samesong.remote.v1 import candidate_pb2_grpc as rpc
from samesong_services.candidate.follower import Follower
from samesong_services.runtime import shard_messages as wire
from samesong_services.runtime.calls import Context, Turns
from samesong_services.runtime.process import Api, Process

_MAX_MESSAGE_BYTES = 32 << 20  # the vectors of the longest query


class Candidates(rpc.CandidateServiceServicer):
    def __init__(self, follower: Follower, store: Store, turns: Turns) -> None:
        self._follower, self._store, self._turns = follower, store, turns

    def CountTerms(self, request: proto.CountTermsRequest, context: Context) -> proto.CountTermsResponse:
        index = self._follower.index_for(request.scope)
        return wire.counts_to_proto(
            index.statistics(wire.terms_from_proto(request), wire.clauses_from_proto(request))
        )

    def Search(self, request: proto.SearchRequest, context: Context) -> proto.SearchResponse:
        index = self._follower.index_for(request.scope)
        with self._turns.take(context):
            return wire.hits_to_proto(index.search(wire.request_from_proto(request), self._store))

    def Align(self, request: proto.AlignRequest, context: Context) -> proto.AlignResponse:
        index = self._follower.index_for(request.scope)
        with self._turns.take(context):
            found = index.align(*wire.alignment_from_proto(request))
        return proto.AlignResponse(found=wire.found_to_proto(found))


def start(process: Process) -> None:
    store = process.open_store()
    follower = Follower(store, process.settings, process.stopping)
    process.spawn(follower.follow)
    process.spawn(follower.listen, join=False)
    process.spawn(follower.retrain, join=False)
    servicer = Candidates(follower, store, Turns(process.settings.jobs))
    process.serve(
        lambda: follower.caught_up and bool(store.counters()),
        Api("samesong.v1.CandidateService", rpc.add_CandidateServiceServicer_to_server, servicer),
        role=wire.shard_role(follower.identity, process.settings.shard, process.settings.shards),
        max_message_bytes=_MAX_MESSAGE_BYTES,
    )

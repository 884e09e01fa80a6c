"""Passes ingestion calls on as bytes, so that a client needs only the front door's address."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import grpc

from samesong.remote.connection import Connection
from samesong.remote.status import calling
from samesong.remote.v1.ingestion_pb2 import DESCRIPTOR
from samesong_services.runtime.calls import Context, cancel_with, time_left
from samesong_services.runtime.process import Api

_SERVICE = DESCRIPTOR.services_by_name["IngestionService"]


def ingestion_relay(connection: Connection) -> Api:
    def forward(method: str) -> "grpc.RpcMethodHandler[bytes, bytes]":
        # On the wire, a unary call is a stream of one message.
        onward: Any = connection.channel.stream_stream(f"/{_SERVICE.full_name}/{method}", None, None)

        def relay(requests: Iterator[bytes], context: Context) -> Iterator[bytes]:
            # With the caller's own token, so that it may do no more there than here.
            token = [one for one in context.invocation_metadata() if one[0] == "authorization"]
            responses = onward(_until_gone(requests), time_left(context), token)
            cancel_with(context, responses)
            with calling(f"the ingestion service at {connection.address}"):
                yield from responses

        return grpc.stream_stream_rpc_method_handler(relay)

    handler = grpc.method_handlers_generic_handler(
        _SERVICE.full_name, {one.name: forward(one.name) for one in _SERVICE.methods}
    )
    return Api(_SERVICE.full_name, lambda _, server: server.add_generic_rpc_handlers([handler]), None)


def _until_gone(requests: Iterator[bytes]) -> Iterator[bytes]:
    """A caller that leaves is no fault to log."""
    with suppress(grpc.RpcError):
        yield from requests

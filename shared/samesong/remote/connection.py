"""A channel to one service, with its token and TLS."""

import os
import re
from pathlib import Path

import grpc

from samesong.errors import CatalogError

_OPTIONS = (
    ("grpc.enable_http_proxy", 0),  # a proxy from the environment would see the token
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.lb_policy_name", "round_robin"),  # over every address that a name resolves to
    ("grpc.max_receive_message_length", 256 << 20),
    ("grpc.use_local_subchannel_pool", 1),
)


def is_token(text: str) -> bool:
    return re.fullmatch(r"[!-~]{16,}", text) is not None


class Connection:
    """Pass `metadata` with every call. `tls` trusts the public authorities, and `tls_ca` those in a file."""

    def __init__(
        self, address: str, *, token: str | None = None, tls: bool = False, tls_ca: str | Path | None = None
    ) -> None:
        if token and not is_token(token):
            raise CatalogError("a token is at least 16 printable ASCII characters, with no spaces")
        self.address = address
        self._process = os.getpid()
        self._metadata = (("authorization", f"Bearer {token}"),) if token else ()
        if tls or tls_ca:
            try:
                authorities = Path(tls_ca).read_bytes() if tls_ca else None
            except OSError as error:
                raise CatalogError(f"cannot read {tls_ca}: {error.strerror}") from error
            self.channel = grpc.secure_channel(address, grpc.ssl_channel_credentials(authorities), _OPTIONS)
        else:
            self.channel = grpc.insecure_channel(address, _OPTIONS)

    @property
    def metadata(self) -> tuple[tuple[str, str], ...]:
        if os.getpid() != self._process:
            raise CatalogError("a gRPC connection cannot cross a fork: open a new Client in this process")
        return self._metadata

    def close(self) -> None:
        if os.getpid() == self._process:  # a forked child leaves the socket to its parent
            self.channel.close()

"""Talks to the services over gRPC."""

from samesong.remote.client import Client
from samesong.remote.status import ServerError

__all__ = ["Client", "ServerError"]

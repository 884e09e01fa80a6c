"""Sends a local file as a stream of chunks."""

import os
from collections.abc import Callable, Iterator
from typing import TypeVar

from samesong._util.inputs import FilePath, open_file, require_audio
from samesong.remote.convert import CHUNK_BYTES
from samesong.remote.v1.types_pb2 import AudioChunk

T = TypeVar("T")

_SLOWEST_RATE = 100_000  # bytes a second


def send_file(path: FilePath, call: Callable[[Iterator[AudioChunk], float], T]) -> T:
    """`call` gets the chunks, and the seconds to add to its deadline."""
    require_audio(path)
    with open_file(path) as file:
        size = os.fstat(file.fileno()).st_size

        def chunks() -> Iterator[AudioChunk]:
            # gRPC reads on a thread of its own, perhaps after the call has ended and the file is closed.
            # A stream that is cut short here is refused by the server, which knows its size.
            try:
                for start in range(0, size, CHUNK_BYTES):
                    yield AudioChunk(data=file.read(min(CHUNK_BYTES, size - start)), size=size)
            except (OSError, ValueError):
                return

        return call(chunks(), size / _SLOWEST_RATE)

"""Receives a streamed audio file."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from samesong.errors import InputError
from samesong.remote.v1.types_pb2 import AudioChunk


@contextmanager
def received(chunks: Iterator[AudioChunk], limit: int) -> Iterator[Path]:
    """One file of a stream, on disk. Its first chunk gives its size, so a broken stream never looks whole."""
    first = next(chunks, AudioChunk())
    if first.size > limit:
        raise InputError(f"the file is larger than the server's limit of {limit:,} bytes")
    with tempfile.NamedTemporaryFile(prefix="samesong-") as file:
        file.write(first.data)
        while file.tell() < first.size and (chunk := next(chunks, None)) is not None:
            file.write(chunk.data)
        if file.tell() != first.size:
            raise InputError(
                f"the upload holds {file.tell():,} bytes, and its first chunk gave {first.size:,}"
            )
        if not first.size:
            raise InputError("the file is empty")
        file.flush()
        yield Path(file.name)

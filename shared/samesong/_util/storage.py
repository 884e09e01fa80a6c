"""Audio that lies in a file or in S3, which is reached with the usual AWS_* variables."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from obstore.exceptions import BaseError, PermissionDeniedError
from obstore.store import S3Store

from samesong._util.inputs import content_hash, file_stamp, open_file
from samesong._util.paths import local_path
from samesong.errors import InputError, SamesongError


class StorageError(SamesongError):
    """Audio could not be read or written, for a cause that may be transient."""


class S3Object(NamedTuple):
    bucket: str
    parts: tuple[str, ...]  # of the key

    @property
    def key(self) -> str:
        return "/".join(self.parts)

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}"


def locate(uri: str) -> Path | S3Object:
    """What a path or URI names, with links and `..` resolved. S3 keys are taken to the letter."""
    if uri.startswith("s3://"):
        bucket, *parts = uri.removeprefix("s3://").removesuffix("/").split("/")
        if {"", ".", ".."} & {bucket, *parts} or re.search(r"[\0-\x1f\x7f\ud800-\udfff]", uri):
            raise InputError("an s3:// URI cannot have an empty part, '.', '..' or a control character")
        return S3Object(bucket, tuple(parts))
    with suppress(InputError, ValueError):
        if (path := local_path(uri)).is_absolute():
            return Path(os.path.realpath(path))
    raise InputError("audio is named by an absolute path, a file:/// URI or an s3:// URI")


def read_range(place: Path | S3Object, content: str, start: int, length: int) -> tuple[bytes, int]:
    """Some bytes of the audio, and its size. A file must still have the `content` that was added."""
    if isinstance(place, Path):
        if _hash(place, file_stamp(place)) != content:
            raise InputError("the file has changed since it was added: add it again")
        with open_file(place) as file:
            size = os.fstat(file.fileno()).st_size
            return os.pread(file.fileno(), length, min(start, size)), size
    with reading_object():
        size = bucket(place.bucket).head(place.key)["size"]
        end = min(start + length, size)
        return bytes(
            bucket(place.bucket).get_range(place.key, start=start, end=end)
        ) if start < end else b"", size


@lru_cache(1000)
def _hash(file: Path, stamp: str) -> str:
    return content_hash(file)


@contextmanager
def reading_object() -> Iterator[None]:
    with storage_faults():
        try:
            yield
        except FileNotFoundError:
            raise InputError("there is no such object in the bucket") from None
        except PermissionDeniedError:
            raise InputError("S3 denies access to the object, or there is none") from None


@cache
def bucket(name: str) -> S3Store:
    # Any client option hides those of the environment. The default timeout is too short for a long file.
    allow_http = os.environ.get("AWS_ALLOW_HTTP", "").lower() in ("1", "true")
    # The caller backs off and tries again, and unlike the client it can be interrupted.
    return S3Store(
        name, client_options={"timeout": "600s", "allow_http": allow_http}, retry_config={"max_retries": 1}
    )


@contextmanager
def storage_faults() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        raise StorageError(f"the audio storage failed: {str(error).splitlines()[0]}") from None

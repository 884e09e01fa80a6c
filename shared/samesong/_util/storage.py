"""Audio that lies in a file or in S3, which is reached with AWS's usual variables and profiles."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from obstore.exceptions import BaseError, PermissionDeniedError
from obstore.store import S3Store

from samesong._util.inputs import content_hash, file_stamp, open_file
from samesong._util.paths import local_path
from samesong.errors import InputError, SamesongError

_NO_OBJECT = ".samesong-no-such-object"
_CREDENTIAL_LIFE = timedelta(minutes=9)  # botocore renews them ten minutes before their end, at the latest
_last_read: dict[str, str] = {}  # a key, by bucket


class StorageError(SamesongError):
    """Audio could not be read or written, for a cause that may be transient."""


class StorageDownError(StorageError):
    """The fault is not that of one file: the storage is away, or the bucket or the credentials are wrong."""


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
    with reading_object(place):
        size = bucket(place.bucket).head(place.key)["size"]
        end = min(start + length, size)
        return bytes(
            bucket(place.bucket).get_range(place.key, start=start, end=end)
        ) if start < end else b"", size


@lru_cache(1000)
def _hash(file: Path, stamp: str) -> str:
    return content_hash(file)


@contextmanager
def reading_object(place: S3Object) -> Iterator[None]:
    """Raises `InputError` or `StorageError` only where other objects could be read."""
    try:
        yield
    except (BaseError, OSError) as error:
        if "NoSuchKey" not in str(error):
            _require_bucket(place)
        if isinstance(error, FileNotFoundError):
            raise InputError("there is no such object in the bucket") from None
        if isinstance(error, PermissionDeniedError):
            raise InputError("S3 denies access to the object, or there is none") from None
        raise StorageError(_failure(error)) from None
    _last_read[place.bucket] = place.key


def _require_bucket(place: S3Object) -> None:
    """Ask for a neighbour that does not exist, and if that is denied, for the last object that was read."""
    store, cause = bucket(place.bucket), ""
    for key in filter(None, ("/".join((*place.parts[:-1], _NO_OBJECT)), _last_read.get(place.bucket))):
        try:
            store.get_range(key, start=0, length=1)
            return
        except (BaseError, OSError) as error:
            if isinstance(error, FileNotFoundError) and "NoSuchBucket" not in str(error):
                return
            cause = _failure(error)
    raise StorageDownError(f"cannot read s3://{place.bucket}: {cause}")


@cache
def bucket(name: str) -> S3Store:
    # Any client option hides those of the environment. The default timeout is too short for a long file.
    options: Any = {"timeout": "600s", "read_timeout": "30s", "allow_http": _is_set("AWS_ALLOW_HTTP")}
    with storage_faults():
        if authorities := os.environ.get("AWS_CA_BUNDLE"):
            options["root_certificate"] = Path(authorities).read_bytes()
    # The caller backs off and tries again, and unlike the client it can be interrupted.
    return S3Store(name, client_options=options, retry_config={"max_retries": 1}, **_account())


def _account() -> dict[str, Any]:
    """obstore reads no profile, and always asks an instance's metadata. So AWS's own library finds these."""
    from botocore.exceptions import BotoCoreError, ClientError
    from botocore.session import Session

    def credential() -> dict[str, Any]:
        if not (found := session.get_credentials()):
            raise StorageDownError("there are no AWS credentials")
        key, secret, token, *_ = found.get_frozen_credentials()
        expiry = datetime.now(UTC) + _CREDENTIAL_LIFE
        return {"access_key_id": key, "secret_access_key": secret, "token": token, "expires_at": expiry}

    if _is_set("AWS_SKIP_SIGNATURE"):
        return {}
    try:
        profile = (session := Session()).get_scoped_config()
        credential()
    except (BotoCoreError, ClientError) as error:
        raise StorageDownError(f"cannot get AWS credentials: {error}") from None
    given = {
        "region": os.environ.get("AWS_REGION") or session.get_config_variable("region"),
        "endpoint": None if os.environ.get("AWS_ENDPOINT_URL") else profile.get("endpoint_url"),
    }
    return {"credential_provider": credential, "config": {name: one for name, one in given.items() if one}}


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "true")


def _failure(error: Exception) -> str:
    code = re.search(r"<Code>(\w+)</Code>", str(error))
    return f"the audio storage failed: {code[1] if code else str(error).partition(chr(10))[0]}"


@contextmanager
def storage_faults() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        raise StorageError(_failure(error)) from None

"""Where audio may be read from, and where uploads are kept."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from obstore.exceptions import BaseError, PermissionDeniedError
from obstore.store import S3Store

from samesong._util.inputs import content_hash
from samesong._util.paths import local_path
from samesong.catalog.uploads import upload_name, uploaded_content
from samesong.errors import InputError, SamesongError
from samesong_services.runtime.settings import Settings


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
        if {"", ".", ".."} & {bucket, *parts} or not uri.isprintable():
            raise InputError("an s3:// URI cannot have an empty part, '.', '..' or a control character")
        return S3Object(bucket, tuple(parts))
    with suppress(InputError, ValueError):
        if (path := local_path(uri)).is_absolute():
            return Path(os.path.realpath(path))
    raise InputError("audio is named by an absolute path, a file:/// URI or an s3:// URI")


class AudioFiles:
    """S3 is reached with the usual AWS_* variables."""

    def __init__(self, settings: Settings) -> None:
        self._max_bytes = settings.max_upload_bytes
        try:
            self._roots = [locate(root) for root in settings.audio_roots]
            self._store = locate(settings.audio_store) if settings.audio_store else None
        except InputError as error:
            raise InputError(f"SAMESONG_AUDIO_ROOTS and SAMESONG_AUDIO_STORE: {error}") from None
        self._roots += [self._store] if self._store else []

    def check(self, uri: str) -> Path | S3Object:
        """Raises `InputError` unless the audio lies under a root."""
        place = locate(uri)
        if not any(_inside(place, root) for root in self._roots):
            raise InputError("the audio is outside the roots that the server may read (SAMESONG_AUDIO_ROOTS)")
        return place

    @contextmanager
    def fetch(self, uri: str) -> Iterator[Path]:
        """The audio as a local file."""
        place = self.check(uri)
        if isinstance(place, Path):
            yield place
            return
        with tempfile.NamedTemporaryFile(prefix="samesong-") as file:
            with _storage():
                try:
                    download = _bucket(place.bucket).get(place.key)
                except FileNotFoundError:
                    raise InputError("there is no such object in the bucket") from None
                except PermissionDeniedError:
                    raise InputError("S3 denies access to the object, or there is none") from None
                if download.meta["size"] > self._max_bytes:
                    raise InputError(f"the object is larger than {self._max_bytes:,} bytes")
                for chunk in download.stream(1 << 20):
                    file.write(chunk)
                file.flush()
            yield Path(file.name)

    def store(self) -> Path | S3Object:
        if self._store is None:
            raise InputError("the server takes no uploads: SAMESONG_AUDIO_STORE is not set")
        return self._store

    def keep(self, file: Path) -> str:
        """Store a file durably, under a name of its own, and give its URI."""
        store, name = self.store(), upload_name(content_hash(file))
        with _storage():
            if isinstance(store, Path):
                return str(_copy(file, store / name))
            place = S3Object(store.bucket, (*store.parts, name))
            _bucket(place.bucket).put(place.key, file, max_concurrency=2)
            return str(place)

    def is_upload(self, uri: str) -> bool:
        with suppress(InputError):
            return bool(uploaded_content(uri)) and locate(uri.rpartition("/")[0]) == self._store
        return False

    def delete(self, uri: str) -> None:
        """Only an upload is ever deleted."""
        if self.is_upload(uri):
            store, name = self.store(), uri.rpartition("/")[2]
            with _storage(), suppress(FileNotFoundError):
                if isinstance(store, Path):
                    (store / name).unlink()
                else:
                    _bucket(store.bucket).delete(S3Object(store.bucket, (*store.parts, name)).key)


def _inside(place: Path | S3Object, root: Path | S3Object) -> bool:
    if isinstance(place, S3Object) and isinstance(root, S3Object):
        return place.bucket == root.bucket and place.parts[: len(root.parts)] == root.parts and place != root
    return isinstance(place, Path) and isinstance(root, Path) and place.is_relative_to(root)


@cache
def _bucket(name: str) -> S3Store:
    # Any client option hides those of the environment. The default timeout is too short for a long file.
    allow_http = os.environ.get("AWS_ALLOW_HTTP", "").lower() in ("1", "true")
    # The caller backs off and tries again, and unlike the client it can be interrupted.
    return S3Store(
        name, client_options={"timeout": "600s", "allow_http": allow_http}, retry_config={"max_retries": 1}
    )


@contextmanager
def _storage() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        raise StorageError(f"the audio storage failed: {str(error).splitlines()[0]}") from None


def _copy(source: Path, target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as folder:
        copy = Path(shutil.copyfile(source, Path(folder) / "audio"))
        _sync(copy)
        copy.replace(target)
    _sync(target.parent)
    return target


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

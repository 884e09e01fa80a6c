"""Where audio may be read from, and where uploads are kept."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from samesong._util.inputs import content_hash
from samesong._util.storage import S3Object, StorageDownError, bucket, locate, reading_object, storage_faults
from samesong.catalog.uploads import upload_name, uploaded_content
from samesong.errors import InputError
from samesong_services.runtime.settings import Settings


class AudioFiles:
    def __init__(self, settings: Settings) -> None:
        self._max_bytes = settings.max_upload_bytes
        try:
            self._roots = [locate(root) for root in settings.audio_roots]
            self._store = locate(settings.audio_store) if settings.audio_store else None
        except InputError as error:
            raise InputError(f"SAMESONG_AUDIO_ROOTS and SAMESONG_AUDIO_STORE: {error}") from None
        self._roots += [self._store] if self._store else []
        self._folders = [root for root in self._roots if isinstance(root, Path)]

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
            if not (place.exists() or any(_inside(place, root) and root.is_dir() for root in self._folders)):
                raise StorageDownError("the folder of the audio is not there: is its volume mounted?")
            yield place
            return
        with tempfile.NamedTemporaryFile(prefix="samesong-") as file:
            with reading_object(place):
                download = bucket(place.bucket).get(place.key)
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
        with storage_faults():
            if isinstance(store, Path):
                return str(_copy(file, store / name))
            place = S3Object(store.bucket, (*store.parts, name))
            bucket(place.bucket).put(place.key, file, max_concurrency=2)
            return str(place)

    def is_upload(self, uri: str) -> bool:
        with suppress(InputError):
            return bool(uploaded_content(uri)) and locate(uri.rpartition("/")[0]) == self._store
        return False

    def is_deleted(self, uri: str) -> bool:
        """Whether it names an upload that is there no more."""
        with suppress(InputError), self.fetch(uri) as file:
            return self.is_upload(uri) and not file.exists()
        return self.is_upload(uri)

    def delete(self, uri: str) -> None:
        """Only an upload is ever deleted."""
        if self.is_upload(uri):
            store, name = self.store(), uri.rpartition("/")[2]
            with storage_faults(), suppress(FileNotFoundError):
                if isinstance(store, Path):
                    (store / name).unlink()
                else:
                    bucket(store.bucket).delete(S3Object(store.bucket, (*store.parts, name)).key)


def _inside(place: Path | S3Object, root: Path | S3Object) -> bool:
    if isinstance(place, S3Object) and isinstance(root, S3Object):
        return place.bucket == root.bucket and place.parts[: len(root.parts)] == root.parts and place != root
    return isinstance(place, Path) and isinstance(root, Path) and place.is_relative_to(root)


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

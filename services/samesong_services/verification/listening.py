"""Lets searches transcribe their doubtful pairs, from the audio that the feature workers read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from samesong._util.storage import StorageError
from samesong.catalog.store import Store
from samesong.errors import InputError
from samesong.ingest.job import Recipe
from samesong.matching.doubt import Listener
from samesong_services.runtime.audio import AudioFiles
from samesong_services.runtime.extraction import Extractor
from samesong_services.runtime.settings import Settings


def make_listener(settings: Settings, store: Store, extractor: Extractor) -> Listener:
    files = AudioFiles(settings)
    Recipe(settings.whisper_model).require()

    @contextmanager
    def fetch(uri: str) -> Iterator[Path]:
        try:
            with files.fetch(uri) as file:
                yield file
        except StorageError as error:  # the search goes on, with a warning
            raise InputError(str(error)) from error

    return Listener(store, settings.whisper_model, fetch, extractor.run)

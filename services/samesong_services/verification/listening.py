"""Lets searches transcribe their doubtful pairs, from the audio that the feature workers read."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from kafka.errors import KafkaError

from samesong._util.storage import StorageError
from samesong.catalog.store import Store
from samesong.catalog.submissions import Submissions
from samesong.errors import InputError
from samesong.ingest.job import Recipe
from samesong.matching.doubt import Listener
from samesong.remote.v1.events_pb2 import TrackIndexed
from samesong_services.runtime.audio import AudioFiles
from samesong_services.runtime.broker import Broker, Publisher
from samesong_services.runtime.extraction import Extractor
from samesong_services.runtime.settings import Settings


def make_listener(settings: Settings, store: Store, extractor: Extractor) -> Listener:
    files, broker = AudioFiles(settings), Broker(settings)
    Recipe(settings.whisper_model).require()

    @contextmanager
    def fetch(uri: str) -> Iterator[Path]:
        try:
            with files.fetch(uri) as file:
                yield file
        except StorageError as error:  # the search goes on, with a warning
            raise InputError(str(error)) from error

    def announce(ids: list[str]) -> None:
        """So that they are matched again. Without Kafka they stay unchecked, until the next `dedup`."""
        if versions := Submissions(store).versions(ids):
            with suppress(KafkaError), closing(Publisher(broker)) as publisher:
                publisher.publish("indexed", ((one.id, TrackIndexed(**one._asdict())) for one in versions))

    return Listener(store, settings.whisper_model, fetch, extractor.run, announce)

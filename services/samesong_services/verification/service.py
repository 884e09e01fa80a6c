"""Puts the verification service together."""

from dataclasses import replace
from functools import partial
from typing import Any

from samesong.catalog.selection import Between
from samesong.matching.queries import subject_of
from samesong.matching.verify import compare_subjects
from samesong.remote.v1.verification_pb2_grpc import add_VerificationServiceServicer_to_server
from samesong.types import SIGNALS, Track
from samesong_services.runtime.backlog import Handler
from samesong_services.runtime.broker import Broker, Publisher, Topic
from samesong_services.runtime.extraction import Extractor
from samesong_services.runtime.group import GroupConsumer
from samesong_services.runtime.metrics import CATALOG_TRACKS
from samesong_services.runtime.process import Api, Process
from samesong_services.verification.dedup import UnitWorker
from samesong_services.verification.listening import make_listener
from samesong_services.verification.matching import Matcher
from samesong_services.verification.publishing import MatchPublisher
from samesong_services.verification.recovery import Recovery
from samesong_services.verification.relay import ingestion_relay
from samesong_services.verification.servicer import Verification
from samesong_services.verification.shards import Fleet

_KAFKA_SECONDS = 10  # that the start waits to hear whether the catalog was restored


def start(process: Process) -> None:
    settings = process.settings
    store = process.open_store()
    ingestion = process.connect("ingestion", lambda: settings.connect(settings.ingestion))
    extractor = process.connect(
        "extractor", lambda: Extractor(settings.jobs, replace(settings.recipe, features=()), process.stopping)
    )
    listener = make_listener(settings, store, extractor) if settings.transcribe_doubts else None
    fleet = process.connect("shards", lambda: Fleet(settings, listener))
    # The kernels are compiled or loaded now, rather than within the first caller's deadline.
    clip = subject_of(Track("clip", title="clip", lyrics="clip"), extractor.warm_up(1))
    compare_subjects(clip, clip, SIGNALS)
    publisher, recovery = process.open_publisher(), Recovery(store, Broker(settings), process.stopping)
    process.spawn(recovery.follow, join=False)
    recovery.asked.wait(_KAFKA_SECONDS)
    if settings.matching:
        matches = MatchPublisher(store, publisher, settings, recovery.check)
        matcher = Matcher(store, fleet, Between.of(settings.between), matches.wake)
        process.spawn(partial(matches.run, process.stopping))
        process.spawn(partial(_consume, process, publisher, "indexed", "matching", matcher, settings.jobs))
    if jobs := settings.dedup_jobs:
        process.spawn(
            partial(_consume, process, publisher, "dedup-units", "dedup", UnitWorker(store, fleet), jobs)
        )

    def ready() -> bool:
        counters = store.counters()
        for which, tracks in zip(("all", "with_audio"), counters.size, strict=True):
            CATALOG_TRACKS.labels(which).set(tracks)
        recovery.check()
        return fleet.ready(counters.identity)

    servicer = Verification(store, fleet, extractor, publisher, settings)
    api = Api(
        "samesong.v1.VerificationService", add_VerificationServiceServicer_to_server, servicer, recovery.check
    )
    process.serve(ready, api, ingestion_relay(ingestion))


def _consume(
    process: Process, publisher: Publisher, topic: Topic, group: str, handler: Handler[Any], threads: int
) -> None:
    """Consumers wait for the broker and its topics by themselves, since queries do not need them."""
    process.wait_for(publisher)
    GroupConsumer(Broker(process.settings), topic, group, handler, threads, process.stopping).run()

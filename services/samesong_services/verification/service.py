"""Puts the verification service together."""

from contextlib import closing
from dataclasses import replace
from functools import partial

from samesong.catalog.selection import Between
from samesong.catalog.store import Store
from samesong.matching.queries import subject_of
from samesong.matching.verify import compare_subjects
from samesong.remote.v1.verification_pb2_grpc import add_VerificationServiceServicer_to_server
from samesong.types import SIGNALS, Track
from samesong_services.runtime.broker import Broker, Publisher
from samesong_services.runtime.extraction import Extractor
from samesong_services.runtime.group import GroupConsumer
from samesong_services.runtime.process import Api, Process
from samesong_services.runtime.retries import TRANSIENT_ERRORS, retrying
from samesong_services.verification.dedup import UnitWorker
from samesong_services.verification.listening import make_listener
from samesong_services.verification.matching import Matcher
from samesong_services.verification.relay import ingestion_relay
from samesong_services.verification.servicer import Verification
from samesong_services.verification.shards import Fleet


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
    if settings.matching:
        process.spawn(partial(_match, process, store, fleet))
    if settings.dedup_jobs:
        process.spawn(partial(_dedup, process, store, fleet))
    servicer = Verification(store, fleet, extractor, settings)
    process.serve(
        lambda: fleet.ready() and bool(store.counters()),
        Api("samesong.v1.VerificationService", add_VerificationServiceServicer_to_server, servicer),
        ingestion_relay(ingestion),
    )


def _match(process: Process, store: Store, fleet: Fleet) -> None:
    broker = Broker(process.settings)
    with _publisher(process, broker) as publisher:
        matcher = Matcher(store, fleet, publisher, Between.of(process.settings.between))
        GroupConsumer(broker, "indexed", "matching", matcher, 1, process.stopping).run()


def _dedup(process: Process, store: Store, fleet: Fleet) -> None:
    broker, jobs = Broker(process.settings), process.settings.dedup_jobs
    with _publisher(process, broker):
        GroupConsumer(broker, "dedup-units", "dedup", UnitWorker(store, fleet), jobs, process.stopping).run()


def _publisher(process: Process, broker: Broker) -> closing[Publisher]:
    """Consumers wait for the broker and its topics by themselves, since queries do not need them."""
    return closing(retrying("broker", TRANSIENT_ERRORS, process.stopping)(Publisher, broker))

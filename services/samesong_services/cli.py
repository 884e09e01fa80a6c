"""`samesong-service`: runs one service, or one task of an operator."""

import json
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, NoReturn, TypeVar

import typer

from samesong.errors import SamesongError

if TYPE_CHECKING:
    from samesong.catalog.store import Store
    from samesong_services.runtime.broker import Broker, Publisher
    from samesong_services.runtime.settings import ReviewSettings, Settings

S = TypeVar("S", "Settings", "ReviewSettings")

main = typer.Typer(
    help="The samesong services. They take their settings from SAMESONG_* variables: see docs/services.md.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@main.command()
def ingestion() -> None:
    """Take tracks over gRPC and write them to Kafka."""
    _run("ingestion")


@main.command()
def feature() -> None:
    """Extract descriptors of queued tracks into the catalog."""
    _run("feature")


@main.command()
def candidate() -> None:
    """Serve one shard of the shortlist index."""
    _run("candidate")


@main.command()
def verification() -> None:
    """Answer queries, and link each new track to its covers."""
    _run("verification")


@main.command()
def review() -> None:
    """Serve the review app to a team, whose members sign in with their tokens."""
    from samesong_services.review import run
    from samesong_services.runtime.settings import ReviewSettings

    try:
        run(_settings("review", ReviewSettings))
    except OSError as error:
        _fail(f"cannot serve the app: {error}", 1)


@main.command()
def migrate() -> None:
    """Create or upgrade the tables and the topics. The services do so too as they start."""
    with _task("migrate"):
        pass


@main.command()
def replay(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the letters, and send nothing.")] = False,
) -> None:
    """Queue the dead letters again. Prints one JSON object for each."""
    from samesong.catalog.submissions import Submissions
    from samesong_services.feature.replay import replay as replay_letters

    with _task("replay") as (broker, publisher, store, _):
        for letter in replay_letters(broker, publisher, Submissions(store), dry_run=dry_run):
            typer.echo(json.dumps(letter._asdict()))


@main.command()
def relink() -> None:
    """Publish every track's matches again. For links and groups alone, use `samesong dedup`."""
    from samesong.catalog.outbox import republish

    with _task("relink") as (_, _, store, _):
        republish(store)


@main.command()
def reindex() -> None:
    """Have the feature workers extract the descriptors that tracks lack. Prints the number of tracks."""
    from samesong.catalog.database import pages
    from samesong.catalog.derived import drop_superseded
    from samesong.ingest.renewal import lacking
    from samesong.remote.v1.events_pb2 import TrackChange

    with _task("reindex") as (_, publisher, store, settings):
        if not (ids := lacking(store, settings.recipe)):
            drop_superseded(store)
        for page in pages(ids):
            publisher.publish("tracks", ((id, TrackChange(renew=id)) for id in page))
        typer.echo(len(ids))


@main.command()
def accept_loss() -> None:
    """Let a restored catalog go on without the changes that Kafka no longer has. Prints their number."""
    from samesong.catalog.offsets import raise_offsets, read_offsets
    from samesong.catalog.outbox import republish
    from samesong_services.runtime.broker import assign_all

    with _task("accept-loss") as (broker, _, store, _), closing(broker.consumer(None)) as consumer:
        starts = consumer.beginning_offsets(assign_all(consumer, broker.name("tracks")))
        applied, least = read_offsets(store), {one.partition: start for one, start in starts.items()}
        republish(store)
        raise_offsets(store, least)
        typer.echo(sum(max(0, start - applied.get(one, 0)) for one, start in least.items()))


def _settings(name: str, kind: type[S]) -> S:
    from pydantic import ValidationError
    from pydantic_settings import SettingsError

    from samesong_services.runtime.logs import configure_logs

    try:
        settings = kind()  # type: ignore[call-arg]
        configure_logs(name, settings.log_level, settings.secrets())
    except ValidationError as error:
        faults = [
            f"SAMESONG_{fault['loc'][0]}".upper() + f": {fault['msg']}"
            if fault["loc"]
            else str(fault["ctx"]["error"])
            for fault in error.errors()
        ]
        _fail("; ".join(faults), 2)
    except SettingsError:
        _fail("SAMESONG_TOKENS is not JSON", 2)
    except SamesongError as error:
        _fail(f"SAMESONG_CATALOG: {error}", 2)
    return settings


def _run(name: str) -> NoReturn:
    # A service shares out its cores itself, and the idle threads of BLAS and OpenMP would spin on them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")  # its children exec at once
    from samesong_services.runtime.process import Process
    from samesong_services.runtime.settings import Settings

    process = Process(name, _settings(name, Settings))
    raise typer.Exit(process.run(lambda _: import_module(f"samesong_services.{name}.service").start(process)))


@contextmanager
def _task(name: str) -> Iterator[tuple["Broker", "Publisher", "Store", "Settings"]]:
    """Unlike a service, a task does not wait for the catalog or the broker to appear."""
    from kafka.errors import KafkaError

    from samesong_services.runtime.broker import Broker, Publisher
    from samesong_services.runtime.process import open_catalog
    from samesong_services.runtime.settings import Settings

    settings = _settings(name, Settings)
    broker = Broker(settings)
    try:
        with (
            closing(open_catalog(settings)) as store,
            closing(Publisher(broker)) as publisher,
        ):
            publisher.open()
            yield broker, publisher, store, settings
    except (SamesongError, KafkaError) as error:
        _fail(str(error), 1)


def _fail(message: str, status: int) -> NoReturn:
    typer.echo(f"samesong-service: {message}", err=True)
    raise typer.Exit(status)

"""Opens a catalog's database, and brings its schema up to date."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from samesong.errors import CatalogError

T = TypeVar("T")
Location = str | os.PathLike[str]

_MIGRATIONS = Path(__file__).parent / "migrations"
_MIGRATION_LOCK = 0x73616D65  # a PostgreSQL advisory lock
_BUSY_SECONDS = 120
PAGE = 5000  # rows; well within what one statement can bind


def parse_location(location: Location) -> sa.URL:
    """A folder stands for the SQLite database in it."""
    text = os.fspath(location)
    if "://" not in text:
        return sa.URL.create("sqlite", database=str(Path(text).expanduser().absolute() / "catalog.db"))
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise CatalogError("the catalog URL is malformed") from None
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise CatalogError("a catalog is a folder, a postgresql:// URL or the sqlite:/// URL of a file")


def describe(url: sa.URL) -> str:
    """The location, with no password."""
    return str(url.database) if url.drivername == "sqlite" else str(url.set(query={}))


@contextmanager
def reading(engine: sa.Engine) -> Iterator[sa.Connection]:
    """A connection whose operational faults come out as `CatalogError`. They may pass."""
    try:
        with engine.connect() as connection:
            yield connection
    except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
        cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
        raise CatalogError(f"cannot use the catalog at {describe(engine.url)}: {cause}") from error


@contextmanager
def writing(engine: sa.Engine) -> Iterator[sa.Connection]:
    """One transaction, committed on the way out."""
    with reading(engine) as connection:
        if engine.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execution_options(isolation_level="READ COMMITTED")
        yield connection
        connection.commit()


def pages(values: Sequence[T]) -> Iterator[Sequence[T]]:
    return (values[start : start + PAGE] for start in range(0, len(values), PAGE))


def open_engine(location: Location, *, create: bool) -> sa.Engine:
    url = parse_location(location)
    if url.drivername == "sqlite":
        path = Path(str(url.database))
        if not create and not path.is_file():
            raise CatalogError(f"there is no catalog at {location}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise CatalogError(f"cannot make a catalog at {location}: {error.strerror}") from error
        engine = sa.create_engine(url, connect_args={"timeout": _BUSY_SECONDS, "isolation_level": None})
        sa.event.listen(engine, "connect", _configure_sqlite)
    else:
        # Reads are single statements, so they are spared BEGIN and ROLLBACK.
        engine = sa.create_engine(url, pool_pre_ping=True, isolation_level="AUTOCOMMIT", hide_parameters=True)
        sa.event.listen(engine, "before_cursor_execute", _fetch_binary)
    try:
        _migrate(engine, create=create)
    except CatalogError:
        engine.dispose()
        raise
    return engine


def _configure_sqlite(connection: Any, _: object) -> None:
    for pragma in (
        "page_size=8192",
        "journal_mode=WAL",
        "synchronous=FULL",
        "foreign_keys=ON",
        f"mmap_size={1 << 40}",
    ):
        connection.execute(f"PRAGMA {pragma}")


def _fetch_binary(_: object, cursor: Any, *rest: Any) -> None:
    """As text, PostgreSQL sends descriptors in hexadecimal, which doubles the time to fetch them."""
    _statement, _parameters, context, _many = rest
    if context and context.execution_options.get("binary"):
        cursor.format = 1  # psycopg.pq.Format.BINARY


def _migrate(engine: sa.Engine, *, create: bool) -> None:
    known = sorted(script.name.partition("_")[0] for script in (_MIGRATIONS / "versions").glob("0*.py"))
    with reading(engine) as connection:
        exists = sa.inspect(connection).has_table("alembic_version")
        stored = connection.scalar(sa.text("SELECT version_num FROM alembic_version")) if exists else None
    if stored == known[-1]:
        return
    if stored is None and not create:
        raise CatalogError(f"there is no catalog at {describe(engine.url)}")
    if stored is not None and stored not in known:
        raise CatalogError(f"the catalog at {describe(engine.url)} was written by a newer samesong")

    from alembic import command, config  # slow to import, and seldom needed

    settings = config.Config()
    settings.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    with writing(engine) as connection:
        if engine.name == "postgresql":
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        settings.attributes["connection"] = connection
        command.upgrade(settings, "head")

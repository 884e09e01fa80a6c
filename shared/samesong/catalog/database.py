"""Opens a catalog's database, and brings its schema up to date."""

import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from samesong._util.open_databases import note_database
from samesong.catalog.connections import SqlitePool, connect
from samesong.errors import CatalogError, RefusedError

T = TypeVar("T")
Location = str | os.PathLike[str]

FORMAT_VERSION = 2  # the number of the last migration
BUSY_SECONDS = 120  # that a writer waits for another, on SQLite

_MIGRATIONS = Path(__file__).parent / "migrations"
_MIGRATION_LOCK = 0x73616D65  # a PostgreSQL advisory lock
_MIGRATING = threading.Lock()  # Alembic keeps its state in globals
_MIN_FREE_BYTES = 1 << 16  # bytes; even to read, SQLite makes a file of half this size
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_REFUSALS = ("22", "23502", "23514", "54")  # SQLSTATE: a bad value, a failed constraint, or past a limit
# So that a server that has vanished without a word is given up within a minute.
_KEEP_ALIVE = {
    "connect_timeout": "10",
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "tcp_user_timeout": "45000",
}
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
    """A connection whose faults come out as `CatalogError`. All but `RefusedError` are transient."""
    try:
        with connect(engine) as connection:
            yield connection
    except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
        cause, state = _cause(engine, error), getattr(getattr(error, "orig", None), "sqlstate", None) or ""
        if state.startswith(_REFUSALS):
            raise RefusedError(f"the database refuses it: {cause}") from error
        raise CatalogError(f"cannot use the catalog at {describe(engine.url)}: {cause}") from error


def _cause(engine: sa.Engine, error: Exception) -> str:
    original = getattr(error, "orig", error)
    said, code = str(original).strip().partition("\n")[0], getattr(original, "sqlite_errorcode", 0) & 0xFF
    if code in _DAMAGED:
        return f"it is damaged ({said}): restore a backup, or add the tracks to a new catalog"
    if code == sqlite3.SQLITE_BUSY:
        return f"another process has been writing it for {BUSY_SECONDS} s"
    return (code and _write_obstacle(Path(str(engine.url.database)))) or said


def _write_obstacle(database: Path) -> str | None:
    """Why a SQLite database cannot be written now."""
    if not all(os.access(path, os.W_OK) for path in (database.parent, database) if os.access(path, os.F_OK)):
        return "it is read-only"
    with suppress(OSError):
        usage = shutil.disk_usage(database.parent)
        if usage.total and usage.free < _MIN_FREE_BYTES:
            return "the disk is full"
    return None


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
        try:
            if create:
                path.parent.mkdir(parents=True, exist_ok=True)
            elif not path.is_file():
                raise CatalogError(f"there is no catalog at {location}")
        except OSError as error:
            raise CatalogError(f"cannot open a catalog at {location}: {error.strerror}") from error
        note_database(path)
        # With no pool, each use of a catalog that cannot be written looks afresh for other writers.
        pool = sa.NullPool if _write_obstacle(path) else SqlitePool
        engine = sa.create_engine(
            url, creator=lambda: _connect_sqlite(path, pooled=pool is SqlitePool), poolclass=pool
        )
    else:
        # Reads are single statements, so they are spared BEGIN and ROLLBACK.
        url = url.update_query_dict({**_KEEP_ALIVE, **url.query})
        engine = sa.create_engine(url, pool_pre_ping=True, isolation_level="AUTOCOMMIT", hide_parameters=True)
        sa.event.listen(engine, "before_cursor_execute", _fetch_binary)
    try:
        _migrate(engine, create=create)
    except CatalogError:
        engine.dispose()
        raise
    return engine


def _connect_sqlite(path: Path, *, pooled: bool) -> sqlite3.Connection:
    mode = "mode=rwc"
    if not pooled and _write_obstacle(path):
        # With no log beside it, nobody has the database open, and SQLite cannot make the files that it locks.
        mode = "mode=ro" if os.access(f"{path}-wal", os.F_OK) else "mode=ro&immutable=1"
    connection = sqlite3.connect(
        f"{path.absolute().as_uri()}?{mode}",
        BUSY_SECONDS,
        isolation_level=None,
        check_same_thread=False,
        uri=True,
    )
    for pragma in ("synchronous=FULL", "foreign_keys=ON", "secure_delete=ON", f"mmap_size={1 << 40}"):
        connection.execute(f"PRAGMA {pragma}")
    return connection


def _prepare_sqlite(connection: sa.Connection) -> None:
    """The settings that a new database keeps. SQLite does not wait by itself to change the journal."""
    import tenacity

    connection.exec_driver_sql("PRAGMA page_size=8192")
    tenacity.Retrying(
        retry=tenacity.retry_if_exception_message(match=".*locked"),
        wait=tenacity.wait_fixed(0.02),
        stop=tenacity.stop_after_delay(BUSY_SECONDS),
        reraise=True,
    )(lambda: connection.exec_driver_sql("PRAGMA journal_mode=WAL").all())


def _fetch_binary(_: object, cursor: Any, *rest: Any) -> None:
    """As text, PostgreSQL sends descriptors in hexadecimal, which doubles the time to fetch them."""
    _statement, _parameters, context, _many = rest
    if context and context.execution_options.get("binary"):
        cursor.format = 1  # psycopg.pq.Format.BINARY


def _migrate(engine: sa.Engine, *, create: bool) -> None:
    with reading(engine) as connection:
        exists = sa.inspect(connection).has_table("alembic_version")
        stored = connection.scalar(sa.text("SELECT version_num FROM alembic_version")) if exists else None
    if stored == str(FORMAT_VERSION):
        return
    place = describe(engine.url)
    if stored is None and not create:
        raise CatalogError(f"there is no catalog at {place}")
    if stored is not None and not stored.isdecimal():
        raise CatalogError(f"the database at {place} belongs to another program")
    if stored is not None and int(stored) > FORMAT_VERSION:
        raise CatalogError(
            f"the catalog at {place} is in format {stored}, which is newer than this samesong's "
            f"format {FORMAT_VERSION}: upgrade samesong"
        )

    from alembic import command, config  # slow to import, and seldom needed

    if engine.name == "sqlite":
        with reading(engine) as connection:
            _prepare_sqlite(connection)
    settings = config.Config()
    settings.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    with writing(engine) as connection:
        if engine.name == "postgresql":
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        settings.attributes["connection"] = connection
        with _MIGRATING:
            command.upgrade(settings, "head")

"""The sample catalog of format 1, moved row by row into a PostgreSQL database of that format."""

import shutil
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command, config

from samesong import Catalog, CatalogError, Track
from samesong.catalog import database

SAMPLE = Path(__file__).parents[1] / "formats" / "1"


@pytest.fixture
def on_sqlite(tmp_path):
    with Catalog(shutil.copytree(SAMPLE, tmp_path / "sqlite"), create=False) as catalog:
        yield catalog


@pytest.fixture
def on_postgres(servers, tmp_path):
    location = servers.postgres.create(tmp_path.name.lower())
    source = sa.create_engine(
        f"sqlite:///{shutil.copy(SAMPLE / 'catalog.db', tmp_path)}", poolclass=sa.NullPool
    )
    target = sa.create_engine(database.parse_location(location), poolclass=sa.NullPool)
    with source.connect() as old, target.begin() as new:
        settings = config.Config(attributes={"connection": new})
        settings.set_main_option("script_location", str(Path(database.__file__).with_name("migrations")))
        command.upgrade(settings, "1")
        tables = sa.MetaData()
        tables.reflect(old)
        for table in tables.sorted_tables:
            new.execute(table.delete())
            if rows := old.execute(table.select()).mappings().all():
                new.execute(table.insert(), rows)
        new.execute(sa.text("SELECT setval(pg_get_serial_sequence('tracks', 'key'), max(key)) FROM tracks"))
    with Catalog(location, create=False) as catalog:
        yield catalog


def contents(catalog):
    return {id: (catalog.info(id), catalog.links(id)) for id in catalog.ids()}, catalog.groups()


def test_format_1_opens_whole(on_postgres, on_sqlite):
    assert contents(on_postgres) == contents(on_sqlite)
    assert [(link.id, link.verdict) for link in on_postgres.links("007")] == [
        ("copy", "duplicate"),
        ("cover", "cover"),
    ]
    stored_ids = ["r-8a99b03498e8", "w-3f7c0cfd61a7", "w-c936641f1cb7"]
    assert [group.id for group in on_postgres.groups()] == stored_ids
    assert [group.id for group in on_postgres.dedup()] == stored_ids  # which scores the links again
    assert on_postgres.groups("other")[0].tracks == ("other", "月")
    on_postgres.review("other", "rejected", "forget")
    assert on_postgres.groups("other")[0].tracks == ("other", "rejected", "月")


def test_format_1_answers_with_its_files_gone_and_is_added_to(on_postgres, songs):
    assert not Path(on_postgres.info("007").track.path).exists()
    on_postgres.add(Track("new", str(songs["one"])), jobs=1)
    assert {match.id: match.verdict for match in on_postgres.query(songs["one"]).matches} == {
        "007": "duplicate",
        "copy": "duplicate",
        "new": "duplicate",
        "cover": "cover",
    }


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE counters SET sequence = sequence + 1",
        "INSERT INTO links (first, second, first_sequence, second_sequence, segments) "
        "VALUES (0, 0, 0, 0, '[]')",
        "INSERT INTO checks (key, sequence, signals) VALUES (0, 0, 0)",
        "INSERT INTO memberships (key, kind, group_id) VALUES (0, 'work', 'w')",
        "INSERT INTO decisions (first, second, decision) VALUES ('a', 'b', 'cover') "
        "ON CONFLICT (first, second) DO NOTHING",
    ],
)
def test_a_service_of_format_1_can_write_nothing_after_the_migration(on_postgres, statement):
    with (
        pytest.raises(CatalogError, match=r"violates|no unique"),
        database.writing(on_postgres.store.engine) as connection,
    ):
        connection.exec_driver_sql(statement)

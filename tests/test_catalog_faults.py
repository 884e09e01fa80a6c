"""The embedded catalog when the disk, its files or another process get in the way."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import samesong
from samesong import Track
from samesong.index.index import CandidateIndex
from samesong.index.snapshot import SnapshotManager

SAMESONG = [sys.executable, "-m", "samesong"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def run(*arguments, under=()):
    return subprocess.run([*under, *SAMESONG, *map(str, arguments)], **PIPES)


def records(output):
    return [json.loads(line) for line in output.splitlines()]


def titles(count, prefix="t"):
    return [
        Track(f"{prefix}{number}", title=f"Song {number * 7919:x} of {prefix}") for number in range(count)
    ]


def manifest(path, tracks):
    path.write_text("id,title\n" + "".join(f"{track.id},{track.title}\n" for track in tracks))
    return path


def state(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def titled(tmp_path):
    with samesong.Catalog(tmp_path / "titled") as catalog:
        catalog.add(titles(60))
    return tmp_path / "titled"


@pytest.fixture
def small_disk(tmp_path):
    """A folder on a real file system of 1 MiB, and a function that enlarges it."""
    disk = tmp_path / "disk"
    disk.mkdir()
    script = 'mount -t tmpfs -o size=1m tmpfs "$0" && echo && read _ && mount -o remount,size=64m "$0"'
    if not shutil.which("unshare"):
        pytest.skip("needs unshare")
    command = ["unshare", "--mount", "sh", "-c", f"{script} && echo && read _", disk]
    with subprocess.Popen(command, stdin=subprocess.PIPE, **PIPES) as holder:
        if not holder.stdout.readline():
            pytest.skip("needs the right to mount")

        def enlarge():
            print(file=holder.stdin, flush=True)
            assert holder.stdout.readline()

        yield disk, ["nsenter", f"--target={holder.pid}", "--mount"], enlarge


def test_a_full_disk_loses_nothing_answers_queries_and_resumes(small_disk, tmp_path):
    disk, inside, enlarge = small_disk
    source = manifest(tmp_path / "m.csv", titles(7000))

    def call(*arguments):
        return run(*arguments, "--catalog", disk, "--json", under=inside)

    added = call("add", source)
    kept = len(records(added.stdout))
    assert (added.returncode, added.stderr.count("\n"), 0 < kept < 7000) == (1, 1, True)
    assert added.stderr.endswith("the disk is full\n")
    assert call("dedup").stderr.endswith("the disk is full\n")
    reindexed = call("reindex")
    assert (reindexed.returncode, "cannot save the index" in reindexed.stderr) == (0, True)
    assert f"indexed {kept:,} tracks" in reindexed.stderr
    assert records(call("query", "--title", "Song 1eef of t").stdout)[0]["matches"][0]["id"] == "t1"
    assert "npz" not in subprocess.run([*inside, "ls", "-A", disk], **PIPES).stdout
    enlarge()
    outcomes = [record["outcome"] for record in records(call("add", source).stdout)]
    assert outcomes == ["unchanged"] * kept + ["added"] * (7000 - kept)


def test_processes_that_make_one_catalog_at_once_all_succeed(tmp_path):
    script = """
import sys, alembic.command, samesong.api, samesong.ingest.adding
print(flush=True)
for folder in sys.stdin:
    with samesong.Catalog(folder.strip()) as catalog:
        catalog.add(samesong.Track(f"{sys.argv[1]}{n}", title=f"Song {n}") for n in range(60))
    print(flush=True)
"""
    writers = [
        subprocess.Popen([sys.executable, "-c", script, name], stdin=subprocess.PIPE, **PIPES)
        for name in "abc"
    ]
    folders = [tmp_path / str(number) for number in range(10)]
    for folder in folders:
        assert all(writer.stdout.readline() for writer in writers), [w.communicate() for w in writers]
        for writer in writers:
            print(folder, file=writer.stdin, flush=True)
    assert [writer.communicate() for writer in writers] == [("\n", "")] * 3
    for folder in folders:
        with samesong.Catalog(folder) as catalog:
            assert (len(catalog), len(catalog.query(title="Song 7", top=3).matches)) == (180, 3)


def test_a_read_only_catalog_answers_and_refuses_changes(titled):
    with samesong.Catalog(titled) as catalog:
        catalog.review("t1", "t2", "confirm")
    before = state(titled)
    titled.chmod(0o555)
    under = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

    def call(*arguments):
        return run(*arguments, "--catalog", titled, "--json", under=under)

    assert records(call("info").stdout)[0].items() >= {"tracks": 60, "format_version": 2}.items()
    assert records(call("query", "--id", "t1").stdout)[0]["matches"][0]["id"] == "t2"
    (group,) = records(call("groups").stdout)
    refused = call("remove", "t1")
    assert (refused.returncode, refused.stderr.endswith("it is read-only\n"), state(titled)) == (
        1,
        True,
        before,
    )
    titled.chmod(0o755)
    with samesong.Catalog(titled) as owner:
        assert [(one.id, one.tracks) for one in owner.groups()] == [(group["id"], ("t1", "t2"))]
        owner.remove("t3")
        titled.chmod(0o555)
        assert records(call("info").stdout)[0]["tracks"] == 59  # so far only in the owner's log
        titled.chmod(0o755)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: b"?" * 100 + data[100:],
        lambda data: data[:8192].ljust(len(data)),
    ],
    ids=["truncated", "header", "pages"],
)
def test_a_damaged_database_is_named_and_left_as_it_is(damage, titled):
    file = titled / "catalog.db"
    file.write_bytes(damage(file.read_bytes()))
    before = file.read_bytes()
    with pytest.raises(samesong.CatalogError, match="is damaged"), samesong.Catalog(titled) as catalog:
        catalog.add(Track("new", title="New"))
    assert file.read_bytes() == before


def test_an_index_with_damage_anywhere_is_mended_on_disk(titled, caplog):
    def answer():
        with samesong.Catalog(titled) as catalog:
            return catalog.query(id="t9", min_score=0)

    expected, path = answer(), titled / "catalog.index"
    whole = path.read_bytes()
    for at in range(0, len(whole), len(whole) // 20):
        for damaged in (
            whole[:at],
            whole[:at] + bytes(byte ^ 0x55 for byte in whole[at : at + 40]) + whole[at + 40 :],
        ):
            path.write_bytes(damaged)
            assert answer() == expected
            caplog.clear()
            with samesong.Catalog(titled) as catalog:
                assert (SnapshotManager(catalog.store, path).load().sequence, caplog.text) == (60, "")


def test_the_draft_of_a_killed_process_is_cleared(titled):
    script = """
import os, pathlib, sys, samesong
pathlib.Path.replace = lambda *_: os.kill(os.getpid(), 9)
samesong.Catalog(sys.argv[1]).reindex()
"""
    (titled / "catalog.index").unlink()
    assert subprocess.run([sys.executable, "-c", script, titled]).returncode == -signal.SIGKILL
    (draft,) = titled.glob(".*")
    with samesong.Catalog(titled) as catalog:
        catalog.reindex()
        assert draft.exists()  # it could be another writer's
        os.utime(draft, (0, 0))
        catalog.reindex()
    assert state(titled).keys() == {"catalog.db", "catalog.index"}


def test_an_index_is_not_trusted_after_its_catalog_is_restored(titled):
    backup = (titled / "catalog.db").read_bytes()
    with samesong.Catalog(titled) as catalog:
        catalog.add(titles(60, "lost"))
    (titled / "catalog.db").write_bytes(backup)
    with samesong.Catalog(titled) as catalog:
        catalog.add(Track("new", title="Copper River"), titles(70, "more"))
        assert [match.id for match in catalog.query(title="Copper River").matches] == ["new"]


def test_reindex_builds_the_index_once(empty, songs, monkeypatch):
    empty.add([Track(str(number), str(songs["one"])) for number in range(60)], jobs=1)
    monkeypatch.setitem(samesong.features.descriptors.VERSIONS, "identity", 99)
    taken, real = [], CandidateIndex.catch_up
    monkeypatch.setattr(CandidateIndex, "catch_up", lambda *arguments: taken.append(real(*arguments)))
    assert (len(empty.reindex(jobs=1)), taken) == (60, [60])


@pytest.mark.parametrize(
    ("stop", "status"),
    [(lambda adding: adding.stdout.close(), 1), (lambda adding: adding.send_signal(signal.SIGINT), 130)],
    ids=["closed pipe", "Ctrl-C"],
)
def test_an_interrupted_add_ends_quietly_and_keeps_its_work(stop, status, tmp_path):
    source = manifest(tmp_path / "m.csv", titles(5000))
    with subprocess.Popen([*SAMESONG, "add", source, "--catalog", tmp_path, "--json"], **PIPES) as adding:
        adding.stdout.readline()
        stop(adding)
        assert adding.stdout.closed or len(adding.stdout.readlines()) < 4999
        assert (adding.stderr.read(), adding.wait()) == ("", status)
    with samesong.Catalog(tmp_path) as catalog:
        assert 1000 <= len(catalog) < 5000


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_output_to_a_full_disk_is_an_error(titled):
    done = run("info", "--catalog", titled, under=["sh", "-c", 'exec "$@" > /dev/full', "sh"])
    assert (done.returncode, done.stderr) == (1, "error: [Errno 28] No space left on device\n")


@pytest.mark.parametrize(
    "command",
    ["info", "query --title x", "query --all", "groups", "dedup", "reindex", "remove x", "review {}"],
)
def test_a_mistyped_catalog_is_an_error_and_is_not_made(command, tmp_path, monkeypatch, capsys):
    from samesong.cli.app import run

    (tmp_path / "r.csv").write_text("a,b,decision\nx,y,reject\n")
    arguments = [word.format(tmp_path / "r.csv") for word in command.split()]
    monkeypatch.setattr(sys, "argv", ["samesong", *arguments, "--catalog", str(tmp_path / "typo")])
    with pytest.raises(SystemExit, match="1"):
        run()
    assert "there is no catalog" in capsys.readouterr().err
    assert not (tmp_path / "typo").exists()

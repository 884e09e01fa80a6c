"""Catalogs, clients and workers in a process that `multiprocessing` has forked."""

import multiprocessing
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec

import pytest

import samesong
from samesong import Track
from samesong.catalog import connections
from samesong.catalog.database import writing
from samesong.features.transcription.whisper import Transcriber
from samesong.index.index import CandidateIndex
from samesong.remote import Client

FORK = multiprocessing.get_context("fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def start(work):
    """Runs `work` in a forked child. Gives a function that waits for what it returned or raised."""
    ours, theirs = FORK.Pipe()

    def report():
        try:
            theirs.send(work())
        except Exception as error:
            theirs.send(error)

    child = FORK.Process(target=report, daemon=True)
    child.start()

    def outcome():
        try:
            assert ours.poll(120), "the child hangs"
            return ours.recv()
        finally:
            child.kill()
            child.join()

    return outcome


def titled(prefix, count=10):
    return [Track(f"{prefix}{number}", title=f"Song {number} of {prefix}") for number in range(count)]


def stored(folder):
    with samesong.Catalog(folder) as catalog:
        return set(catalog.ids())


@pytest.mark.parametrize("inherited", [False, True])
def test_a_child_keeps_what_it_adds_after_the_parent_has_closed(inherited, tmp_path):
    begun, closed = FORK.Event(), FORK.Event()

    def work():
        own = catalog if inherited else samesong.Catalog(tmp_path)
        own.add(titled("before"))
        begun.set()
        closed.wait(60)
        own.add(titled("after"))

    with samesong.Catalog(tmp_path) as catalog:
        catalog.add(titled("parent"))
        outcome = start(work)
        assert begun.wait(60)
    closed.set()
    assert outcome() is None
    assert stored(tmp_path) == {one.id for prefix in ("parent", "before", "after") for one in titled(prefix)}


def test_forks_wait_for_a_thread_that_is_writing(tmp_path):
    stop, added = threading.Event(), []

    def write():
        while not stop.is_set():
            added.extend(result.id for result in catalog.add(titled(f"thread{len(added)}-")))

    with samesong.Catalog(tmp_path) as catalog:
        added.extend(result.id for result in catalog.add(titled("first")))
        thread = threading.Thread(target=write)
        thread.start()
        outcomes = [start(lambda n=n: len(catalog.add(titled(f"child{n}-")))) for n in range(5)]
        stop.set()
        thread.join()
    assert [outcome() for outcome in outcomes] == [10] * 5
    assert stored(tmp_path) == {*added, *(one.id for n in range(5) for one in titled(f"child{n}-"))}


def test_a_child_refuses_a_catalog_whose_transaction_outlasted_the_wait(tmp_path, monkeypatch):
    monkeypatch.setattr(connections, "FORK_WAIT_SECONDS", 0.05)
    begun, finish = threading.Event(), threading.Event()

    def write():
        with writing(catalog.store.engine) as connection:
            connection.exec_driver_sql("CREATE TABLE slow (value)")
            begun.set()
            finish.wait(60)

    with samesong.Catalog(tmp_path / "busy") as catalog:
        thread = threading.Thread(target=write)
        thread.start()
        begun.wait(60)
        refusal, other = (start(lambda name=name: stored(tmp_path / name))() for name in ("busy", "other"))
        finish.set()
        thread.join()
        with writing(catalog.store.engine) as connection:
            connection.exec_driver_sql("DROP TABLE slow")
    assert isinstance(refusal, samesong.CatalogError)
    assert "'spawn'" in str(refusal)
    assert other == set()


def add_and_query(folder, paths):
    with samesong.Catalog(folder) as catalog:
        catalog.add([Track(path.stem, str(path)) for path in paths], jobs=2)
        return catalog.query(id="one").matches[0].id


def test_the_workers_of_forked_pools_add_and_find_audio(songs, tmp_path):
    paths = [songs["one"], songs["one-cover"]]
    assert add_and_query(tmp_path / "parent", paths) == "one-cover"  # which starts the parent's pools
    with FORK.Pool(1) as pool:
        assert pool.apply_async(add_and_query, (tmp_path / "daemon", paths)).get(120) == "one-cover"
    with ProcessPoolExecutor(1, FORK) as executor:
        assert executor.submit(add_and_query, tmp_path / "executor", paths).result(120) == "one-cover"


def test_a_child_builds_an_index_after_its_parent_has_used_openmp():
    script = """
import multiprocessing, faiss, numpy, samesong._util.parallel

def search():
    index = faiss.IndexFlatIP(8)
    index.add(vectors := numpy.eye(8, dtype="float32"))
    return index.search(vectors, 1)[1].ravel().tolist()

faiss.omp_set_num_threads(2)
search()
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(search).get(20) == list(range(8))
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_inherited_client_is_refused(tmp_path):
    with Client(f"unix:{tmp_path}/socket") as client:
        refusal = start(lambda: len(client))()
    assert isinstance(refusal, samesong.CatalogError)
    assert "open a new Client" in str(refusal)


@pytest.mark.skipif(not find_spec("faster_whisper"), reason="needs the transcribe extra")
def test_an_inherited_transcriber_works(songs):
    transcriber = Transcriber("openai/whisper-tiny")
    assert start(lambda: transcriber.transcribe(songs["one"]))() == ""  # an instrumental


def test_a_child_queries_while_a_thread_of_the_parent_was_indexing(empty, monkeypatch):
    begun, finish, catch_up = threading.Event(), threading.Event(), CandidateIndex.catch_up

    def slowly(index, store):
        if threading.current_thread() is thread:
            begun.set()
            finish.wait()
        return catch_up(index, store)

    monkeypatch.setattr(CandidateIndex, "catch_up", slowly)
    empty.add(Track("a", title="Paper Moon"))
    thread = threading.Thread(target=empty.searcher)
    thread.start()
    begun.wait(60)
    outcome = start(lambda: empty.query(title="Paper Moon").matches[0].id)
    finish.set()
    thread.join()
    assert outcome() == "a"

"""A PostgreSQL catalog that forked children inherit."""

import multiprocessing

from samesong import Catalog, Track


def test_children_read_their_own_answers(servers):
    titles = {f"t{number}": f"Song {number}" for number in range(100)}

    def read():
        assert {id: catalog.info(id).track.title for id in titles} == titles

    def read_and_close():
        read()
        catalog.close()

    with Catalog(servers.postgres.create("forks")) as catalog:
        catalog.add([Track(id, title=title) for id, title in titles.items()])
        fork = multiprocessing.get_context("fork")
        children = [fork.Process(target=read_and_close, daemon=True) for _ in range(3)]
        for child in children:
            child.start()
        read()
        for child in children:
            child.join(60)
        read()
    assert [child.exitcode for child in children] == [0, 0, 0]

"""Plots and pages through a server, which gives no tonal frames."""

import json
import re

import pytest
from cluster import Cluster

from samesong import Catalog
from samesong.report import plot_comparison, write_groups, write_queries


@pytest.fixture(scope="module")
def cluster(servers, tracks):
    with Cluster(servers, workers=0, shards=1, matching=False, jobs=1) as cluster:
        with Catalog(cluster.catalog) as catalog:
            catalog.add(tracks, jobs=1)
            catalog.dedup()
        yield cluster.start(*(service for service in cluster.services if service is not cluster.ingestion))


def links_in(file):
    """Each link's ids, audio paths, verdict, key, tempo and the ends of its segments."""
    data = json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', file.read_text())[1])
    names = [(track[0], track[6]) for track in data["tracks"]]
    return sorted(
        (names[a], names[b], verdict, semitones, tempo, [segment[:4] for segment in segments])
        for *_, links in data["entries"]
        for a, b, verdict, *_, semitones, tempo, segments in links
    )


def test_a_server_gives_the_embedded_catalogs_links(cluster, tracks, tmp_path):
    served, embedded = tmp_path / "served.html", tmp_path / "embedded.html"
    with cluster.client() as client, Catalog(cluster.catalog) as catalog:
        for source, file in ((client, served), (catalog, embedded)):
            write_groups(source, file)
        assert links_in(served) == links_in(embedded)
        assert f'"catalog":"{client.address}"' in served.read_text()  # the browser keeps decisions by it
        assert len(links_in(served)) >= len(tracks) // 2
        for source, file in ((client, served), (catalog, embedded)):
            write_queries(source, file, source.query(tracks[0].path), asked=tracks[0].path)
        assert links_in(served) == links_in(embedded) != []
        match = plot_comparison("original-0", "cover-0", tmp_path / "match.svg", catalog=client)
    assert match.verdict == "cover"
    assert "B is 2 semitones lower, at 1.10" in (tmp_path / "match.svg").read_text()

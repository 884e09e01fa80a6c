"""The tests of `test_protocol.py` and its kin, with a `Client` on real servers."""

import pytest
from cluster import Cluster
from test_protocol import *  # noqa: F403
from test_reviews import *  # noqa: F403
from test_rights import *  # noqa: F403

from samesong import InputError, Track


@pytest.fixture(scope="module")
def cluster(servers, songs):
    with Cluster(servers, shards=2, jobs=1, matching=False, audio_roots=songs["one"].parent) as cluster:
        yield cluster.start()


@pytest.fixture(scope="module")
def source(cluster):
    with cluster.client() as client:
        yield client, ("--server", client.address)


def test_what_only_the_services_settings_choose_is_refused(opened, songs):
    for how in ({"transcribe": True}, {"features": "cens"}):
        with pytest.raises(InputError, match="by their settings"):
            opened.add(Track("refused", title="Refused"), **how)
    with pytest.raises(InputError, match="SAMESONG_TRANSCRIBE"):
        opened.query(songs["one"], transcribe=True)

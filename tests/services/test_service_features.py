"""The feature service's Da-TACOS set, with the real essentia."""

import numpy as np
import pytest
from cluster import Cluster

from samesong import FeatureSettings, InputError, Track


def test_stored_features_serve_a_published_method(servers, tracks, tmp_path):
    np.save(tmp_path / "chroma.npy", np.random.default_rng(0).random((100, 12)))
    with Cluster(servers, jobs=1, matching=False, dedup_jobs=0, beats="librosa") as cluster:
        cluster.workers[0].configure(features="hpcp,mfcc,beats")
        cluster.verification.configure(beats="madmom")  # which is not installed
        with cluster.start().client() as client:
            *added, chroma = client.add(tracks[:3], Track("chroma", str(tmp_path / "chroma.npy")))
            assert [result.outcome for result in added] == ["added"] * 3
            assert "only audio" in chroma.message
            best = client.query(id="original-0", method="early-fusion", chroma="hpcp", min_score=0).matches[0]
            assert (best.id, best.semitones) == ("cover-0", -2)
            best = client.query(tracks[3].path, method="qmax", chroma="hpcp", min_score=0).matches[0]
            assert (best.id, best.semitones) == ("original-1", 1)
            with pytest.raises(InputError, match="madmom"):
                client.query(tracks[0].path, method="ftm2d")
            found = client.query(tracks[0].path, method="ftm2d", settings=FeatureSettings(beats="librosa"))
            assert found.matches[0].id == "original-0"
            with pytest.raises(InputError, match="--features cens"):
                client.compare("original-0", "cover-0", method="qmax", chroma="cens")

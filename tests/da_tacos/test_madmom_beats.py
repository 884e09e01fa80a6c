import subprocess
import sys
from dataclasses import replace

import numpy as np
from extras import needs
from signals import assert_follows, drums

from samesong.da_tacos.computing import recipes
from samesong.da_tacos.loading import load

pytestmark = needs("madmom")


def test_madmom_is_the_default_and_runs_in_a_child(wav, settings):
    samples, times = drums(104)
    default = replace(settings, beats=None)
    assert default.tracker == "madmom"
    assert_follows(load(wav(samples), ["beats", "tempi"], default), 104, times)
    assert "madmom" not in sys.modules
    assert "float" not in vars(np)


def test_blocks_and_pieces_give_what_the_whole_gives():
    script = """
import numpy as np
from samesong.da_tacos import with_madmom
with_madmom._repair()
from madmom.features.beats import DBNBeatTrackingProcessor, RNNBeatProcessor
with_madmom._BLOCK = 70
spectra, samples = RNNBeatProcessor().processors[0], np.random.default_rng(0).random(92700, np.float32)
np.testing.assert_allclose(with_madmom._in_blocks(spectra, samples), spectra(samples), atol=1e-5)
with_madmom._PIECE = 25
track, activations = DBNBeatTrackingProcessor(fps=100), np.where(np.arange(6010) % 50, 0.01, 0.9)
np.testing.assert_allclose(with_madmom._in_pieces(track, activations), track(activations))
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_each_tracker_has_its_own_cache_entries(cadence, settings):
    madmom = replace(settings, beats="madmom")
    assert recipes(["beats"], madmom)["beats"] != recipes(["beats"], settings)["beats"]
    assert np.isfinite(load(cadence, ["tempi"], madmom).tempi).all()

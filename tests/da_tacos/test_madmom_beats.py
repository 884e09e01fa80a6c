import sys
from dataclasses import replace

import numpy as np
from extras import needs
from signals import assert_follows, drums

from samesong.da_tacos.loading import load

pytestmark = needs("madmom")


def test_madmom_is_the_default_and_runs_in_a_child(wav, settings):
    samples, times = drums(104)
    default = replace(settings, beats=None)
    assert default.tracker == "madmom"
    assert_follows(load(wav(samples), ["beats", "tempi"], default), 104, times)
    assert "madmom" not in sys.modules
    assert "float" not in vars(np)


def test_each_tracker_has_its_own_cache_entries(cadence, settings):
    from samesong.da_tacos.computing import recipes

    madmom = replace(settings, beats="madmom")
    assert recipes(["beats"], madmom)["beats"] != recipes(["beats"], settings)["beats"]
    assert np.isfinite(load(cadence, ["tempi"], madmom).tempi).all()

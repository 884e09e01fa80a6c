import pytest
from signals import RATE, chords

from samesong.da_tacos.settings import FeatureSettings
from samesong.research.synthesis import write_wav


@pytest.fixture
def settings(tmp_path):
    return FeatureSettings(beats="librosa", cache=tmp_path / "cache")


@pytest.fixture
def wav(tmp_path):
    return lambda samples, name="audio.wav", rate=RATE: write_wav(tmp_path / name, samples, rate)


@pytest.fixture
def cadence(wav):
    """D, G, A and D major, for 1.5 s each."""
    return wav(chords([(2, 4), (7, 4), (9, 4), (2, 4)]), "cadence.wav")

"""How transcripts travel through a catalog, with a stand-in for Whisper."""

from pathlib import Path

import pytest

import samesong
from samesong import Track
from samesong.features import transcript
from samesong.features.transcription import whisper

WORDS = """Down by the copper river where the lanterns swing and fade, I kept a paper promise
that my grandmother had made. The ferry left at midnight with its cargo made of rain."""
HEARD = {"three": WORDS.replace("copper", "cropper"), "four": WORDS.replace("ferry", "fairy")}


@pytest.fixture
def calls(monkeypatch):
    calls = []

    class Listener:
        def __init__(self, model):
            self.model = model

        def transcribe(self, path, spans):
            calls.append((self.model, Path(path).stem))
            return HEARD.get(Path(path).stem, "")

    monkeypatch.setattr(whisper, "Transcriber", Listener)
    transcript.transcriber.cache_clear()
    yield calls
    transcript.transcriber.cache_clear()


def found(result):
    return {match.id: match.verdict for match in result.matches}


def test_a_catalog_is_transcribed_later_and_only_once(catalog, songs, calls):
    catalog.add(Track("sheet", lyrics=WORDS), Track("four", str(songs["four"]), lyrics="Quite other words"))
    assert found(catalog.query(id="three")) == {}
    catalog.add(Track("three", str(songs["three"])), transcribe=True)
    assert len(catalog.reindex(transcribe=True, jobs=1)) == 5
    assert catalog.reindex(transcribe=True, jobs=1) == []
    assert sorted(calls) == sorted((whisper.DEFAULT_MODEL, name) for name in songs)
    assert found(catalog.query(id="three")) == {"four": "cover", "sheet": "cover"}
    assert found(catalog.query(lyrics=WORDS)).keys() == {"three", "four", "sheet"}
    assert found(catalog.query(id="three", use="audio")) == {}
    info = catalog.info("four")
    assert (info.track.lyrics, info.transcript) == ("Quite other words", HEARD["four"])


def test_a_transcript_stays_until_another_model_is_asked_for(catalog, songs, calls):
    track = Track("three", str(songs["three"]))
    for transcribe in ("small", "small", False, "large"):
        catalog.add(track, transcribe=transcribe)
        assert catalog.info("three").transcript == HEARD["three"]
    assert calls == [("small", "three"), ("large", "three")]


def test_files_are_transcribed_for_a_query_and_instrumentals_give_no_evidence(catalog, songs, calls):
    catalog.add(Track("sheet", lyrics=WORDS))
    assert found(catalog.query(songs["three"], transcribe=True)) == {"three": "duplicate", "sheet": "cover"}
    assert samesong.compare(songs["three"], songs["four"], transcribe=True).verdict == "cover"
    assert samesong.compare(songs["one"], songs["two"], transcribe=True).evidence.lyrics is None

"""Transcribing only where the words could change a verdict, with a stand-in for Whisper."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from samesong import InputError, Track
from samesong.features import transcript
from samesong.features.transcription import whisper
from samesong.features.transcription.windows import RATE, read_windows
from samesong.research.synthesis import write_wav

WORDS = """Down by the copper river where the lanterns swing and fade, I kept a paper promise
that my grandmother had made. The ferry left at midnight with its cargo made of rain."""
OTHER = """Nobody on the mountain knows the name of every star, but the shepherd keeps a notebook
and a dented steel guitar. He counts them after supper when the valley's gone to sleep."""


@pytest.fixture
def whispers(monkeypatch):
    class Whisper:
        def __init__(self, model):
            pass

        def transcribe(self, path, spans):
            Whisper.calls.append((Path(path).stem, "part" if spans else "all"))
            return Whisper.words.get(Path(path).stem, "")

    Whisper.calls, Whisper.words = [], {"three": WORDS, "four": WORDS.replace("ferry", "fairy")}
    monkeypatch.setattr(whisper, "Transcriber", Whisper)
    transcript.transcriber.cache_clear()
    yield Whisper
    transcript.transcriber.cache_clear()


@pytest.fixture
def namesakes(catalog, songs):
    """Their audio is unrelated, so the title leaves them in doubt. Every other pair is clear."""
    catalog.add([Track(id, str(songs[id]), "Copper River") for id in ("three", "four")], jobs=1)
    return catalog


def verdicts(result):
    return {match.id: match.verdict for match in result.matches}


def test_a_query_hears_a_stretch_of_a_doubtful_pair_and_keeps_it(namesakes, whispers):
    assert verdicts(namesakes.query(id="three")).get("four") != "cover"
    assert verdicts(namesakes.query(id="one", transcribe_doubts=True)) == {"one-cover": "cover"}
    assert whispers.calls == []
    for doubts in (True, True, False):
        assert verdicts(namesakes.query(id="three", transcribe_doubts=doubts)) == {"four": "cover"}
    assert sorted(whispers.calls) == [("four", "part"), ("three", "part")]
    assert verdicts(namesakes.query(lyrics=WORDS)).keys() == {"three", "four"}


def test_a_doubt_that_remains_is_heard_whole_and_only_once(namesakes, whispers):
    whispers.words["four"] = OTHER
    for _ in range(2):
        assert verdicts(namesakes.query(id="three", transcribe_doubts=True)).get("four") != "cover"
    assert sorted(whispers.calls) == [(id, what) for id in ("four", "three") for what in ("all", "part")]


def test_the_query_is_not_heard_for_an_instrumental(namesakes, whispers):
    del whispers.words["four"]
    namesakes.query(id="three", transcribe_doubts=True)
    assert whispers.calls == [("four", "part"), ("four", "all")]


def test_dedup_settles_doubts_and_leaves_nothing_unchecked(namesakes, whispers, cli):
    groups = [sorted(group["tracks"]) for group in cli("dedup", "--transcribe-doubts", "--json")]
    assert sorted(groups) == [["four", "three"], ["one", "one-cover"], ["two", "two-cover"]]
    assert {name for name, _ in whispers.calls} == {"three", "four"}
    namesakes.dedup(progress=lambda *_: pytest.fail("a track was checked again"))


def test_a_transcript_made_by_a_query_costs_no_link(namesakes, songs, whispers, tmp_path):
    namesakes.add(Track("copy", shutil.copy(songs["four"], str(tmp_path))), jobs=1)
    before = namesakes.dedup()
    namesakes.query(id="three", transcribe_doubts=True)
    assert namesakes.groups() == before
    assert sorted(namesakes.dedup()[-1].tracks) == ["copy", "four", "three"]


def test_reindex_completes_a_partial_transcript(namesakes, whispers):
    namesakes.query(id="three", transcribe_doubts=True)
    namesakes.reindex(transcribe=True, jobs=1)
    assert whispers.calls.count(("three", "all")) == 1


def test_a_file_is_heard_but_not_stored(namesakes, songs, whispers):
    namesakes.remove("three")
    result = namesakes.query(songs["three"], title="Copper River", transcribe_doubts=True)
    assert (verdicts(result), "three" in namesakes.ids()) == ({"four": "cover"}, False)


@pytest.mark.parametrize("now", [None, "two"])
def test_audio_that_is_gone_or_changed_is_named(namesakes, songs, whispers, tmp_path, now):
    file = Path(shutil.copy(songs["four"], tmp_path))
    namesakes.add(Track("four", str(file), "Copper River"), jobs=1)
    shutil.copy(songs[now], file) if now else file.unlink()
    [warning] = namesakes.query(id="three", transcribe_doubts=True).warnings
    assert warning.startswith("'four' was not transcribed")
    assert whispers.calls == []


def test_doubts_need_the_lyrics_among_the_signals(catalog):
    with pytest.raises(InputError, match="lyrics"):
        catalog.dedup(use="audio", transcribe_doubts=True)


def test_only_the_spans_are_read(tmp_path):
    seconds = np.arange(30 * RATE) / RATE
    file = write_wav(tmp_path / "ramp.wav", np.sin(2000 * seconds) * seconds / 30)
    windows = read_windows(file, 2, [(20, 24), (4, 6), (22, 23)])
    assert [one.max() / windows[-1].max() for one in windows] == pytest.approx([6 / 24, 22 / 24, 1], abs=0.01)

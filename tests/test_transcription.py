import importlib.util
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from samesong.errors import InputError, SamesongError
from samesong.features.transcription import windows
from samesong.features.transcription.passages import Passage, sung_words
from samesong.features.transcription.whisper import Transcriber
from samesong.research.synthesis import write_wav
from samesong.text.lyrics import Words, words_similarities

MODEL = "openai/whisper-tiny"
FERRY = (
    "The ferry left at seven with my lantern on the stern. I told the harbour master there was nothing left "
    "to burn. So carry me, grey water, past the chapel and the mill. My brother keeps the orchard."
)
KITCHEN = (
    "You counted all the exits that we never got to know. I told you in the morning there was sugar in the "
    "rain. We are dancing in the kitchen till the lights come on again."
)
SPANISH = (
    "Mi hermano vive en una casa pequeña cerca de la montaña. Todas las mañanas camina por el camino del "
    "puerto, y cuando llega la noche canta una canción para su madre."
)

needs_extra = pytest.mark.skipif(not importlib.util.find_spec("faster_whisper"), reason="needs the extra")


@pytest.fixture(scope="module")
def transcriber():
    return Transcriber(MODEL)


@pytest.fixture
def model_folder(tmp_path):
    from huggingface_hub import snapshot_download

    source = snapshot_download(MODEL, allow_patterns=["*config.json", "tokenizer.json", "model.safetensors"])
    return shutil.copytree(source, tmp_path / "model")


@pytest.fixture
def speak(tmp_path):
    if not shutil.which("espeak-ng"):
        pytest.skip("needs espeak-ng")

    def speak(text, voice="en-us"):
        path = tmp_path / "speech.wav"
        subprocess.run(["espeak-ng", "-v", voice, "-s", "140", "-w", path, text], check=True)
        return path

    return speak


def write(path, samples):
    return write_wav(path, samples, windows.RATE)


def chords(seconds):
    time = np.arange(windows.RATE) / windows.RATE
    roots = np.resize([0, 7, 9, 5], seconds)
    pitches = 220 * 2 ** ((roots[:, None, None] + np.array([[0], [4], [7], [-12]])) / 12)
    return (0.2 * np.sin(2 * np.pi * pitches * time).sum(axis=1) * np.exp(-3 * time)).ravel()


def similarity(transcript, lyrics):
    return words_similarities(Words(transcript=transcript), [Words(lyrics=lyrics)])[0]


@needs_extra
def test_a_transcript_matches_its_lyrics_and_no_others(transcriber, speak):
    transcript = transcriber.transcribe(speak(f"{KITCHEN} {FERRY}"))
    assert len(transcript.splitlines()) == 2
    assert similarity(transcript, FERRY) >= 0.5
    assert similarity(transcript, SPANISH) < 0.15


@needs_extra
def test_the_language_is_detected_and_kept(transcriber, speak):
    assert similarity(transcriber.transcribe(speak(SPANISH, "es")), SPANISH) >= 0.5


@needs_extra
@pytest.mark.parametrize(
    "samples",
    [chords(30), np.random.default_rng(0).uniform(-0.3, 0.3, 320_000), np.zeros(320_000), chords(1)[:800]],
    ids=["chords", "noise", "silence", "a blip"],
)
def test_no_voice_gives_no_words(transcriber, tmp_path, samples):
    assert transcriber.transcribe(write(tmp_path / "a.wav", samples)) == ""


@needs_extra
@pytest.mark.parametrize("name", ["text.mp3", "missing.mp3"])
def test_bad_audio_is_an_input_error(transcriber, tmp_path, name):
    (tmp_path / "text.mp3").write_text("not audio")
    with pytest.raises(InputError):
        transcriber.transcribe(tmp_path / name)


@needs_extra
def test_an_unknown_model_says_what_to_give(tmp_path):
    for model in (tmp_path / "no" / "such" / "folder", tmp_path):
        with pytest.raises(SamesongError, match="such as openai/whisper-base"):
            Transcriber(str(model))


@needs_extra
def test_a_model_that_was_used_needs_no_network(transcriber, monkeypatch):
    from samesong.features.transcription import checkpoints

    download = checkpoints.snapshot_download

    def offline(*args, **options):
        assert options.get("local_files_only")
        return download(*args, **options)

    monkeypatch.setattr(checkpoints, "snapshot_download", offline)
    assert checkpoints.prepare(MODEL).heads == 6


@needs_extra
def test_a_damaged_or_foreign_model_is_refused(model_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (model_folder / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(SamesongError, match="not a usable Whisper model"):
        Transcriber(str(model_folder))
    (model_folder / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(SamesongError, match="bert"):
        Transcriber(str(model_folder))
    assert not list(tmp_path.glob("cache/samesong/whisper/*/"))


@needs_extra
@pytest.mark.skipif(sys.platform != "linux", reason="moves the cache with XDG_CACHE_HOME")
def test_processes_that_start_together_share_one_conversion(model_folder, tmp_path):
    code = "import sys, samesong.features.transcription.whisper as w; w.Transcriber(sys.argv[1])"
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    workers = [
        subprocess.Popen([sys.executable, "-c", code, model_folder], env=environment) for _ in range(3)
    ]
    assert [worker.wait() for worker in workers] == [0, 0, 0]
    assert len(list(tmp_path.glob("cache/samesong/whisper/*/"))) == 1


def test_without_the_extra_the_module_imports_and_says_what_to_install():
    code = (
        "import sys; sys.modules['ctranslate2'] = None\n"
        "from samesong.features.transcription.whisper import Transcriber; print('imported'); Transcriber()"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout == "imported\n"
    assert "SamesongError" in result.stderr
    assert "samesong[transcribe]" in result.stderr


@needs_extra
def test_windows_follow_the_language_of_the_voice_unless_they_are_sure():
    from samesong.features.transcription.engine import choose_languages

    unsure = {"en": 0.4, "es": 0.1, "de": 0.1}
    spanish, german = {"en": 0.1, "es": 0.85, "de": 0.0}, {"en": 0.0, "es": 0.0, "de": 0.95}
    chosen = choose_languages([unsure] * 8 + [spanish, spanish, german])
    assert chosen == [("es", 0.1)] * 8 + [("es", 0.85), ("es", 0.85), ("de", 0.95)]


def test_a_long_file_is_sampled_evenly_to_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(windows, "MAX_SECONDS", 12)
    levels = np.repeat(np.arange(1, 41) / 50, 2 * windows.RATE)
    path = write(tmp_path / "a.wav", levels * np.sin(np.arange(len(levels)) / 5))
    assert [round(window.max() * 50) for window in windows.read_windows(path, 2)] == [1, 9, 17, 25, 33]


VERSE = Passage(" ♪ The ferry left at seven with my lantern ♪", -0.4, 0.6, 0.02, 0.9)


@pytest.mark.parametrize(
    "invented",
    [
        VERSE._replace(text=" ♪ Dance, dance, dance, dance"),
        VERSE._replace(text=" ♪ L.A.R.A.R.D.A.D.A.R.C.D.K"),
        VERSE._replace(text=" ♪ Piano music playing in the background", log_probability=-1.6),
        VERSE._replace(text=" ♪ Thank you for watching this video", caption=0.7),
    ],
    ids=["loop", "letters", "improbable", "caption"],
)
def test_invented_passages_are_dropped(invented):
    assert sung_words([invented, VERSE, invented]) == "The ferry left at seven with my lantern"
    assert sung_words([invented] * 9) == ""


def test_runs_of_wordless_singing_are_cut_from_a_verse():
    verse = VERSE._replace(
        text=" ♪ Oh, the ferry left at seven, whoa, ooh, Yeah, hey, la la, with no lantern"
    )
    assert sung_words([verse]) == "Oh, the ferry left at seven, with no lantern"


def test_doubtful_passages_count_only_beside_a_clear_one():
    doubtful = Passage(" ♪ So carry me, grey water, past the mill", -0.8, 0.85, 0.1, 0.3)
    assert sung_words([doubtful] * 9) == ""
    assert len(sung_words([doubtful, VERSE]).splitlines()) == 2


def test_words_in_a_script_without_spaces_are_kept():
    text = "渡船在七点离开港口我的灯笼挂在船尾灰色的河水带我经过磨坊"
    assert sung_words([VERSE._replace(text=text)]) == text

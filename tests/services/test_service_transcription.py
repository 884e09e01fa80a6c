"""The services' setting, with the real Whisper on synthetic speech."""

import subprocess

import pytest
from cluster import Cluster
from servers import wait_until

from samesong import Catalog, InputError, Track
from samesong.research.synthesis import perform, write_wav

WORDS = (
    "The ferry left at seven with my lantern on the stern. I told the harbour master there was nothing left "
    "to burn. So carry me, grey water, past the chapel and the mill. My brother keeps the orchard."
)


def speak(file, speed, voice="en-us"):
    subprocess.run(["espeak-ng", "-v", voice, "-s", str(speed), "-w", file, WORDS], check=True)
    return str(file)


def test_tracks_are_transcribed_and_so_are_queries_that_use_lyrics(servers, tmp_path):
    whisper = {"transcribe": True, "whisper_model": "openai/whisper-tiny"}
    with (
        Cluster(servers, jobs=1, matching=False, dedup_jobs=0, **whisper) as cluster,
        cluster.start().client() as client,
        Catalog(cluster.catalog) as catalog,
    ):
        assert client.add(Track("spoken", speak(tmp_path / "speech.wav", 140)))[0].outcome == "added"
        assert "seven" in client.info("spoken").transcript.replace("7", "seven")
        assert [(match.id, match.verdict) for match in client.query(lyrics=WORDS).matches] == [
            ("spoken", "cover")
        ]

        # The catalog has this file's descriptors, so a transcript is all that there is to compute.
        slow = speak(tmp_path / "slow.wav", 125)
        catalog.add(Track("untranscribed", slow), jobs=1)
        assert client.query(slow, use="audio").matches[0].id == "untranscribed"
        assert cluster.verification.metric("samesong_extractions_total") == 0
        found = client.query(slow, use="lyrics")
        assert [match.id for match in found.matches] == ["spoken"]
        assert cluster.verification.metric("samesong_extractions_total") == 1


def test_doubtful_pairs_are_transcribed_as_they_arrive(servers, tmp_path):
    whisper = {"transcribe_doubts": True, "whisper_model": "openai/whisper-tiny"}
    with Cluster(servers, jobs=1, **whisper) as cluster, cluster.start().client() as client:
        voices = {
            speed: speak(tmp_path / f"{speed}.wav", speed, voice)
            for speed, voice in ((140, "en-us"), (100, "en-us+f3"))
        }
        song = write_wav(tmp_path / "song.wav", perform(1))
        client.add(
            [Track(str(speed), file, "Grey Water") for speed, file in voices.items()],
            Track("song", str(song)),
        )
        wait_until(lambda: [one.verdict for one in client.links("140")] == ["cover"], "a link by the words")
        assert client.links("140")[0].evidence.lyrics > 0.5
        assert client.info("song").transcript is None
        with pytest.raises(InputError, match="own settings"):
            client.dedup(transcribe_doubts=True)

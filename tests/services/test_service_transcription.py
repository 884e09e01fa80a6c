"""The feature service's setting, with the real Whisper on synthetic speech."""

import subprocess

from cluster import Cluster

from samesong import Track

WORDS = (
    "The ferry left at seven with my lantern on the stern. I told the harbour master there was nothing left "
    "to burn. So carry me, grey water, past the chapel and the mill. My brother keeps the orchard."
)


def test_a_transcript_is_stored_and_found_by_its_words(servers, tmp_path):
    subprocess.run(
        ["espeak-ng", "-v", "en-us", "-s", "140", "-w", tmp_path / "speech.wav", WORDS], check=True
    )
    with Cluster(servers, jobs=1, matching=False, dedup_jobs=0) as cluster:
        cluster.workers[0].configure(transcribe=True, whisper_model="openai/whisper-tiny")
        with cluster.start().client() as client:
            assert client.add(Track("spoken", str(tmp_path / "speech.wav")))[0].outcome == "added"
            assert "seven" in client.info("spoken").transcript.replace("7", "seven")
            assert [(match.id, match.verdict) for match in client.query(lyrics=WORDS).matches] == [
                ("spoken", "cover")
            ]

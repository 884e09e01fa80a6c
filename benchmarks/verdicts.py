"""Verdicts, clips, medleys and what each signal adds, on covers50. Run by `make bench-verdicts`."""

import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import soxr

import samesong
from benchmarks.catalogs import plant
from benchmarks.common import CACHE, COVERS, labelled, report, run_parts, timed
from samesong.audio.decode import Decoder
from samesong.features.transcription.whisper import Transcriber
from samesong.ingest.options import parse_model
from samesong.research.synthesis import RATE, write_wav

MODELS = os.environ.get("SAMESONG_MODELS", parse_model(True)).split(",")


def opened(name: str, tracks: list[samesong.Track], **options) -> samesong.Catalog:
    catalog = samesong.Catalog(CACHE / f"verdicts-{name}")
    assert not [result for result in catalog.add(tracks, **options) if result.outcome == "failed"]
    return catalog


def matches(catalog: samesong.Catalog, works: dict, use: str) -> dict:
    return {id: catalog.query(id=id, use=use, top=len(works), min_score=0).matches for id in works}


def interval(ranked: dict[str, list[str]], works: dict) -> str:
    """MAP where each query has one cover, with a 95% interval from resampling works."""
    by_work = {}
    for id, row in ranked.items():
        rank = next((at for at, other in enumerate(row, 1) if works[other] == works[id]), np.inf)
        by_work.setdefault(works[id], []).append(1 / rank)
    means = np.array([np.mean(values) for values in by_work.values()])
    low, high = np.percentile(
        np.random.default_rng(0).choice(means, (5000, len(means))).mean(axis=1), [2.5, 97.5]
    )
    return f"MAP {means.mean():.3f} ({low:.3f} to {high:.3f})"


def judged(found: dict, works: dict) -> str:
    covers = {
        frozenset((id, m.id)) for id, row in found.items() for m in row if m.verdict in ("cover", "duplicate")
    }
    right = sum(len({works[id] for id in pair}) == 1 for pair in covers)
    ranked = {id: [match.id for match in row] for id, row in found.items()}
    return (
        f"{interval(ranked, works)}; `cover` recall {2 * right / len(works):.2f}, {len(covers) - right} false"
    )


def cross_validated(found: dict, works: dict) -> str:
    """Each work is left out in turn, and judged by a threshold just above the best false pair of the rest."""
    scores = {frozenset((id, match.id)): match.score for id, row in found.items() for match in row}
    labels = {pair: {works[id] for id in pair} for pair in scores}
    passed = set()
    for work in set(works.values()):
        threshold = max(scores[pair] for pair, both in labels.items() if len(both) == 2 and work not in both)
        passed |= {pair for pair, both in labels.items() if work in both and scores[pair] > threshold}
    right = sum(len(labels[pair]) == 1 for pair in passed)
    return f"by cross-validation: recall {2 * right / len(works):.2f}, {len(passed) - right} false"


def ablation() -> None:
    tracks, works = labelled(COVERS)
    with opened("audio", tracks) as catalog:
        found = matches(catalog, works, "audio")
        report("Audio only", judged(found, works), cross_validated(found, works))
        report("Audio and true titles", judged(matches(catalog, works, "audio,title"), works))
    # Each title is shared by two recordings of different works.
    shifted = [replace(track, title=tracks[(at + 1) % len(tracks)].title) for at, track in enumerate(tracks)]
    titles = {track.id: track.title for track in shifted}
    with opened("namesakes", shifted) as catalog:
        found = matches(catalog, works, "audio,title")
    fooled = sum(m.verdict == "cover" and m.title == titles[id] for id, row in found.items() for m in row)
    report(
        "Audio, with unrelated songs given the same title",
        judged(found, works),
        f"{fooled // 2} of 50 namesakes are `cover`",
    )


def transcripts() -> None:
    tracks, works = labelled(COVERS)
    for model in MODELS:
        with opened(Path(model).name, tracks, transcribe=model) as catalog:
            report(f"`{model}` transcripts alone", judged(matches(catalog, works, "lyrics"), works))
            found = matches(catalog, works, "audio,lyrics")
            report(f"Audio and `{model}` transcripts", judged(found, works), cross_validated(found, works))


def transcription_speed() -> None:
    paths = [track.path for track in labelled(COVERS)[0][::20]]
    length = sum(len(block) for path in paths for block in Decoder(path, RATE)) / RATE
    for model in MODELS:
        transcriber = Transcriber(model)
        with timed(seconds := [], time.process_time):
            for path in paths:
                transcriber.transcribe(path)
        report(f"`{model}`, one core, every twentieth track", f"{length / seconds[0]:.0f} x real time")


def excerpts() -> None:
    tracks, works = labelled(COVERS)
    rng, audio = np.random.default_rng(0), {t.id: np.concatenate(list(Decoder(t.path, RATE))) for t in tracks}

    def cut(id: str, seconds: int) -> tuple[float, np.ndarray]:
        start = rng.integers(len(audio[id]) - seconds * RATE)
        return start / RATE, audio[id][start : start + seconds * RATE]

    with opened("audio", tracks) as catalog, tempfile.TemporaryDirectory() as folder:

        def query(samples: np.ndarray, **options) -> tuple[samesong.Match, ...]:
            return catalog.query(
                write_wav(Path(folder, "query.wav"), samples), use="audio", **options
            ).matches

        placed = covered = 0
        for id in works:
            start, clip = cut(id, 30)
            found = query(clip, min_score=0)
            placed += (
                found[0].id == id
                and abs(found[0].segments[0].match_start - found[0].segments[0].query_start - start) <= 1
            )
            covered += works[next(match.id for match in found if match.id != id)] == works[id]
        report(
            "30 s clips",
            f"own recording first and within 1 s: {placed}%; without it, the cover first: {covered}%",
        )

        spans, strays = [], 0
        for medley in range(10):
            ids = [track.id for track in tracks[medley % 2 :: 2][medley * 5 : medley * 5 + 5]]
            parts = {works[id]: (id, at * 90) for at, id in enumerate(ids)}
            for match in query(np.concatenate([cut(id, 90)[1] for id in ids]), top=30):
                if works[match.id] in parts:
                    id, start = parts[works[match.id]]
                    inside = all(
                        start - 10 <= s.query_start and s.query_end <= start + 100 for s in match.segments
                    )
                    spans.append((match.id == id, inside))
                strays += works[match.id] not in parts and match.verdict != "possible"
        own, other = ([inside for same, inside in spans if same == kind] for kind in (True, False))
        value = f"{len(own)} of 50 recordings, {sum(own)} within their span; "
        value += f"{len(other)} of their covers, {sum(other)} within it"
        report("Ten medleys of five 90 s excerpts", value, f"{strays} unrelated tracks are `cover`")

        keys, errors = 0, []
        for id in list(works)[::2]:
            shift = int(rng.integers(-4, 5))
            # Resampling moves the key, and dropping or repeating grains then sets the tempo.
            moved, tempo = soxr.resample(audio[id], RATE * 2 ** (shift / 12), RATE), rng.uniform(0.75, 1.3)
            starts = np.arange(0, len(moved) - RATE // 4, RATE // 8 * tempo / 2 ** (shift / 12)).astype(int)
            grains = moved[starts[:, None] + np.arange(RATE // 4)] * np.hanning(RATE // 4)
            stretched = (grains[1:, : RATE // 8] + grains[:-1, RATE // 8 :]).ravel()
            match = next(match for match in query(stretched, min_score=0) if match.id == id)
            keys += match.semitones == -shift
            errors.append(abs(match.tempo_ratio * tempo - 1))
        report("50 known shifts and stretches", f"key exact in {keys}; tempo within {max(errors):.1%}")


def doubts() -> None:
    """In a new catalog, since transcripts are kept. Times are the processor's."""
    (tracks, works), transcriber = labelled(COVERS), Transcriber(MODELS[0])
    with timed(full := [], time.process_time):
        for track in tracks[::20]:
            transcriber.transcribe(track.path)
    with tempfile.TemporaryDirectory() as folder, samesong.Catalog(folder) as catalog:
        plant(catalog, tracks)
        seconds, lengths = [], [catalog.info(id).duration for id in works]
        for model in (False, MODELS[0]):
            with timed(seconds, time.process_time):
                found = {
                    id: catalog.query(id=id, as_size=10**6, transcribe_doubts=model).matches for id in works
                }
            report(
                f"As among a million, with titles{' and words when in doubt' * bool(model)}",
                judged(found, works),
            )
        heard = sum(catalog.info(id).transcript is not None for id in works)
    share = (seconds[1] - seconds[0]) / (full[0] * sum(lengths) / sum(lengths[::20]))
    report(
        "Its cost",
        f"{heard} tracks, in {share:.0%} of full transcription's time",
        "from every twentieth track",
    )


if __name__ == "__main__":
    run_parts(
        {part.__name__: part for part in (ablation, excerpts, doubts, transcripts, transcription_speed)}
    )

"""Accuracy and speed on one machine, each beside its peer. Run by `make bench`."""

import itertools
import json
import os
import random
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

import samesong
from benchmarks import text_peers
from benchmarks.common import CACHE, COMMAND, COVERS, data, labelled, rank_labelled, report, run_parts, timed
from samesong.alignment.coarse import coarse_pass
from samesong.features.descriptors import TONAL
from samesong.features.tonal import Tonal
from samesong.ingest.extraction import extract
from samesong.research.evaluation.metrics import Ranking, summarise


def peer_map(rankings, works, queries, total) -> float:
    """MAP@100 of a peer's ranked row numbers. Rows past the labelled ones are background."""
    labels = np.array([*works.values(), *[None] * (total - len(works))], object)
    versions = (np.count_nonzero(labels[: len(works)] == labels[q]) - 1 for q in queries)
    ranked = zip(rankings, queries, versions, strict=True)
    return summarise([Ranking(labels[r] == labels[q], n, total - 1) for r, q, n in ranked]).map_at_100


def with_versions(works) -> list[int]:
    _, inverse, counts = np.unique(list(works.values()), return_inverse=True, return_counts=True)
    return np.flatnonzero(counts[inverse] > 1).tolist()


@cache
def covers_catalog() -> tempfile.TemporaryDirectory:
    folder = tempfile.TemporaryDirectory()
    subprocess.run([COMMAND, "add", data(COVERS), "--catalog", folder.name], check=True, capture_output=True)
    return folder


def hpcp(track) -> np.ndarray:
    from benchmarks import audio_peers

    path = CACHE / "hpcp" / f"{track.id}.npy"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, audio_peers.pooled(audio_peers.essentia_hpcp(track.path)))
    return np.load(path)


def extraction() -> None:
    from benchmarks import audio_peers

    tracks, ours, theirs, length, size = labelled(COVERS)[0][::5], [], [], 0.0, 0
    (CACHE / "hpcp").mkdir(parents=True, exist_ok=True)
    extract(tracks[0].path)
    with threadpool_limits(1):
        for track in tracks:
            with timed(ours, time.process_time):
                features = extract(track.path)
            with timed(theirs, time.process_time):
                frames = audio_peers.essentia_hpcp(track.path)
            np.save(CACHE / "hpcp" / f"{track.id}.npy", audio_peers.pooled(frames))
            length += features.duration
            size += sum(len(one.data) for one in features.sets.values())
    report(
        "Extraction of a fifth of covers50, decoding included, one core",
        f"{length / sum(ours):,.0f} x real time: {sum(theirs) / sum(ours):.1f} x the peer",
        f"essentia HPCP {length / sum(theirs):.0f} x real time",
    )
    report("Descriptors of a 4-minute track", f"{size / length * 240 / 1000:.1f} KB")


def audio() -> None:
    from benchmarks import audio_peers

    tracks, works = labelled(COVERS)
    options = ["--all", "--use", "audio", "--top", "100", "--min-score", "0", "--json"]
    query = [COMMAND, "query", "--catalog", covers_catalog().name, *options]
    results = map(json.loads, subprocess.run(query, check=True, capture_output=True).stdout.splitlines())
    hits = (
        [works[match["id"]] == works[result["query"]] for match in result["matches"]] for result in results
    )
    ours = summarise([Ranking(row, 1, len(works) - 1) for row in hits])

    chroma, pairs = [hpcp(track) for track in tracks], list(itertools.combinations(range(len(tracks)), 2))
    scores = np.zeros((len(tracks), len(tracks)))
    scores[*zip(*pairs, strict=True)] = Parallel(-1)(
        delayed(audio_peers.essentia_qmax)(chroma[a], chroma[b]) for a, b in pairs
    )
    order = np.argsort(-(scores + scores.T) / np.sqrt([len(one) for one in chroma]), axis=1)
    peer = peer_map([row[row != q] for q, row in enumerate(order)], works, range(len(tracks)), len(tracks))
    report(
        "covers50, audio only, through `add` and `query`", f"MAP {ours.map:.3f}", f"essentia Qmax {peer:.3f}"
    )


def kernels() -> None:
    from benchmarks import audio_peers

    tracks = [track for track in labelled(COVERS)[0] if 450 <= len(hpcp(track)) <= 580]  # 3.5 to 4.5 minutes
    chroma = [hpcp(track) for track in tracks]
    pairs = random.Random(0).sample(list(itertools.permutations(range(len(tracks)), 2)), 200)
    works = labelled(COVERS)[1]
    pairs += [(a, a + 1) for a in range(len(tracks) - 1) if works[tracks[a].id] == works[tracks[a + 1].id]]
    scores, rates = {}, {}
    with threadpool_limits(1):
        for method, repeats in (
            (samesong.qmax, 30),
            (audio_peers.essentia_qmax, 1),
            (audio_peers.librosa_qmax, 1),
        ):
            method(*chroma[:2])
            with timed(seconds := []):
                scores[method] = np.array([method(chroma[a], chroma[b]) for a, b in pairs * repeats])[
                    : len(pairs)
                ]
            rates[method] = len(pairs) * repeats / seconds[0]
    (ours, theirs, _), (fast, peer, numpy) = scores.values(), rates.values()
    report(
        "`samesong.qmax`, one thread, 4-minute tracks",
        f"{fast:,.0f} pairs/s: {fast / peer:.0f} x essentia, {fast / numpy:.0f} x librosa",
        f"essentia {peer:.1f} pairs/s; NumPy and `librosa.sequence.rqa` {numpy:.0f}",
    )
    sound = theirs > 0
    correlation = np.corrcoef(ours[sound], theirs[sound])[0, 1]
    report(
        "Its correlation with essentia's scores",
        f"{correlation:.4f}",
        f"{sound.sum()} pairs, less {(~sound).sum()} zeros",
    )

    with samesong.Catalog(covers_catalog().name) as catalog:
        frames = [
            Tonal.from_bytes(catalog.store.record(track.id, (TONAL,)).sets[TONAL]).frames for track in tracks
        ]
    shortlist, rates = (frames * 100)[:1000], {}
    coarse_pass(frames[0], shortlist)
    for threads in (1, 2):
        with timed(seconds := []):
            for query in frames:
                coarse_pass(query, shortlist, threads=threads)
        rates[threads] = len(frames) * len(shortlist) / seconds[0]
    report("Coarse pass, one thread", f"{rates[1]:,.0f} pairs/s: {rates[1] / peer:,.0f} x essentia")
    report("Coarse pass, two threads", f"{rates[2]:,.0f} pairs/s: {rates[2] / rates[1]:.2f} x one")


def text() -> None:
    for name in ("shs-train", "shs100k-val", "classical-titles", "video-titles", "ballads"):
        signal = "lyrics" if name == "ballads" else "title"
        tracks, works = labelled(f"text/{name}.csv")
        (ours,) = samesong.evaluate(data(f"text/{name}.csv"), use=signal)
        texts, queries = [getattr(track, signal) for track in tracks], with_versions(works)
        peers = {"TF-IDF": text_peers.word_tfidf} | (
            {"pre-title": text_peers.pre_title} if name == "shs-train" else {}
        )
        figures = (
            f"{label} {peer_map(peer(texts, queries), works, queries, len(texts)):.3f}"
            for label, peer in peers.items()
        )
        report(f"`{name}.csv`, {signal}", f"MAP@100 {ours.map_at_100:.3f}", "; ".join(figures))


def background() -> None:
    (tracks, works), (others, _) = labelled("text/shs-train.csv"), labelled("text/other-titles.csv.gz")
    with tempfile.TemporaryDirectory() as folder, samesong.Catalog(folder) as catalog:
        catalog.add(tracks, others)
        ours, seconds = summarise(rank_labelled(catalog, works, ("title",))), []
        for track in random.Random(0).sample(tracks, 2000):
            with timed(seconds):
                catalog.query(id=track.id, use="title")
    titles, queries = [track.title for track in tracks + others], with_versions(works)
    peer = peer_map(text_peers.pre_title(titles, queries), works, queries, len(titles))
    value = f"MAP@100 {ours.map_at_100:.3f}; p95 {np.percentile(seconds, 95) * 1000:.1f} ms"
    report(f"`shs-train.csv` among {len(others):,} other titles", value, f"pre-title {peer:.3f}")


def long_files() -> None:
    """Recordings of covers50 end to end, just under the length limit and just over it."""
    paths = [track.path for track in labelled(COVERS)[0]]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "list").write_text("".join(f"file '{path}'\n" for path in paths))
        for hours in (3.98, 4.1):
            long = Path(folder, f"{hours}.mp3")
            join = [
                "-f",
                "concat",
                "-safe",
                "0",
                "-i",
                Path(folder, "list"),
                "-t",
                str(hours * 3600),
                "-c",
                "copy",
            ]
            subprocess.run(["ffmpeg", "-nostdin", "-v", "fatal", *join, long], check=True)
            with timed(seconds := []):
                adding = subprocess.Popen(
                    [COMMAND, "add", long, "--json", "--catalog", folder],
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                )
                outcome = json.load(adding.stdout)["outcome"]
                peak = os.wait4(adding.pid, 0)[2].ru_maxrss / 1000
            report(
                f"`add` of one file of {hours} hours",
                f"{outcome} in {seconds[0]:.1f} s, with {peak:.0f} MB at most",
            )


if __name__ == "__main__":
    run_parts({part.__name__: part for part in (extraction, kernels, long_files, audio, text, background)})

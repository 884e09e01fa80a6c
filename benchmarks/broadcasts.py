"""Synthetic hours of radio: crossfaded excerpts of real recordings, with talk. Needs ffmpeg and espeak-ng."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from benchmarks.common import CACHE, labelled
from samesong.types import Track

RATE = 22050
SECONDS = 3600


class Play(NamedTuple):
    """From the middle of one crossfade to the middle of the next."""

    id: str
    start: float
    end: float


def hour(number: int, known: Sequence[Track], unknown: Sequence[Track]) -> tuple[Path, list[Play]]:
    """A fifth of the excerpts are of `unknown`. A third keep their speed, and a third their pitch alone."""
    file = CACHE / "broadcasts" / f"{number}.mp3"
    if not file.with_suffix(".json").exists():
        rng, mix, plays = np.random.default_rng(number), np.zeros((SECONDS + 200) * RATE, np.float32), []
        at, fade = 0.0, 0.0
        while at < SECONDS - 30:
            pool = unknown if rng.random() < 0.2 else known
            track, then_talk = pool[rng.integers(len(pool))], rng.random() < 0.25
            if len(music := _excerpt(track, rng)) < 30 * RATE or (plays[-1:] and plays[-1].id == track.id):
                continue
            out, times, seconds = rng.uniform(2, 8), np.arange(len(music)) / RATE, len(music) / RATE
            ramp = np.minimum(np.minimum(times / (fade + 1e-9), (seconds - times) / out), 1)
            _add(mix, music * ramp * 10 ** (rng.normal(0, 2) / 20), at)
            plays.append(Play(track.id, at + fade / 2, at + seconds - out / 2))
            at, fade = at + seconds - out, out
            if then_talk:  # over both fades
                _add(mix, talk := _talk(rng), at + out / 2)
                fade = rng.uniform(2, 8)
                at += out / 2 + len(talk) / RATE - fade / 2
        file.parent.mkdir(parents=True, exist_ok=True)
        encoding = f"-f f32le -ar {RATE} -i - -b:a 48k -compression_level 7 -y".split()
        _ffmpeg(*encoding, file, data=mix[: int((at + fade) * RATE)].clip(-1, 1).tobytes())
        file.with_suffix(".json").write_text(json.dumps(plays))
    return file, [Play(*one) for one in json.loads(file.with_suffix(".json").read_text())]


def _excerpt(track: Track, rng: np.random.Generator) -> np.ndarray:
    with av.open(track.path) as container:
        whole = container.duration / av.time_base
    speed, seconds = rng.uniform(0.92, 1.08), rng.uniform(30, 120)
    change = rng.choice(["anull", f"atempo={speed}", f"asetrate={round(RATE * speed)},aresample={RATE}"])
    start = rng.uniform(0, max(whole - 1.08 * seconds - 5, 0))
    return _sound("-ss", start, "-i", track.path, "-af", f"aresample={RATE},{change}", "-t", seconds)


def _talk(rng: np.random.Generator) -> np.ndarray:
    ballads = labelled("text/ballads.csv")[0]
    words = " ".join(ballads[rng.integers(len(ballads))].lyrics.split()[: rng.integers(30, 120)])
    voice = rng.choice(["en-us", "en-gb", "en-us+f3"])
    spoken = subprocess.run(
        ["espeak-ng", "-v", voice, "--stdout", "--", words], capture_output=True, check=True
    )
    return _sound("-i", "-", data=spoken.stdout)


def _sound(*source: object, data: bytes = b"") -> np.ndarray:
    samples = np.frombuffer(
        _ffmpeg(*source, "-vn", "-ac", 1, "-ar", RATE, "-f", "f32le", "-", data=data), "<f4"
    )
    return samples * (0.1 / (samples.std() + 1e-6)) if len(samples) else samples


def _ffmpeg(*arguments: object, data: bytes) -> bytes:
    command = ["ffmpeg", "-v", "fatal", *map(str, arguments)]
    return subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout


def _add(mix: np.ndarray, sound: np.ndarray, start: float) -> None:
    part = mix[int(start * RATE) :][: len(sound)]
    part += sound[: len(part)]

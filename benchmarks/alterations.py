"""Altered copies of a recording, as a catalog would hold them. Needs the ffmpeg program."""

import os
import subprocess
import zlib
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

RATE = 16000
FASTER = (1.02, 1.08, 1.16, 1.25)
SLOWER = (0.97, 0.9, 0.82, 0.75)

MP3 = ("mp3", "-c:a libmp3lame -b:a 48k -compression_level 7")
THIN_MP3 = ("mp3", "-c:a libmp3lame -b:a 16k -compression_level 7")
AAC = ("m4a", "-c:a aac -aac_coder fast -b:a 32k -ar 22050")
OPUS = ("opus", "-c:a libopus -b:a 16k -compression_level 2")
VORBIS = ("ogg", "-c:a libvorbis -q:a 0")
NARROW_FLAC = ("flac", "-c:a flac -sample_fmt s16 -ar 8000")

_LOUD = "acompressor=threshold=0.06:ratio=4:makeup=5,asoftclip"
_EQ = "volume=-9dB,bass=g={:.1f},equalizer=f={:.0f}:t=o:w=1:g={:.1f},treble=g={:.1f}"

# Each kind's changes, and its encoding.
_RECIPES = {
    "low-bit-rate": ((), THIN_MP3),
    "resampled-faster": (("resample-faster",), MP3),
    "eq": (("eq",), MP3),
    "radio-edit": (("edit",), MP3),
    "opus": ((), OPUS),
    "stretched-slower": (("stretch-slower",), MP3),
    "quiet": (("quiet",), VORBIS),
    "trim": (("trim",), MP3),
    "mixed-resampled": (("edit", "resample-any", "eq", "silence"), AAC),
    "sample-rate": ((), NARROW_FLAC),
    "resampled-slower": (("resample-slower",), MP3),
    "loud": (("loud",), MP3),
    "silence": (("silence",), MP3),
    "stretched-faster": (("stretch-faster",), MP3),
    "aac": ((), AAC),
    "mixed-stretched": (("trim", "stretch-any", "eq", "quiet"), VORBIS),
}
KINDS = tuple(_RECIPES)


class Plan(NamedTuple):
    kept: list[tuple[float, float]]  # seconds of the source, in order
    speed: float
    lead: float  # seconds of silence before them
    filters: list[str]


def plan(source: Path, kind: str) -> Plan:
    """What `alter` does to the source. Its name and the kind seed it."""
    rng = np.random.default_rng(zlib.crc32(f"{source.stem}.{kind}".encode()))
    with av.open(str(source)) as container:
        seconds = container.duration / av.time_base
    kept, speed, lead, filters = [(0.0, seconds)], 1.0, 0.0, []
    for change in _RECIPES[kind][0]:
        match change.split("-"):
            case ["trim"]:
                kept = [(seconds * rng.uniform(0.02, 0.12), seconds * rng.uniform(0.85, 0.97))]
            case ["edit"]:
                cuts = seconds * (np.array([0.2, 0.32, 0.62, 0.72, 0.95]) + rng.uniform(-0.03, 0.03, 5))
                kept = [(0.0, cuts[0]), (cuts[1], cuts[2]), (cuts[3], cuts[4])]
            case [how, way]:
                speed = float(rng.choice({"faster": FASTER, "slower": SLOWER, "any": FASTER + SLOWER}[way]))
                resample = f"asetrate={round(RATE * speed)},aresample={RATE}"
                filters.append(resample if how == "resample" else f"atempo={speed}")
            case ["eq"]:
                low, middle, high = rng.choice([-1, 1], 3) * rng.uniform(4, 9, 3)
                filters.append(_EQ.format(low, 2 ** rng.uniform(8, 11), middle, high))
            case ["quiet"]:
                filters.append(f"volume={rng.uniform(-24, -12):.1f}dB")
            case ["loud"]:
                filters.append(_LOUD)
            case ["silence"]:
                lead = round(rng.uniform(1, 12), 3)
                filters.append(f"adelay={lead * 1000:.0f},apad=pad_dur={rng.uniform(1, 20):.2f}")
    return Plan(kept, speed, lead, filters)


def alter(source: Path, kind: str, folder: Path) -> tuple[Path, float]:
    """The copy, which is written unless it is there already, and its speed relative to the source."""
    kept, speed, _, filters = plan(source, kind)
    suffix, encoding = _RECIPES[kind][1]
    target = folder / f"{source.stem}.{kind}.{suffix}"
    if not target.exists():
        spans = "+".join(f"between(t,{start:.3f},{end:.3f})" for start, end in kept)
        mono = f"aresample={RATE},aformat=sample_fmts=flt:channel_layouts=mono"
        graph = ",".join([mono, f"asetnsamples=500,aselect='{spans}',asetpts=N/SR/TB", *filters])
        folder.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{os.getpid()}.{target.name}")
        options = f"-vn -map_metadata -1 -threads 1 -filter_threads 1 {encoding}".split()
        subprocess.run(
            ["ffmpeg", "-nostdin", "-v", "error", "-y", "-i", source, "-af", graph, *options, partial],
            check=True,
        )
        partial.replace(target)
    return target, speed

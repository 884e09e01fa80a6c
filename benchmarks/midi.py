"""Synthetic performances: MIDI files played in another key and tempo, on other instruments.

Needs FluidSynth and its General MIDI sound font (Debian: fluidsynth, fluid-soundfont-gm).
"""

import io
import subprocess
import tarfile
import tempfile
import wave
import zlib
from pathlib import Path

import mido
import numpy as np

SOUND_FONT = "/usr/share/sounds/sf2/FluidR3_GM.sf2"
RATE = 11025
LONGEST = 240  # seconds
DRUMS = 9
BASSES = range(32, 40)
PITCHED = [*range(8), *range(16, 32), *range(40, 44), *range(48, 55), *range(56, 76), 80, 81, 88, 89]


def read_archive(path: Path) -> dict[str, bytes]:
    """The files in an archive, by name."""
    with tarfile.open(path) as archive:
        return {Path(one.name).name: archive.extractfile(one).read() for one in archive if one.isfile()}


def perform(midi: bytes, rng: np.random.Generator) -> mido.MidiFile:
    """Shift the key and tempo, swap the instruments, mute a part or two and start late."""
    shift, speed, late = int(rng.integers(-5, 7)), float(np.exp(rng.normal(0, 0.12))), rng.uniform(0, 30)
    programs, muted = rng.choice(PITCHED, 16).tolist(), set(rng.integers(3, 16, 3).tolist()) - {DRUMS}
    track = mido.MidiTrack(mido.Message("program_change", channel=c, program=programs[c]) for c in range(16))
    track.pop(DRUMS)
    now, written = -late, 0
    for message in mido.MidiFile(file=io.BytesIO(midi), clip=True):
        now += message.time / speed
        if now > LONGEST:
            break
        if message.is_meta or getattr(message, "channel", None) in (None, *muted):
            continue
        if message.type in ("note_on", "note_off"):
            if now < 0:
                continue
            if message.channel != DRUMS:
                message.note = min(127, max(0, message.note + shift))
        elif message.type == "program_change" and message.program not in BASSES:
            continue
        ticks = max(0, round(now * 960))  # at the default tempo
        message.time, written = ticks - written, ticks
        track.append(message)
    track.extend(mido.Message("control_change", channel=c, control=120) for c in range(16))  # all sound off
    return mido.MidiFile(tracks=[track], ticks_per_beat=480)


def render(midi: bytes, target: Path) -> Path:
    """Write a performance as WAV, unless it is there already. The target's name seeds it."""
    if target.exists():
        return target
    with tempfile.TemporaryDirectory() as folder:
        score, raw = Path(folder, "score.mid"), Path(folder, "sound.raw")
        perform(midi, np.random.default_rng(zlib.crc32(target.name.encode()))).save(score)
        options = ["-niq", "-R0", "-C0", "-o", "synth.dynamic-sample-loading=1", "-T", "raw", "-O", "float"]
        subprocess.run(
            ["fluidsynth", *options, "-r", str(RATE), "-F", raw, SOUND_FONT, score],
            check=True,
            capture_output=True,
        )
        samples = np.fromfile(raw, np.float32).reshape(-1, 2).sum(axis=1)
    target.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(target), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples * 30000 / max(np.abs(samples).max(), 1e-9)).astype("<i2").tobytes())
    return target

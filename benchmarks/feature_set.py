"""The speed and memory of each Da-TACOS feature, on a file as long as the limit allows."""

import os
import subprocess
import sys
import tempfile
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.common import CACHE, COMMAND, COVERS, labelled, report, run_parts
from samesong.audio.decode import Decoder
from samesong.da_tacos.computing import MAX_MINUTES
from samesong.da_tacos.featureset import SAMPLE_RATE
from samesong.research.synthesis import write_wav

SECONDS = 60 * MAX_MINUTES - 1


@cache
def long_file() -> Path:
    """Recordings of covers50, end to end."""
    path = CACHE / f"covers-{SECONDS}.wav"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        blocks = [block for track in labelled(COVERS)[0][:12] for block in Decoder(track.path, SAMPLE_RATE)]
        write_wav(path, np.resize(np.concatenate(blocks), SECONDS * SAMPLE_RATE), SAMPLE_RATE)
    return path


def measure(name: str, tracker: str = "librosa") -> None:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--only", name, "--beats", tracker, "--output", folder, "--cache", f"{folder}/cache"]
        command = subprocess.Popen([COMMAND, "features", long_file(), *options], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(command.pid, 0)
    if status:
        sys.exit(f"{name} failed")
    speed, peak = SECONDS / (usage.ru_utime + usage.ru_stime), usage.ru_maxrss / 1e6
    report(f"{name} from {tracker}" if name == "beats" else name, f"{speed:,.0f} x real time, {peak:.1f} GB")


if __name__ == "__main__":
    names = ("hpcp", "mfcc", "key", "cens", "tempogram", "crema", "beats")
    madmom = {"madmom": partial(measure, "beats", "madmom")} if find_spec("madmom") else {}
    run_parts({name: partial(measure, name) for name in names} | madmom)

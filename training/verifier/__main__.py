"""Trains the learned frames and the pair scorer into the package, and prints the tail of their null.

SAMESONG_DATA=... python -m training.verifier [STEPS]

With 0 steps, the shipped frames stay. Run it again whenever the encoder changes.
"""

import sys
from pathlib import Path

import numpy as np
from benchmarks.calibration import describe_tail

from samesong.features import tonal
from samesong.matching.strength import weigh
from training import corpus
from training.verifier import scorer
from training.verifier.sampling import unrelated_sample
from training.verifier.tracks import make_tracks

DATA = Path(tonal.__file__).parent / "data"
_STEPS = 1800
_COVERS_A_WORK = 2


def main(steps: int) -> None:
    if steps:
        from training.verifier.frames import train  # only this needs PyTorch

        np.savez(DATA / "frames.npz", **train(corpus.load(corpus.TRAINING), steps))
    rng = np.random.default_rng(0)
    tracks = make_tracks(corpus.load(corpus.CALIBRATION), corpus.load([0]), rng)
    sample = unrelated_sample(tracks, rng)
    _, work, counts = np.unique(tracks.works[tracks.covers[:, 0]], return_inverse=True, return_counts=True)
    covers = scorer.measure(tracks, tracks.covers[rng.random(len(work)) < _COVERS_A_WORK / counts[work]])
    unrelated = scorer.measure(tracks, sample.pairs)
    patterned = tracks.patterns[sample.pairs].any(axis=1)
    np.savez(DATA / "scorer.npz", **scorer.fit(covers, unrelated, sample.weights))
    print(f"{sample.population:,} unrelated pairs: {sample.aligned:,} aligned, {len(unrelated):,} finely")
    strengths = np.array([weigh(one) for one in unrelated])
    for name, chosen in (("All", slice(None)), ("Songs and hymns", ~patterned), ("Patterns", patterned)):
        print(f"{name}: {describe_tail(strengths[chosen], sample.weights[chosen])}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else _STEPS)

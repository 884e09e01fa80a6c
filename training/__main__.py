"""Renders what is not cached, trains the segment encoder, and writes it into the package.

SAMESONG_DATA=... python -m training MINUTES [--resume]
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from samesong.features import segments
from training import corpus
from training.batches import Sampler
from training.exporting import export
from training.fitting import fit_hubness, reciprocal_ranks, train
from training.model import Encoder
from training.recordings import render_recordings

CHECKPOINT = corpus.FOLDER / "checkpoint.pt"
SHIPPED = Path(segments.__file__).parent / "data" / "encoder.onnx"


def main() -> None:
    parser = argparse.ArgumentParser("python -m training", description=__doc__.splitlines()[0])
    parser.add_argument("minutes", type=float, help="of training; 0 only exports")
    parser.add_argument("--resume", action="store_true", help="start from the last checkpoint")
    parser.add_argument("--output", type=Path, default=SHIPPED)
    options = parser.parse_args()
    torch.set_flush_denormal(True)
    model = Encoder()
    if options.resume:
        model.load_state_dict(torch.load(CHECKPOINT))
    held_out = Sampler(corpus.load(range(1)))
    material = [corpus.load(corpus.TRAINING), corpus.cached("recordings", render_recordings)]
    sampler, best = Sampler(corpus.joined(material)), model
    for best, progress in train(model, sampler, 60 * options.minutes):
        torch.save(best.state_dict(), corpus.FOLDER / "partial.pt")
        (corpus.FOLDER / "partial.pt").replace(CHECKPOINT)
        ranks = ", ".join(f"{kind} {value:.3f}" for kind, value in reciprocal_ranks(best, held_out).items())
        print(f"{progress}; held-out MRR: {ranks}", flush=True)
    fit_hubness(best, sampler)
    export(best, sampler.draw(256, np.random.default_rng(0)).windows, options.output)
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()

"""Renders what is not cached, trains the segment encoder, and writes it into the package.

SAMESONG_DATA=... python -m training MINUTES [new | checkpoint | shipped]
"""

import argparse
from pathlib import Path

import torch
from benchmarks.common import CACHE

from samesong.features import segments
from training import corpus
from training.batches import Sampler
from training.exporting import export, exported_weights
from training.fitting import fit_hubness, reciprocal_ranks, train
from training.model import Encoder

FOLDER = CACHE / "training"
CHECKPOINT = FOLDER / "checkpoint.pt"
SHIPPED = Path(segments.__file__).parent / "data" / "encoder.onnx"


def main() -> None:
    parser = argparse.ArgumentParser("python -m training", description=__doc__.splitlines()[0])
    parser.add_argument("minutes", type=float, help="of training; 0 only exports")
    parser.add_argument("start", nargs="?", choices=("new", "checkpoint", "shipped"), default="new")
    parser.add_argument("--shards", type=int, default=18, help="of performances to train on")
    parser.add_argument("--output", type=Path, default=SHIPPED)
    options = parser.parse_args()
    torch.set_flush_denormal(True)
    FOLDER.mkdir(parents=True, exist_ok=True)
    model = Encoder()
    if options.start != "new":
        model.load_state_dict(
            exported_weights(SHIPPED) if options.start == "shipped" else torch.load(CHECKPOINT)
        )
    held_out = Sampler(corpus.load(FOLDER, range(1)))
    sampler, best = Sampler(corpus.load(FOLDER, range(1, options.shards + 1))), model
    for best, progress in train(model, sampler, 60 * options.minutes):
        torch.save(best.state_dict(), FOLDER / "partial.pt")
        (FOLDER / "partial.pt").replace(CHECKPOINT)
        ranks = ", ".join(f"{kind} {value:.3f}" for kind, value in reciprocal_ranks(best, held_out).items())
        print(f"{progress}; held-out MRR: {ranks}", flush=True)
    fit_hubness(best, sampler)
    export(best, options.output)
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()

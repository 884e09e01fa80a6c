"""Contrastive training of the encoder, and the fit of its hubness head."""

import time
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from training.batches import KINDS, Batch, Sampler
from training.model import Convolution, Encoder, normalise

PAIRS = 512  # in a batch
TEMPERATURE = 0.05
LEARNING_RATE = 0.006
WEIGHT_DECAY = 0.1
_WARM_UP = 30  # steps
_REPORT_SECONDS = 180


def train(model: Encoder, sampler: Sampler, seconds: float) -> Iterator[tuple[Encoder, str]]:
    """Yields the moving average of the weights and a line of progress, every few minutes and at the end.

    The learning rate falls to zero as the time runs out.
    """
    matrices = [layer.weight for layer in model.children() if isinstance(layer, Convolution)]
    others = [one for one in model.parameters() if all(one is not matrix for matrix in matrices)]
    optimisers = (
        torch.optim.Muon(matrices, weight_decay=WEIGHT_DECAY, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0, fused=True),
    )
    average = AveragedModel(model.train(), multi_avg_fn=get_ema_multi_avg_fn(0.99), use_buffers=True)
    rng, start, losses, reports = np.random.default_rng(), time.monotonic(), [], 1
    while (elapsed := time.monotonic() - start) < seconds:
        loss = contrastive_loss(model, sampler.draw(PAIRS, rng))
        loss.backward()
        losses.append(loss.item())
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(
                len(losses) / _WARM_UP, 1 - elapsed / seconds
            )
            optimiser.step()
            optimiser.zero_grad()
        average.update_parameters(model)
        if time.monotonic() - start >= min(reports * _REPORT_SECONDS, seconds):
            reports += 1
            yield average.module.eval(), f"step {len(losses)}, loss {np.mean(losses[-100:]):.3f}"


def contrastive_loss(model: Encoder, batch: Batch) -> Tensor:
    """InfoNCE against the windows of other works, plus the log loss of each pair's agreeing on a key."""
    pairs, semitones = len(batch.works), torch.from_numpy(batch.semitones)
    with torch.autocast("cpu", torch.bfloat16):
        x = normalise(torch.from_numpy(batch.windows)).bfloat16()
        first, second = model.keys(x).split(pairs)
        both = first + second.gather(1, (torch.arange(12) + semitones[:, None]) % 12)
        keys = torch.multinomial(both.detach().softmax(1), 1)[:, 0]
        vectors = model.in_key(x, torch.cat([keys, (keys + semitones) % 12]))
    logits, works = vectors @ vectors.T / TEMPERATURE, torch.from_numpy(batch.works).repeat(2)
    others = logits.masked_fill(works[:, None] == works, -50).logsumexp(1)
    return functional.softplus(others - logits.diagonal(pairs).repeat(2)).mean() - both.logsumexp(1).mean()


def fit_hubness(model: Encoder, sampler: Sampler, batches: int = 100) -> None:
    """Teach the head a vector's mean cosine with its 20th to 60th nearest in a cohort, less the usual one."""
    rng = np.random.default_rng(0)
    vectors = torch.cat([_vectors(model, sampler.draw(256, rng).windows[:256]) for _ in range(batches * 3)])
    cohort = vectors[: len(vectors) // 6].bfloat16()
    vectors = vectors[len(cohort) :]
    near = torch.cat(
        [(part.bfloat16() @ cohort.T).topk(60).values[:, 20:].float().mean(1) for part in vectors.split(512)]
    )
    for layer in model.hubness[::2]:
        layer.reset_parameters()
    steps, optimiser = 30 * batches, torch.optim.Adam(model.hubness.parameters(), fused=True)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = 0.01 * (1 - step / steps)
        rows = torch.from_numpy(rng.integers(len(vectors), size=256))
        functional.mse_loss(model.hubness(vectors[rows])[:, 0], near[rows] - near.mean()).backward()
        optimiser.step()
        optimiser.zero_grad()


def reciprocal_ranks(model: Encoder, sampler: Sampler, pairs: int = 2000) -> dict[str, float]:
    """For each kind of pair, the mean reciprocal rank of a window's partner among those of other works."""
    batch = sampler.draw(pairs, np.random.default_rng(0))
    first, second = _vectors(model, batch.windows).split(pairs)
    cosines = (first @ second.T).numpy()
    ranks = 1 + ((cosines > cosines.diagonal()[:, None]) & (batch.works[:, None] != batch.works)).sum(axis=1)
    return {
        list(KINDS)[kind]: float(np.mean(1 / ranks[batch.kinds == kind])) for kind in np.unique(batch.kinds)
    }


@torch.no_grad()
def _vectors(model: Encoder, windows: np.ndarray) -> Tensor:
    with torch.autocast("cpu", torch.bfloat16):
        return torch.cat([model.eval()(part) for part in torch.from_numpy(windows).split(256)])[
            :, :-1
        ].float()

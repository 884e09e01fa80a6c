"""Trains the network of `samesong.alignment.learned`, by InfoNCE on aligned stretches of two performances.

Every pair is brought to one key, so the other pairs of a batch are the hard kind of negative.
"""

import numpy as np
import torch
from torch.nn import functional

from samesong.alignment.learned import CIRCULANT, INPUT_SCALE, SOFTNESS
from samesong.features import tonal
from training.corpus import Corpus

_CHANNELS = 12
_SHARES = (0.25, 0.45, 0.3)  # of a batch: hymns, two arrangements of a song, and one arrangement twice
_BATCH = 128
_CROP, _MOMENTS, _SAMPLES = 56, 5, 32  # frames that are read, and the moments and samples within them
_WINDOW, _HOP = 24, 4  # samples
_TEMPERATURE = 0.04
_RATE = 0.06
_MAJOR = torch.tensor([1, -1, 0.5, -1, 0.8, 0.3, -1, 1, -1, 0.6, -1, 0.2])


class _Convolution(torch.nn.Module):
    def __init__(self, inputs: int, outputs: int, taps: int, gain: float) -> None:
        super().__init__()
        self.raw = torch.nn.Parameter(torch.randn(taps, inputs, outputs, 12) * gain)
        self.offset = torch.nn.Parameter(torch.zeros(outputs))

    def scaled(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The weight and the bias. Scaling them here lets one learning rate suit every layer."""
        return self.raw * self.raw[:, :, 0].numel() ** -0.5, 0.3 * self.offset

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        weight, bias = self.scaled()
        padded = functional.pad(values, (0, 0, len(weight) // 2, len(weight) // 2))
        stacked = torch.cat([padded[:, tap : tap + values.shape[1]] for tap in range(len(weight))], 2)
        matrix = weight[..., torch.from_numpy(CIRCULANT)].transpose(2, 3).flatten(3).flatten(0, 2)
        return functional.linear(stacked, matrix.T, bias.repeat_interleave(12))


class _Network(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gated = _Convolution(tonal.BANDS, 2 * _CHANNELS, 5, 1)
        self.residual = _Convolution(_CHANNELS, _CHANNELS, 3, 0.5)
        self.output = _Convolution(_CHANNELS, tonal.BANDS, 1, 0.3)
        self.linear = _Convolution(tonal.BANDS, tonal.BANDS, 5, 0.1)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        gate, hidden = self.gated(values).chunk(2, dim=2)
        hidden = hidden * gate.relu()
        hidden = hidden + self.residual(hidden).relu()
        out = (self.output(hidden) + self.linear(values) + values / 2).float()
        return out * torch.rsqrt(out.square().sum(2, keepdim=True) + SOFTNESS)


class _Batches:
    def __init__(self, corpus: Corpus, rng: np.random.Generator) -> None:
        moments, self._frames, self._rng = corpus.moments, corpus.frames, rng
        pairs = moments[:, :2].astype(int)
        self._times, self._works = moments[:, 2:4] + corpus.edges[pairs], corpus.works[pairs[:, 0]]
        self._semitones = moments[:, 5].astype(int)
        whole = (pairs[:-_MOMENTS] == pairs[_MOMENTS:]).all(axis=1)
        whole &= moments[_MOMENTS:, 3] - moments[:-_MOMENTS, 3] < _CROP - 12
        starts = np.flatnonzero(whole)
        kinds = np.where(self._works[starts] < 0, 0, 2 - moments[starts, 6])
        self._groups = []
        for kind in range(len(_SHARES)):
            own = starts[kinds == kind]
            _, work, counts = np.unique(self._works[own], return_inverse=True, return_counts=True)
            odds = np.cumsum(counts[work] ** -0.7)  # a song with many arrangements counts little more
            self._groups.append((own, odds / odds[-1]))

    def draw(self) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """First performances and then second ones, the matrices that align them in time, and the works."""
        shares = zip(self._groups, _SHARES, strict=True)
        at = np.concatenate(
            [
                own[np.searchsorted(odds, self._rng.random(int(_BATCH * share)))]
                for (own, odds), share in shares
            ]
        )
        whole, part = np.divmod(np.linspace(0, _MOMENTS, _SAMPLES, endpoint=False), 1)
        before = at[:, None] + whole.astype(int)
        times = self._times[before] + part[:, None] * (self._times[before + 1] - self._times[before])
        times = np.concatenate(times.transpose(2, 0, 1)) - 0.5
        starts = ((times[:, 0] + times[:, -1] - _CROP) / 2).astype(int)
        first, second = self._crops(starts).chunk(2)
        first = _roll(first, torch.from_numpy(self._semitones[at]))
        keys = (
            (first + second).sum((1, 2)) @ torch.stack([_MAJOR.roll(-key) for key in range(12)], 1)
        ).argmax(1)
        values = _roll(torch.cat([first, second]), keys.repeat(2))
        values += 0.1 * torch.rand(len(values), 1, 4, 1) * self._crops(self._rng.permutation(starts))
        values[torch.rand(len(values)) < 0.04, :, tonal.BASS] = 0
        distances = torch.from_numpy(times - starts[:, None]).float()[..., None] - torch.arange(_CROP)
        return (
            values.flatten(2) * INPUT_SCALE,
            (1 - distances.abs()).relu(),
            torch.from_numpy(self._works[at]),
        )

    def _crops(self, starts: np.ndarray) -> torch.Tensor:
        frames = self._frames.take((starts[:, None] + np.arange(_CROP)).ravel(), axis=0, mode="clip")
        return torch.from_numpy(tonal.unpack(frames)).view(-1, _CROP, tonal.BANDS, 12)


def _roll(values: torch.Tensor, semitones: torch.Tensor) -> torch.Tensor:
    return values.gather(3, ((torch.arange(12) - semitones[:, None]) % 12)[:, None, None].expand_as(values))


def train(corpus: Corpus, steps: int) -> dict[str, np.ndarray]:
    """The arrays that `learned_frames` reads."""
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    network, batches = _Network(), _Batches(corpus, np.random.default_rng(0))
    optimiser = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), weight_decay=0.01)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = _RATE * min(1, (step + 1) / 10, 1.3 * (1 - step / steps))
        values, resampling, works = batches.draw()
        with torch.autocast("cpu", torch.bfloat16):
            windows = (resampling @ network(values.bfloat16())).unfold(1, _WINDOW, _HOP).flatten(2)
            first, second = windows.flatten(0, 1).chunk(2)
            logits = (first @ second.T).float() / (_WINDOW * _TEMPERATURE)
        works = works.repeat_interleave(windows.shape[1])
        rivals = logits.masked_fill(works[:, None] == works, -99).exp()
        loss = functional.softplus(((rivals.sum(0) + rivals.sum(1)) / 2).log() - logits.diag()).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if step % 200 == 0:
            print(f"Step {step}: loss {loss.item():.2f}", flush=True)
    return {
        f"{name}.{part}": array.detach().numpy()
        for name, layer in network.named_children()
        for part, array in zip(("weight", "bias"), layer.scaled(), strict=True)
    }

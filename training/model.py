"""The network. Windows are (windows, LENGTH, 48) tonal values.

A small head that is equivariant to transposition guesses a window's key, and the trunk reads the window in
that key. That costs a twelfth of running the trunk in every key, and is just as invariant.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from samesong.features.segments import DIMENSIONS, LENGTH
from samesong.features.tonal import BANDS, VALUES

# Row k reads a frame k semitones lower.
_ROTATIONS = torch.tensor([[at // 12 * 12 + (at + key) % 12 for at in range(VALUES)] for key in range(12)])
_KEY_FILTERS = 16
_WIDTH = 128
_FEATURES = 512
_THIRDS = (0.2, 0.5, 0.8)  # pooling around each keeps the rough order of events
_LEAST_ODDS = 0.1  # against the likeliest key, for another to be read too


class Convolution(nn.Module):
    """In time, over (windows, time, channels). The weights are one matrix, as Muon needs."""

    def __init__(self, inputs: int, outputs: int, width: int = 1, stride: int = 1, gain: float = 1) -> None:
        super().__init__()
        self.inputs, self.width, self.stride = inputs, width, stride
        self.weight = nn.Parameter(
            torch.randn(outputs, width * inputs) * gain * (2 / (width * inputs)) ** 0.5
        )
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        if self.width == 1:
            return functional.linear(x, self.weight, self.bias)
        kernel = self.weight.view(-1, 1, self.width, self.inputs).permute(0, 3, 1, 2)
        y = functional.conv2d(x[:, None].permute(0, 3, 1, 2), kernel, self.bias, (1, self.stride), (0, 1))
        return y.permute(0, 2, 3, 1).squeeze(1)


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.key_filters = nn.Parameter(torch.randn(_KEY_FILTERS, 2, VALUES) * 0.15)
        self.key_votes = nn.Parameter(torch.randn(_KEY_FILTERS) * 0.5)
        self.first = Convolution(VALUES, _WIDTH, 4, 2)
        self.first_residual = Convolution(_WIDTH, _WIDTH, 3, gain=0.5)
        self.second = Convolution(_WIDTH, 2 * _WIDTH, 4, 2)
        self.second_residual = Convolution(2 * _WIDTH, 2 * _WIDTH, 3, gain=0.5)
        self.widening = Convolution(2 * _WIDTH, _FEATURES)
        self.norm = nn.BatchNorm1d(len(_THIRDS) * _FEATURES, affine=False)
        self.projection = Convolution(len(_THIRDS) * _FEATURES, DIMENSIONS - 1, gain=0.5)
        self.hubness = nn.Sequential(nn.Linear(DIMENSIONS - 1, 512), nn.ReLU(), nn.Linear(512, 1))
        times = (torch.arange(LENGTH // 4) + 0.5) / (LENGTH // 4)
        pooling = torch.exp(-(((times - torch.tensor(_THIRDS)[:, None]) / 0.3) ** 2))
        self.pooling = pooling / pooling.sum(1, keepdim=True)

    def forward(self, windows: Tensor) -> Tensor:
        """The vectors to store. Where the key is in doubt, those of the likely keys are blended."""
        x = normalise(windows)
        keys = self.keys(x)
        odds = (keys - keys.max(1, keepdim=True).values).exp()
        rows, chosen = (odds > _LEAST_ODDS).nonzero().unbind(1)
        blend = (torch.arange(x.shape[0])[:, None] == rows) * odds[rows, chosen].sqrt()
        vectors = functional.normalize(blend @ self.in_key(x[rows], chosen))
        return torch.cat([vectors, -self.hubness(vectors)], 1)

    def keys(self, x: Tensor) -> Tensor:
        """(windows, 12) log probabilities. The tonic is whatever versions learn to agree on."""
        filters = self.key_filters[:, :, _ROTATIONS[-torch.arange(12)]].permute(2, 0, 1, 3)
        found = functional.linear(x.reshape(-1, LENGTH // 2, 2 * VALUES), filters.reshape(-1, 2 * VALUES))
        means = found.relu().mean(1).view(-1, 12, _KEY_FILTERS).float()
        return (6 * (means * self.key_votes).sum(2)).log_softmax(1)

    def in_key(self, x: Tensor, keys: Tensor) -> Tensor:
        """Unit vectors of the windows, each transposed down by its key."""
        x = self.first(x.gather(2, _ROTATIONS[keys][:, None].expand(-1, LENGTH, -1))).relu()
        x = self.second(x + self.first_residual(x).relu()).relu()
        x = self.widening(x + self.second_residual(x).relu()).relu()
        pooled = (self.pooling @ x).flatten(1).float()
        pooled = self.norm(pooled / (pooled.mean(1, keepdim=True) + 1e-6))
        return functional.normalize(self.projection(pooled).float())


def normalise(windows: Tensor) -> Tensor:
    """Scale each band of each sample to about the same length. Silence stays zero."""
    bands = windows.view(-1, LENGTH, BANDS, 12)
    return (bands * (3 * torch.rsqrt((bands * bands).sum(3, keepdim=True) + 4))).flatten(2)

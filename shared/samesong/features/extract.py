"""From a spectrogram to tonal frames."""

import numpy as np

from samesong.errors import InputError
from samesong.features import chroma, tonal
from samesong.features.crema import crema

MIN_SECONDS = 5


def check_length(seconds: float, warning: str | None = None) -> None:
    if seconds < MIN_SECONDS:
        reason = f"the audio is too short: {seconds:.2f} s, where {MIN_SECONDS} s is the least"
        raise InputError(f"{reason} ({warning})" if warning else reason)


def tonal_frames(magnitudes: np.ndarray) -> np.ndarray:
    """Packed tonal frames from constant-Q magnitudes, which are retuned in place."""
    audible = tonal.audible_frames(magnitudes)
    chroma.retune(magnitudes)
    bands = np.concatenate([crema(magnitudes)[:, None], chroma.band_chroma(magnitudes)], axis=1)
    return tonal.tonal_frames(bands, audible)

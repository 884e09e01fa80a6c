"""The peers that audio speed and accuracy are measured against, called through their public interfaces."""

import essentia
import librosa
import numpy as np

essentia.log.infoActive = False
import essentia.standard as es  # noqa: E402


def essentia_hpcp(path: str) -> np.ndarray:
    """HPCP at the Da-TACOS settings, decoding included."""
    window, spectrum = es.Windowing(type="blackmanharris62"), es.Spectrum()
    peaks = es.SpectralPeaks(maxPeaks=100, minFrequency=100, maxFrequency=3500, orderBy="frequency")
    whiten = es.SpectralWhitening(maxFrequency=3500)
    hpcp = es.HPCP(harmonics=8, minFrequency=100, maxFrequency=3500)
    frames = []
    for frame in es.FrameGenerator(es.MonoLoader(filename=path)(), frameSize=4096, hopSize=512):
        magnitudes = spectrum(window(frame))
        hertz, heights = peaks(magnitudes)
        frames.append(hpcp(hertz, whiten(magnitudes, hertz, heights)))
    return np.array(frames)


def pooled(hpcp: np.ndarray) -> np.ndarray:
    return np.median(hpcp[: len(hpcp) // 40 * 40].reshape(-1, 40, 12), axis=1)


def essentia_qmax(a: np.ndarray, b: np.ndarray, rule: str = "serra09") -> float:
    """Dmax, by the rule "chen17"."""
    matrix, _ = es.CoverSongSimilarity(alignmentType=rule, distanceType="symmetric")(
        es.ChromaCrossSimilarity()(a, b)
    )
    return float(matrix.max())


def librosa_qmax(a: np.ndarray, b: np.ndarray) -> float:
    shift = np.argmax([a.sum(axis=0) @ np.roll(b.sum(axis=0), k) for k in range(12)])
    x, y = (np.hstack([c[k : len(c) - 8 + k] for k in range(9)]) for c in (a, np.roll(b, shift, axis=1)))
    squared = (x * x).sum(axis=1)[:, None] + (y * y).sum(axis=1) - 2 * x @ y.T
    rows, columns = (squared <= np.percentile(squared, 9.5, axis=axis, keepdims=True) for axis in (1, 0))
    scores = librosa.sequence.rqa(
        (rows & columns).astype(np.float32), gap_onset=0.5, gap_extend=0.5, backtrack=False
    )
    return float(scores.max())

"""Draws the studies: a panel for each, with covers over non-covers."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from samesong.analysis.studies import MEASURES, Study

_COVERS, _OTHERS = "#0072b2", "#a0a0a0"


def draw(studies: Iterable[Study]) -> Figure:
    """Plot each study's covers over its non-covers, as histograms.

    Args:
        studies: From `samesong.analyze`. Those that were not run are left out.

    Returns:
        A matplotlib figure with a panel for each study.

    Examples:
        >>> draw(samesong.analyze("tracks.csv").values()).savefig("analysis.png")  # doctest: +SKIP
    """
    done = [study for study in studies if not study.not_run]
    columns = 3 if len(done) > 4 else min(2, max(1, len(done)))
    rows = max(1, -(-len(done) // columns))
    figure = Figure((5 * columns, 3.4 * rows), dpi=120, layout="constrained")
    for at, study in enumerate(done, 1):
        _panel(figure.add_subplot(rows, columns, at), study)
    return figure


def _panel(axes: Axes, study: Study) -> None:
    edges, label = _edges(study), MEASURES[study.name]
    if max(study.covers.max(), study.non_covers.max()) > edges[-1]:
        label += " (the last bar holds all beyond)"
    for name, values, look in (
        ("non-covers", study.non_covers, {"color": _OTHERS, "fill": True, "alpha": 0.6}),
        ("covers", study.covers, {"color": _COVERS, "linewidth": 2}),
    ):
        counts, _ = np.histogram(values.clip(max=edges[-1]), edges)
        axes.stairs(counts / len(values), edges, label=f"{name} ({len(values):,} pairs)", **look)  # type: ignore[arg-type]
    axes.set_title(f"{study.name.capitalize()}: KS {study.ks:.3f}, p {study.p_text}", loc="left")
    axes.set(xlabel=label, ylabel="share of pairs", ylim=(0, 1.25 * axes.get_ylim()[1]))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper right")


def _edges(study: Study) -> np.ndarray:
    if study.name == "key":
        return np.arange(8) - 0.5
    if study.name == "tags":
        return np.linspace(0, 1, 11)
    low = float(study.name == "tempo")
    high = max(np.percentile(study.covers, 98), np.percentile(study.non_covers, 98), low + 0.01)
    return np.linspace(low, high, int(np.clip(2 * np.sqrt(len(study.covers)), 10, 50)) + 1)

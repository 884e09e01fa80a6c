"""Draws a cross-similarity matrix and the paths through it, whichever method made them."""

import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from samesong._util.inputs import FilePath
from samesong._util.outputs import PLOT, check_target, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_CELLS = 600  # along a side: about one to a pixel

_PATH = "#e8590c"
_LABEL_LENGTH = 60
_SPECK = 0.05  # of an axis: the times of a path this short cannot be read off it, so they are written out
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# For the scripts that matplotlib's own font lacks, on Linux, macOS and Windows.
_OTHER_FONTS = re.compile(
    "Noto Sans (CJK JP|Devanagari|Bengali|Tamil|Thai)"
    "|Arial Unicode MS|Microsoft YaHei|Malgun Gothic|Nirmala UI"
)


@dataclass(frozen=True, slots=True)
class Picture:
    """Recording A runs along the plot, and B up it. Every pair here is (A, B), and all text is plain.

    Attributes:
        matrix: `matrix[i, j]` is how alike the ith part of A and the jth of B are, where the parts evenly
            divide `seconds`. Without one, only the paths are drawn.
        seconds: The two durations.
        paths: Each is (points, 2) seconds.
        labels: Of the axes.
        title: Above the plot.
        caption: Below the title.
        path_name: In the legend.
        scale_name: Beside the colour bar.
        levels: The values drawn palest and darkest. By default, the matrix's least and greatest.
    """

    matrix: np.ndarray | None
    seconds: tuple[float, float]
    paths: Sequence[np.ndarray] = ()
    labels: tuple[str, str] = ("A", "B")
    title: str = ""
    caption: str = ""
    path_name: str = "aligned"
    scale_name: str = "similarity"
    levels: tuple[float, float] | None = None


def draw(picture: Picture, file: FilePath) -> None:
    """Plot any matrix and paths as `plot_comparison` does.

    Args:
        picture: What to draw.
        file: A .png, .svg or .pdf file. One that exists is replaced only by a complete one.

    Raises:
        InputError: The file has another suffix, or cannot be written.

    Examples:
        >>> draw(Picture(np.eye(50), seconds=(100, 90), paths=[np.array([[0, 0], [100, 90]])]), "plot.png")
        >>> Path("plot.png").read_bytes()[1:4]
        b'PNG'
    """
    save(lambda: as_figure(picture), file)


def save(make: Callable[[], "Figure"], file: FilePath) -> None:
    """Make a figure, with all its text plain, and write it."""
    from matplotlib import font_manager, style

    check_target(file, PLOT)
    fonts = sorted(filter(_OTHER_FONTS.fullmatch, font_manager.get_font_names()))
    settings = {"font.family": ["DejaVu Sans", *fonts], "text.parse_math": False, "svg.fonttype": "none"}
    with style.context(["default", settings]), warnings.catch_warnings(), replacing(file) as part:
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        make().savefig(part, format=Path(file).suffix[1:].lower(), dpi=120, bbox_inches="tight")


def as_figure(picture: Picture) -> "Figure":
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    wide, high = picture.seconds
    figure = Figure((7.2, 6.4), layout="compressed")
    axes = figure.add_subplot(xlim=(0, wide), ylim=(0, high))
    if picture.matrix is not None and picture.matrix.size:
        low, top = picture.levels or (None, None)
        image = axes.imshow(
            _shrunk(picture.matrix).T,
            colormaps["Blues"].resampled(16),
            vmin=low,
            vmax=top,
            origin="lower",
            extent=(0, wide, 0, high),
            aspect="auto",
            interpolation="none",
        )
        if picture.scale_name:
            figure.colorbar(image, shrink=0.5, aspect=25, pad=0.02).set_label(picture.scale_name)
    axes.set_box_aspect(float(np.clip(high / wide, 0.7, 1.2)))
    for number, path in enumerate(picture.paths):
        # Wide and faint, so that the cells under it show. The dots find a clip within hours.
        label = None if number else picture.path_name
        axes.plot(*path.T, color=_PATH, alpha=0.45, linewidth=6, solid_capstyle="round", label=label)
        axes.plot(*path[[0, -1]].T, "o", color=_PATH, markersize=5, clip_on=False, zorder=3)
    if len(picture.paths):
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderaxespad=0)
        ends = max(picture.paths, key=lambda path: np.ptp(path[:, 0]))[[0, -1]]
        if (np.ptp(ends, axis=0) / picture.seconds).min() < _SPECK:
            times = "A {:.0f}–{:.0f} s = B {:.0f}–{:.0f} s".format(*ends.T.ravel())
            axes.text(0.03, 0.94, times, transform=axes.transAxes, bbox={"fc": "white", "ec": _PATH})
    axes.set_xlabel(f"{one_line(picture.labels[0])} (seconds)")
    axes.set_ylabel(f"{one_line(picture.labels[1], 45)} (seconds)")
    axes.set_title(one_line(picture.caption), loc="left", fontsize=10)
    axes.annotate(
        one_line(picture.title), (0, 1), (0, 22), "axes fraction", "offset points", fontsize=14, weight="bold"
    )
    return figure


def _shrunk(matrix: np.ndarray) -> np.ndarray:
    """The greatest of each block, which keeps a thin diagonal in sight."""
    for axis, length in enumerate(matrix.shape):
        if length > MOST_CELLS:
            matrix = np.maximum.reduceat(matrix, np.arange(MOST_CELLS) * length // MOST_CELLS, axis)
    return matrix


def one_line(text: str, length: int = _LABEL_LENGTH) -> str:
    text = _UNPRINTABLE.sub(" ", text)
    return text if len(text) <= length else f"{text[: length // 2]}…{text[1 - length // 2 :]}"

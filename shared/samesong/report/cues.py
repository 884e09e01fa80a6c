"""Writes a timeline as a cue sheet, and draws it."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from samesong._util.arguments import letters
from samesong._util.inputs import FilePath
from samesong._util.outputs import CUE, check_target, replacing
from samesong._util.paths import local_path
from samesong.report.figure import one_line, save
from samesong.types import Cue, Timeline

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FRAMES = 75  # a second, as on a CD
_LONGEST_TEXT = 80  # characters, by the format
_MOST_ROWS = 150
_COLOURS = {"duplicate": "#1864ab", "cover": "#e8590c", "none": "#adb5bd"}
_NAMES = {"duplicate": "the recording", "cover": "another performance", "none": "not known"}


def write_cue_sheet(timeline: Timeline, file: FilePath) -> None:
    """Write a timeline for players and splitters, in UTF-8.

    Args:
        timeline: What `timeline` gave.
        file: A .cue file. One that exists is replaced only by a complete one.

    Raises:
        InputError: The file has another suffix, or cannot be written.

    Examples:
        >>> write_cue_sheet(catalog.timeline("Music/other.wav"), "other.cue")
        >>> Path("other.cue").read_text("utf-8").splitlines()[:3]
        ['FILE "Music/other.wav" WAVE', '  TRACK 01 AUDIO', '    TITLE "Copper Wire"']
    """
    check_target(file, CUE)
    audio = local_path(timeline.query)
    kind = {".mp3": "MP3", ".aif": "AIFF", ".aiff": "AIFF"}.get(audio.suffix.lower(), "WAVE")
    lines = [f"FILE {_quoted(os.path.relpath(audio, Path(file).absolute().parent), 4096)} {kind}"]
    for number, cue in enumerate(timeline.cues, 1):
        seconds, frames = divmod(round(cue.start * _FRAMES), _FRAMES)
        lines += [f"  TRACK {number:02} AUDIO", f"    TITLE {_quoted(cue.title or _name(cue))}"]
        # The track's artist and ISRC are not those of another performance.
        own = cue if cue.verdict == "duplicate" else Cue(0, 0, composer=cue.composer)
        credits = {"PERFORMER": own.artist, "SONGWRITER": own.composer}
        lines += [f"    {name} {_quoted(text)}" for name, text in credits.items() if text]
        if re.fullmatch(r"[A-Z0-9]{5}\d{7}", isrc := letters(own.isrc or "").upper()):
            lines.append(f"    ISRC {isrc}")
        lines += [f"    REM {cue.verdict.upper()} {_quoted(cue.id, 2000)}"] if cue.id else []
        lines.append(f"    INDEX 01 {seconds // 60:02}:{seconds % 60:02}:{frames:02}")
    with replacing(file) as part:
        part.write_text("\n".join(lines) + "\n", "utf-8", newline="\r\n")


def plot_timeline(timeline: Timeline, file: FilePath) -> None:
    """Draw a timeline, with a row for each track.

    Args:
        timeline: What `timeline` gave.
        file: A .png, .svg or .pdf file. One that exists is replaced only by a complete one.

    Raises:
        InputError: The file has another suffix, or cannot be written.

    Examples:
        >>> plot_timeline(catalog.timeline("Music/other.wav"), "timeline.svg")
        >>> "Copper Wire" in Path("timeline.svg").read_text("utf-8")
        True
    """
    save(lambda: _figure(timeline), file)


def _figure(timeline: Timeline) -> "Figure":
    from matplotlib.figure import Figure

    labels = {
        cue.id: one_line(_name(cue), 45) for cue in sorted(timeline.cues, key=lambda cue: cue.id is None)
    }
    rows = {id: row for row, id in enumerate(labels)}
    figure = Figure((10, 1.4 + 0.24 * min(len(rows), _MOST_ROWS)), layout="constrained")
    axes = figure.add_subplot(
        xlim=(0, timeline.cues[-1].end / 60), ylim=(len(rows) - 0.4, -0.6), xlabel="minutes"
    )
    for verdict, colour in _COLOURS.items():
        if cues := [cue for cue in timeline.cues if cue.verdict == verdict]:
            lengths, starts = [(cue.end - cue.start) / 60 for cue in cues], [cue.start / 60 for cue in cues]
            axes.barh(
                [rows[cue.id] for cue in cues], lengths, 0.7, starts, color=colour, label=_NAMES[verdict]
            )
    axes.set_yticks(list(rows.values()), list(labels.values()), fontsize=9 * min(1, _MOST_ROWS / len(rows)))
    axes.set_title(one_line(Path(timeline.query).name), loc="left", weight="bold")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderaxespad=0)
    axes.grid(axis="x", alpha=0.3)
    return figure


def _name(cue: Cue) -> str:
    return (
        " – ".join(filter(None, (cue.artist, cue.title))) if cue.title else Path(cue.id or "Not known").name
    )


def _quoted(text: str, length: int = _LONGEST_TEXT) -> str:
    """The format has no escapes."""
    return '"{}"'.format(one_line(text, length).replace('"', "'"))

"""The options of the commands that read Da-TACOS features or precomputed chroma, or take a method."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from samesong.cli.options import usage
from samesong.matching.methods import verifier_names

if TYPE_CHECKING:
    from samesong.da_tacos.settings import FeatureSettings

FrameRate = Annotated[
    float | None,
    typer.Option(metavar="HZ", help="Frames a second of precomputed chroma, where its file does not say."),
]
FirstPitch = Annotated[
    str | None,
    typer.Option(
        metavar="PITCH", help="Bin 0 of precomputed chroma, where its file does not say.  [default: C]"
    ),
]
Features = Annotated[
    str,
    typer.Option(
        metavar="NAMES",
        help="Da-TACOS features to store too, such as hpcp,mfcc,beats, or all.",
        show_default=False,
    ),
]
Method = Annotated[
    str | None, typer.Option(metavar="NAME", help=f"Judge the audio by one of {', '.join(verifier_names())}.")
]
Chroma = Annotated[
    str | None, typer.Option(metavar="crema|hpcp|cens", help="What that method reads.  [default: crema]")
]
Beats = Annotated[
    str | None,
    typer.Option(metavar="madmom|librosa", help="The beat tracker.  [default: madmom, if it is installed]"),
]
Tagger = Annotated[
    Path | None,
    typer.Option(metavar="FILE", exists=True, dir_okay=False, help="An ONNX model that tags audio."),
]
Cache = Annotated[
    Path | None,
    typer.Option(
        metavar="FOLDER", file_okay=False, help="Keeps computed features.  [default: in the user's cache]"
    ),
]


def feature_settings(
    frame_rate: float | None = None,
    first_pitch: str | None = None,
    beats: str | None = None,
    tagger: Path | None = None,
    cache: Path | None = None,
) -> "FeatureSettings":
    from samesong.da_tacos.settings import FeatureSettings, Tracker

    with usage():
        return FeatureSettings(frame_rate, first_pitch, cast(Tracker | None, beats), tagger, cache)

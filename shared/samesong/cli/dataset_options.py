"""The options that complete a labelled set from other files."""

from pathlib import Path
from typing import Annotated

import typer

Tracks = Annotated[
    list[Path] | None,
    typer.Option(
        "--tracks",
        metavar="FILE",
        readable=False,
        help="Titles and paths by id: a manifest, or unique_tracks.txt. Its other tracks are background.",
    ),
]
Musixmatch = Annotated[
    list[Path] | None,
    typer.Option("--musixmatch", metavar="FILE", readable=False, help="Lyrics by id, as bags of words."),
]

"""The whole job, on a few synthetic songs."""

import tempfile
from pathlib import Path

import samesong
from samesong.cli import options, output
from samesong.types import Track

# id, title, song, semitones, tempo, form
_TRACKS = (
    ("harbour", "Harbour Lights Again", 1, 0, 1.0, "ABABCD"),
    ("harbour-live", "Harbour Lights Again (Live)", 1, 2, 1.1, "ABCDAB"),
    ("paper", "Paper Moonrise", 2, 0, 1.0, "ABACDB"),
    ("papier", "Lune de papier", 2, -3, 0.88, "ABACDB"),
    ("copper", "Copper Wire", 3, 0, 1.0, "ABCDCD"),
    ("untagged", None, 3, 5, 1.2, "BABCDCD"),
    ("namesake", "Copper Wire", 4, 0, 1.0, "ABACDB"),
    ("lone", "Nobody Covers This", 5, 0, 1.0, "ABACDB"),
)
_QUERIES = ("harbour", "paper", "copper", "lone")

_NEXT = """
To run it on your own music:

  samesong add ~/Music
  samesong query --all"""


def demo(as_json: options.Json = False) -> None:
    """Synthesise a few songs and covers, and find the covers."""
    from samesong.research.synthesis import perform, write_wav

    output.note("Synthesising five songs and three covers, one of them retitled and one untitled.")
    output.note("Two different songs are called Copper Wire.")
    with tempfile.TemporaryDirectory(prefix="samesong-") as folder, samesong.Catalog(folder) as catalog:
        tracks = []
        for band, (id, title, song, semitones, tempo, form) in enumerate(_TRACKS):
            samples = perform(song, band=band, semitones=semitones, tempo=tempo, form=form)
            tracks.append(Track(id, str(write_wav(Path(folder, f"{id}.wav"), samples)), title))
        for result in catalog.add(tracks, jobs=1):
            output.note_result(result)
        for id in _QUERIES:
            output.print_result(catalog.query(id=id), as_json)
    if not as_json:
        print(_NEXT)

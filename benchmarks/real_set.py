"""The real set: covers50, the anthems and the game music in one catalog, which is cached."""

import sys

import samesong
from benchmarks.common import CACHE, labelled
from benchmarks.material import game_files
from samesong.types import Track

LABELLED = ("covers50", "anthems")


def real_catalog() -> samesong.Catalog:
    """Audio without metadata. Tracks of one game may share a theme: such pairs are neither true nor false."""
    tracks = [Track(track.id, track.path) for name in LABELLED for track in labelled(f"{name}/tracks.csv")[0]]
    tracks += [Track(id, str(path)) for id, path in game_files().items()]
    catalog = samesong.Catalog(CACHE / "real-set")
    known = set(catalog.ids())
    for result in catalog.add([track for track in tracks if track.id not in known]):
        if result.outcome == "failed":
            print(f"Left out: {result.message}", file=sys.stderr)
    return catalog

"""Packs entries into the data that the page's script reads. `assets/data.js` names the columns.

The page computes each link's cross-similarity from sketches of its two tracks, so a track costs the same
however many links it has.
"""

from base64 import b64encode
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from samesong._util.parallel import share
from samesong.catalog.database import pages
from samesong.features import tonal
from samesong.report.entries import Entry
from samesong.report.recordings import Recording
from samesong.report.similarity import aligned_paths
from samesong.types import Pair

Fetch = Callable[[Collection[str]], Mapping[str, Recording]]

SKETCH_FRAMES = 1_500_000  # in a page, at 8 characters each
LONGEST_SKETCH = 480
SHORTEST_SKETCH = 32  # with less room than this for each track, the plots have only their paths
MOST_TRACED = 20_000  # links, the weakest first. The paths of the rest are straight.

_KNOT_SECONDS = 3.0


def encode(entries: Sequence[Entry], fetch: Fetch) -> dict[str, Any]:
    ids = list(dict.fromkeys(id for entry in entries for id in entry.tracks))
    numbers = {id: number for number, id in enumerate(ids)}
    room = min(LONGEST_SKETCH, SKETCH_FRAMES // max(len(ids), 1))
    tracks, framed = [], set()
    for page in pages(ids):
        found = fetch(page)
        tracks += [_track(id, found.get(id), room) for id in page]
        framed |= {id for id, one in found.items() if one.frames is not None}
    bends = _all_bends([link for entry in entries for link in entry.links], framed, fetch)
    return {
        "tracks": tracks,
        "entries": [
            [
                entry.kind,
                entry.id,
                entry.reason,
                [numbers[id] for id in entry.tracks],
                [_link(link, numbers, bends.get((link.query, link.match.id))) for link in entry.links],
                [numbers[id] for id in entry.tracks if id in entry.kept],
                entry.state,
            ]
            for entry in entries
        ],
    }


def sketch(frames: np.ndarray, room: int) -> str:
    """At most `room` even parts of a recording, each as 12 pitch classes of 4 bits, in Base64."""
    count = min(room, len(frames))
    parts = np.add.reduceat(tonal.unpack(frames), np.arange(count) * len(frames) // count).sum(axis=1)
    levels = np.rint(parts * 7 / (np.abs(parts).max(axis=1, keepdims=True) + 1e-9) + 8).astype(np.uint8)
    return b64encode((levels[:, ::2] | levels[:, 1::2] << 4).tobytes()).decode()


def _track(id: str, recording: Recording | None, room: int) -> list[Any]:
    if recording is None:
        return [id]
    (track, seconds, frames, sound), file = recording, recording.file()
    url = file.as_uri().removeprefix("file://") if file else None
    return [
        track.id,
        track.title,
        track.artist,
        track.year,
        track.isrc,
        seconds and round(seconds, 2),
        True if track.path == track.id else track.path,
        True if url and url == track.path else url,
        sketch(frames, room) if frames is not None and room >= SHORTEST_SKETCH else None,
        sound,
        track.album,
        track.collection,
    ]


def _link(link: Pair, numbers: Mapping[str, int], bends: Sequence[list[int]] | None) -> list[Any]:
    match, evidence = link.match, link.match.evidence
    scores = (match.score, evidence.audio, evidence.title, evidence.lyrics, evidence.composer)
    return [
        numbers[link.query],
        numbers[match.id],
        match.verdict,
        link.decision,
        *(score and round(score, 3) for score in scores),
        match.semitones,
        match.tempo_ratio,
        [
            [one.query_start, one.query_end, one.match_start, one.match_end, *(bends[at] if bends else ())]
            for at, one in enumerate(match.segments)
        ],
    ]


def _all_bends(
    links: Sequence[Pair], framed: Collection[str], fetch: Fetch
) -> dict[tuple[str, str], list[list[int]]]:
    bent = [
        link
        for link in links
        if link.match.segments
        and link.match.verdict != "duplicate"
        and link.match.evidence.audio is not None
        and link.query in framed
        and link.match.id in framed
    ]
    weakest = sorted(range(len(bent)), key=lambda at: bent[at].match.score)[:MOST_TRACED]
    chosen = [bent[at] for at in sorted(weakest)]  # in the entries' order, so that neighbours share tracks
    bends = {}

    def work(part: slice) -> None:
        found = fetch({id for link in chosen[part] for id in (link.query, link.match.id)})
        for query, match in ((link.query, link.match) for link in chosen[part]):
            if query in found and match.id in found:
                paths = aligned_paths(match, found[query].frames, found[match.id].frames)
                bends[query, match.id] = [_bends(path) for path in paths]

    share(work, len(chosen), grain=100)
    return bends


def _bends(path: np.ndarray) -> list[int]:
    """Tenths of a second by which the match is ahead of a straight path, at even steps between the ends."""
    count = int((path[-1, 0] - path[0, 0]) / _KNOT_SECONDS) if len(path) > 2 else 0
    straight = np.linspace(path[0], path[-1], count + 2)[1:-1]
    return list(np.rint(10 * (np.interp(straight[:, 0], *path.T) - straight[:, 1])).astype(int).tolist())

"""The cue sheet of a long recording: the masters that it plays, and then the performances in what is left."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from samesong._util.parallel import in_threads, one_blas_thread
from samesong.catalog.changes import UNFINISHED_IMPORT
from samesong.catalog.selection import Selection
from samesong.features.descriptors import TONAL
from samesong.features.tonal import FRAME_RATE, Tonal
from samesong.ingest.extraction import null_level
from samesong.matching.fusion import COVER
from samesong.matching.options import QueryOptions
from samesong.matching.plays import MIN_PLAY, PlayFinder
from samesong.matching.search import Searcher
from samesong.matching.subject import Subject
from samesong.types import Cue, Match, Span, Timeline, Track

MIN_UNKNOWN = 5.0  # seconds; a shorter gap is shared out between its neighbours

_MIN_PERFORMANCE = 25.0  # seconds
_WINDOW = 240.0  # seconds that are searched for performances at once, at most. They overlap by half.
_BREADTH = 100  # of a window's shortlist
_SOLO = 45.0  # seconds of a performance that need not align


def find_timeline(searcher: Searcher, query: Subject, selection: Selection) -> Timeline:
    searcher.store.check(selection)
    seconds = query.facts.duration if query.facts else 0
    store, selection = searcher.narrowed(selection)
    with one_blas_thread:
        plays = _without_overlaps(_joined(list(PlayFinder(store, searcher.shards, selection, query).plays())))
    frames = Tonal.from_bytes(query.sets[TONAL]).frames
    searcher, warnings = replace(searcher, breadth=_BREADTH, vouching=False, listener=None), {}

    def performances(window: Span) -> list[Cue]:
        first, last = (int(time * FRAME_RATE) for time in window)
        part = Subject(
            Track(query.track.id),
            {TONAL: Tonal(frames[first:last], null_level(frames[first:last])).to_bytes()},
        )
        search = searcher.search(part, QueryOptions(("audio",), min_score=COVER, selection=selection), None)
        warnings.update(dict.fromkeys(search.warnings))
        return [
            cue for one in search.findings for cue in _performed(one.track, one.match(), first / FRAME_RATE)
        ]

    windows = [window for gap in _gaps(plays, seconds) for window in _windows(*gap)]
    performed = _surest(_joined([cue for found in in_threads(performances, windows) for cue in found]))
    if store.counters().importing:
        warnings[UNFINISHED_IMPORT] = None
    cues = _filled(_without_overlaps([*plays, *performed]), seconds)
    return Timeline(query.track.id, tuple(cues), warnings=tuple(warnings))


def _gaps(cues: Sequence[Cue], seconds: float) -> list[Span]:
    edges = [0.0, *(time for cue in cues for time in (cue.start, cue.end)), seconds]
    return list(zip(edges[::2], edges[1::2], strict=True))


def _windows(start: float, end: float) -> list[Span]:
    if end - start < _MIN_PERFORMANCE:
        return []
    length = min(end - start, _WINDOW)
    count = int(np.ceil((end - start - length) / (_WINDOW / 2))) + 1
    return [(first, first + length) for first in np.linspace(start, end - length, count).tolist()]


def _performed(track: Track, match: Match, offset: float) -> Iterator[Cue]:
    for one in match.segments:
        yield Cue(
            offset + one.query_start,
            offset + one.query_end,
            verdict="cover",
            score=match.score,
            match_start=one.match_start,
            match_end=one.match_end,
            semitones=match.semitones,
            tempo_ratio=match.tempo_ratio,
            **track.shown_in(Cue),
        )


def _joined(cues: Sequence[Cue]) -> list[Cue]:
    """One cue for a track's stretches that are close. A master that starts over is played twice."""
    joined: list[Cue] = []
    for cue in sorted(cues, key=lambda one: (one.id, one.start)):
        last = joined[-1] if joined else None
        is_master, gap = cue.verdict == "duplicate", cue.start - last.end if last else np.inf
        starts_over = is_master and gap > -MIN_UNKNOWN and (cue.match_start or 0) < MIN_UNKNOWN
        if not last or last.id != cue.id or gap > (MIN_PLAY if is_master else _SOLO) or starts_over:
            joined.append(cue)
        elif cue.end > last.end:
            best = max(last, cue, key=lambda one: (one.verdict == "duplicate", one.score))
            joined[-1] = replace(
                best, start=last.start, end=cue.end, match_start=last.match_start, match_end=cue.match_end
            )
    return joined


def _surest(cues: Sequence[Cue]) -> list[Cue]:
    """Of the versions that one performance matches, the likeliest."""
    kept: list[Cue] = []
    for cue in sorted(cues, key=lambda one: (-(one.score or 0), one.start - one.end, one.id)):
        shared = sum(max(0, min(cue.end, one.end) - max(cue.start, one.start)) for one in kept)
        if cue.end - cue.start >= max(2 * shared, _MIN_PERFORMANCE / 2):
            kept.append(cue)
    return kept


def _without_overlaps(cues: Sequence[Cue]) -> list[Cue]:
    """In order. Two that overlap meet in the middle, and one that lies within another is dropped."""
    kept: list[Cue] = []
    for cue in sorted(cues, key=lambda one: (one.start, -one.end)):
        if kept and cue.start < kept[-1].end:
            if cue.end < kept[-1].end + MIN_UNKNOWN:
                continue
            middle = (max(cue.start, kept[-1].start) + kept[-1].end) / 2
            kept[-1], cue = _spanning(kept[-1], kept[-1].start, middle), _spanning(cue, middle, cue.end)
        kept.append(cue)
    return kept


def _filled(cues: Sequence[Cue], seconds: float) -> Iterator[Cue]:
    """With a cue for each gap, or with its neighbours drawn over it."""
    gaps = _gaps(cues, seconds)
    meetings = [0.0, *((start + end) / 2 for start, end in gaps[1:-1]), seconds] if cues else []
    for at, meeting in enumerate(meetings):
        gaps[at] = gaps[at] if gaps[at][1] - gaps[at][0] >= MIN_UNKNOWN else (meeting, meeting)
    edges = [round(time, 2) for gap in gaps for time in gap]
    for at, (start, end) in enumerate(pairwise(edges)):
        if start < end:
            yield _spanning(cues[at // 2], start, end) if at % 2 else Cue(start, end)


def _spanning(cue: Cue, start: float, end: float) -> Cue:
    """The place in the track moves with the span."""
    ratio = cue.tempo_ratio or 1
    first, last = (
        (cue.match_start or 0) + (start - cue.start) / ratio,
        (cue.match_end or 0) + (end - cue.end) / ratio,
    )
    return replace(
        cue, start=start, end=end, match_start=round(max(first, 0), 2), match_end=round(max(last, 0), 2)
    )

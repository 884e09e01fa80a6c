"""What the very same audio in two tracks makes of them: copies, an excerpt, a remix, or nothing much."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from samesong.alignment.coarse import Placement
from samesong.alignment.fine import fine_pass
from samesong.alignment.identity import Identity, same_recording
from samesong.catalog.evidence import MIN_SHARED_FRACTION, PairEvidence, Relation
from samesong.features import tonal
from samesong.features.descriptors import QUALITY, TONAL
from samesong.features.quality import ONE_SIDE_SILENT, Quality
from samesong.features.tonal import Tonal
from samesong.matching.subject import Subject
from samesong.types import Segment, Span

_MIN_EDIT_FRACTION = 0.25  # of a recording, that an edit of it keeps; less is a clip
_EXCERPT_SECONDS = 25  # the least that is more than a jingle
_LONG_INTRO_SECONDS = 60  # the same, where both tracks start or end with it
_EDGE_SECONDS = 5
_OTHER_MUSIC_SECONDS, _OTHER_MUSIC_FRACTION = (
    12,
    0.2,
)  # a stretch of a track's own that exceeds both is tested
_SAME_SONG_SCORE, _SAME_SONG_LIKENESS = 35.0, 0.55  # the fine pass's, between two stretches of one recording
_MARGIN_SECONDS = 1.0  # that a frame's analysis reaches beyond it
_SILENT_FRAME = tonal.pack(np.zeros((1, tonal.BANDS, 12)))
_MIX_NOTE = re.compile(
    r"(?:[(\[]|\s[-–]\s)\s*(?:(?:album|radio|single|lp|version|edit)\W+)*"
    r"(clean|censored|instrumental|karaoke|backing track|off vocal|a ?cap+ella)\b"
)


def find_overlap(query: Subject, match: Subject) -> PairEvidence | None:
    """The evidence of the audio that is the very same in both, if there is any."""
    ours, theirs = query.peaks() or b"", match.peaks() or b""
    frames = [Tonal.from_bytes(one.sets[TONAL]).frames for one in (query, match)]
    is_identical = ours == theirs and np.array_equal(frames[0], frames[1])
    if not (is_identical or (ours and theirs)):
        return None
    sounds = [_quality(query), _quality(match)]
    found: Identity | None
    if is_identical:
        end = round(len(frames[0]) / tonal.FRAME_RATE, 2)
        found = Identity(1.0, 0, (Segment(0.0, end, 0.0, end),), 1.0, 1.0, 0.0, 0.0, False)
    else:
        channels = [sound.channels for sound in sounds if sound]
        one_channel = ONE_SIDE_SILENT in channels and max(channels) > 1
        found = same_recording(ours, theirs, one_channel=one_channel)
    if found is None:
        return None
    relation: Relation | None = "copy" if _breaks_off(found, sounds) else _relation(found, *frames)
    return PairEvidence(
        relation=relation,
        query_share=found.query_share,
        match_share=found.match_share,
        query_own=found.query_own,
        match_own=found.match_own,
        semitones=found.semitones,
        tempo_ratio=found.tempo_ratio,
        segments=tuple(replace(one, same_recording=relation != "remix") for one in found.segments),
    )


def by_titles(overlap: PairEvidence, ours: str | None, theirs: str | None) -> PairEvidence:
    """A word can be muted with hardly a trace. So copies are remixes if just one title notes such a mix."""
    titles = [(title or "").casefold() for title in (ours, theirs)]
    notes = [set(_MIX_NOTE.findall(title)) for title in titles]
    differ = any(note not in title for own, title in zip(notes, titles[::-1], strict=True) for note in own)
    if overlap.relation != "copy" or not (differ and all(titles)):
        return overlap
    segments = tuple(replace(one, same_recording=False) for one in overlap.segments)
    return replace(overlap, relation="remix", segments=segments)


def without_overlap(query: Subject, match: Subject, segments: Sequence[Segment]) -> tuple[Subject, Subject]:
    """The two with the audio that they share silenced."""

    def silenced(subject: Subject, spans: Sequence[Span]) -> Subject:
        frames, null = Tonal.from_bytes(subject.sets[TONAL])
        frames = frames.copy()
        for start, end in spans:
            frames[_frame(start - _MARGIN_SECONDS) : _frame(end + _MARGIN_SECONDS) + 1] = _SILENT_FRAME
        return replace(subject, sets={**subject.sets, TONAL: Tonal(frames, null).to_bytes()})

    ours, theirs = _spans(segments)
    return silenced(query, ours), silenced(match, theirs)


def _quality(subject: Subject) -> Quality | None:
    data = subject.sets.get(QUALITY) or (subject.fetch and subject.fetch(QUALITY))
    return Quality.from_bytes(data) if data else None


def _breaks_off(found: Identity, sounds: Sequence[Quality | None]) -> bool:
    """Whether one is a damaged file that has the start of the other, and nothing else."""
    first, shares = found.segments[0], (found.query_share, found.match_share)
    cut = any(
        one and one.lost and share >= MIN_SHARED_FRACTION for one, share in zip(sounds, shares, strict=True)
    )
    return cut and not found.remixed and max(first.query_start, first.match_start) < _EDGE_SECONDS


def _relation(found: Identity, query: np.ndarray, match: np.ndarray) -> Relation | None:
    sides = list(zip((query, match), _spans(found.segments), strict=True))
    least, most = sorted((found.query_share, found.match_share))
    remixed = found.remixed and all(_reach(*side) >= MIN_SHARED_FRACTION for side in sides)
    if remixed or most >= MIN_SHARED_FRACTION:
        if least < _MIN_EDIT_FRACTION and not remixed:
            return "excerpt"
        other_music = [_has_other_music(*side) for side in sides]
        if not any(other_music):
            return "remix" if remixed else "copy"
        if not all(other_music) and most >= MIN_SHARED_FRACTION:
            return "excerpt"
    for spans in zip(sides[0][1], sides[1][1], strict=True):
        rests = np.array(
            [_outside(frames, [span]) for frames, span in zip((query, match), spans, strict=True)]
        )
        frames_both = (rests < _EDGE_SECONDS * tonal.FRAME_RATE).all(axis=0).any()
        if np.ptp(spans[0]) >= (_LONG_INTRO_SECONDS if frames_both else _EXCERPT_SECONDS):
            return "excerpt"
    return None


def _has_other_music(frames: np.ndarray, spans: Sequence[Span]) -> bool:
    """Whether a long stretch before or after the shared audio repeats none of it, as a song's own would.

    Beyond a silence, as between the songs of an album, a shorter one counts.
    """
    first, last = _frame(min(spans)[0]), _frame(max(end for _, end in spans))
    least, fraction = _OTHER_MUSIC_SECONDS * tonal.FRAME_RATE, _OTHER_MUSIC_FRACTION * _audible(frames)
    for rest, outwards in ((frames[:first], -1), (frames[last:], 1)):
        beyond = np.logical_or.accumulate((rest[::outwards] == _SILENT_FRAME).all(axis=1))
        if _audible(rest) > max(least, fraction) or _audible(rest[::outwards][beyond]) > least:
            fine = fine_pass(rest, frames[first:last], Placement(0, 0, 0))
            if fine.score < _SAME_SONG_SCORE or fine.likeness < _SAME_SONG_LIKENESS:
                return True
    return False


def _reach(frames: np.ndarray, spans: Sequence[Span]) -> float:
    """The fraction of a track from the start of the shared audio to its end."""
    return 1 - sum(_outside(frames, spans)) / max(_audible(frames), 1)


def _outside(frames: np.ndarray, spans: Sequence[Span]) -> tuple[int, int]:
    """How many audible frames come before the spans, and after them."""
    return _audible(frames[: _frame(min(spans)[0])]), _audible(frames[_frame(max(end for _, end in spans)) :])


def _audible(frames: np.ndarray) -> int:
    return int((frames != _SILENT_FRAME).any(axis=1).sum())


def _frame(seconds: float) -> int:
    return max(0, int(seconds * tonal.FRAME_RATE))


def _spans(segments: Sequence[Segment]) -> tuple[list[Span], list[Span]]:
    return [(s.query_start, s.query_end) for s in segments], [(s.match_start, s.match_end) for s in segments]

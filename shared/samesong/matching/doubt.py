"""Listens to the words only where they could change a verdict, since that costs 30 times the rest.

Of a doubtful pair, a stretch that aligns is transcribed on both sides. If the doubt remains, all the rest is.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from samesong._util.inputs import content_hash, file_stamp, is_precomputed
from samesong._util.paths import local_path
from samesong.catalog.store import Store
from samesong.catalog.transcripts import keep_transcript
from samesong.errors import InputError
from samesong.features.descriptors import TONAL, TRANSCRIPT, Features
from samesong.features.transcript import is_partial
from samesong.ingest.job import Job, Recipe
from samesong.matching.queries import run_here
from samesong.matching.subject import Subject
from samesong.matching.verify import Finding
from samesong.types import Segment, Span

LEAST_SCORE = 0.02  # below it, so few pairs are covers that listening does not pay
_CERTAIN = 0.92  # from here a `cover` stays one, whatever the words
_PAIRS = 3  # of one query: the likeliest
_STRETCH = 60.0  # seconds


def doubtful(findings: Iterable[Finding]) -> list[Finding]:
    """Best first, and one for each recording."""
    found: dict[object, Finding] = {}
    for one in sorted(findings, key=lambda one: one.order):
        if LEAST_SCORE <= one.score < _CERTAIN:
            found.setdefault(one.recording, one)
    return list(found.values())[:_PAIRS]


def _stretches(segments: Sequence[Segment]) -> tuple[tuple[Span, ...], tuple[Span, ...]]:
    """What to transcribe first, of the query and of the match: around the middle of the longest segment."""
    if not (own := [one for one in segments if not one.same_recording]):
        return (), ()
    one = max(own, key=lambda one: one.query_end - one.query_start)
    ours, theirs = (
        max((start + end - _STRETCH) / 2, 0)
        for start, end in ((one.query_start, one.query_end), (one.match_start, one.match_end))
    )
    return ((ours, ours + _STRETCH),), ((theirs, theirs + _STRETCH),)


def _can_hear_more(subject: Subject) -> bool:
    held = subject.sets.get(TRANSCRIPT)
    return (
        TONAL in subject.sets
        and not is_precomputed(subject.track.path or "")
        and (not held or is_partial(held))
    )


@dataclass(frozen=True, slots=True)
class Listener:
    """Transcribes with `model`, and keeps the result.

    `fetch` gives the audio at a track's path as a file.
    """

    store: Store
    model: str
    fetch: Callable[[str], AbstractContextManager[Path]] = lambda path: nullcontext(local_path(path))
    run: Callable[[Job], Features] = run_here

    def listen(
        self, query: Subject, pairs: Iterable[tuple[Subject, Sequence[Segment]]], warn: Callable[[str], None]
    ) -> tuple[Subject, bool]:
        """Hear more of each match, by its aligned segments, and of the query. Says if there was any more."""

        def hear(subject: Subject, spans: tuple[Span, ...]) -> Subject:
            try:
                return self._hear(subject, spans) if _can_hear_more(subject) else subject
            except InputError as error:
                warn(f"{subject.track.id!r} was not transcribed: {error}")
                return subject

        heard, wanted = False, []
        for match, segments in pairs:
            ours, theirs = _stretches(segments)
            more = hear(match, theirs)
            heard |= more is not match
            wanted += [ours] if any(more.words()) else []  # else there is nothing to compare with
        more = hear(query, sum(wanted, ()) if all(wanted) else ()) if wanted else query
        return more, heard or more is not query

    def _hear(self, subject: Subject, spans: tuple[Span, ...]) -> Subject:
        """With the words of `spans` if it had none, and else all. Raises `InputError` without its audio."""
        with nullcontext(subject.file) if subject.file else self.fetch(subject.track.path or "") as file:
            stamp, content = file_stamp(file), content_hash(file)
            if not subject.file and self.store.descriptor(content, TONAL) != subject.sets[TONAL]:
                raise InputError("the file has changed since it was added")
            job = Job(
                file, stamp, Features(0, {}), Recipe(self.model), () if TRANSCRIPT in subject.sets else spans
            )
            transcript = self.run(job).sets[TRANSCRIPT]
        keep_transcript(self.store, content, transcript)
        return replace(subject, sets={**subject.sets, TRANSCRIPT: transcript.data})

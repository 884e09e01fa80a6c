"""Makes the subject of a query or comparison out of a file, some text or a stored track."""

import logging
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from samesong.audio.content import FilePath, content_hash
from samesong.catalog.store import Store
from samesong.errors import InputError
from samesong.features.descriptors import TONAL, Features
from samesong.ingest.validation import validate
from samesong.ranking.verify import Subject
from samesong.types import Signal, Track

_log = logging.getLogger(__name__)


def stored_subject(store: Store, id: str, use: Collection[Signal]) -> Subject:
    record = store.record(id, (TONAL,))
    if record.content and not record.sets and "audio" in use:
        raise InputError(f"the descriptors of {id!r} are of another version: run `samesong reindex`")
    return Subject(record.track, record.sets)


def file_subject(path: FilePath, use: Collection[Signal], store: Store | None = None) -> Subject:
    """With its tags and lyrics. A store that knows the content spares the extraction."""
    from samesong.ingest.sources import file_track  # a query by id has no need of FFmpeg

    try:
        track, fault = file_track(Path(path))
        if fault:
            _log.warning("%s: %s", *fault)
        if "audio" not in use:
            return Subject(track, {})
        features = (store and store.features(content_hash(path))) or _extract(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if features.warning:
        _log.warning("%s: %s", path, features.warning)
    return subject_of(track, features)


def subject_of(track: Track, features: Features | None) -> Subject:
    return Subject(track, {name: one.data for name, one in features.sets.items()} if features else {})


def with_text(subject: Subject | None, title: str | None, artist: str | None, lyrics: str | None) -> Subject:
    """The subject with the text that was given in place of its own, or that text alone."""
    subject = subject or Subject(Track((title or "").strip()[:100] or "lyrics"), {})
    old = subject.track
    new = replace(old, title=title or old.title, artist=artist or old.artist, lyrics=lyrics or old.lyrics)
    return (
        subject
        if new == old and (old.path or old.title or old.lyrics)
        else Subject(validate(new), subject.sets)
    )


def _extract(path: FilePath) -> Features:
    from samesong.features.extract import extract

    return extract(path)

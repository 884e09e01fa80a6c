"""Makes the subject of a query or comparison out of a file, some text or a stored track."""

import logging
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from samesong._util.inputs import FilePath, content_hash, file_stamp, is_precomputed
from samesong.errors import InputError
from samesong.features.descriptors import TONAL, TRANSCRIPT, Features
from samesong.ingest.job import Job, Recipe
from samesong.ingest.validation import validate
from samesong.matching.methods import OWN, Method
from samesong.matching.subject import Subject
from samesong.types import Signal, Track

if TYPE_CHECKING:  # comparing two files has no need of a database
    from samesong.catalog.store import Record, Store

_log = logging.getLogger(__name__)


def sets_for(use: Collection[Signal], method: Method = OWN) -> tuple[str, ...]:
    """The descriptor sets that every comparison on these signals reads."""
    return (TONAL,) * ("audio" in use) + (TRANSCRIPT,) * ("lyrics" in use) + method.sets


def record_subject(store: "Store", record: "Record") -> Subject:
    return Subject(record.track, record.sets, partial(store.descriptor, record.content))


def stored_subject(store: "Store", id: str, use: Collection[Signal], method: Method = OWN) -> Subject:
    record = store.record(id, sets_for(use, method))
    if record.content and "audio" in use and TONAL not in record.sets:
        raise InputError(f"the descriptors of {id!r} are of another version: run `samesong reindex`")
    return record_subject(store, record)


def file_subject(
    file: FilePath,
    use: Collection[Signal],
    store: "Store | None" = None,
    recipe: Recipe | None = None,
    encoding: str = "utf-8",
) -> Subject:
    """With its tags, lyrics and what the recipe asks for. A store that knows the content spares the work."""
    from samesong.ingest.files import file_track  # a query by id has no need of FFmpeg

    path, recipe = Path(file), recipe or Recipe()
    recipe = recipe if "lyrics" in use else replace(recipe, model=None)
    if not is_precomputed(path):
        recipe.require()
    try:
        track, fault = file_track(path, encoding)
        if fault and "lyrics" in use:
            _log.warning("%s: %s", *fault)
        known = store.features(content_hash(path)) if store else None
        job = Job(path, file_stamp(path), known, recipe)
        features = job.run() if "audio" in use or recipe.model else known
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    if features and features.warning:
        _log.warning("%s: %s", file, features.warning)
    return subject_of(track, features)


def subject_of(track: Track, features: Features | None) -> Subject:
    return Subject(track, {name: one.data for name, one in features.sets.items()} if features else {})


def with_text(subject: Subject | None, title: str | None, artist: str | None, lyrics: str | None) -> Subject:
    """The subject with the text that was given in place of its own, or that text alone."""
    subject = subject or Subject(Track((title or "").strip()[:100] or "lyrics"), {})
    old = subject.track
    new = replace(old, title=title or old.title, artist=artist or old.artist, lyrics=lyrics or old.lyrics)
    unchanged = new == old and (old.path or old.title or old.lyrics)
    return subject if unchanged else replace(subject, track=validate(new))

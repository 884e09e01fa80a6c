"""Makes the subject of a query or comparison out of a file, some text or a stored track.

A file has two halves, which a client and a server do apart: `read_track`, and then `file_features`.
"""

import logging
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from samesong._util.inputs import FilePath, content_hash, file_stamp, is_precomputed
from samesong.errors import InputError
from samesong.features.descriptors import TONAL, TRANSCRIPT, VERSIONS, Features
from samesong.ingest.job import Job, Recipe
from samesong.ingest.validation import validate
from samesong.matching.methods import OWN, Method
from samesong.matching.options import QueryOptions
from samesong.matching.subject import Subject
from samesong.types import AudioFacts, Signal, Text, Track

if TYPE_CHECKING:  # comparing two files has no need of a database
    from samesong.catalog.store import Record, Store

_log = logging.getLogger(__name__)


class _Fetched(dict[str, bytes | None]):
    """Each set is fetched once, when it is first asked for."""

    def __init__(self, fetch: Callable[[str], bytes | None]) -> None:
        self._fetch = fetch

    def __missing__(self, name: str) -> bytes | None:
        return self.setdefault(name, self._fetch(name))


def sets_for(use: Collection[Signal], method: Method = OWN) -> tuple[str, ...]:
    """The descriptor sets that every comparison on these signals reads."""
    return (TONAL,) * ("audio" in use) + (TRANSCRIPT,) * ("lyrics" in use) + method.sets


def record_subject(store: "Store", record: "Record") -> Subject:
    return Subject(record.track, record.sets, _Fetched(partial(store.descriptor, record.content)).__getitem__)


def stored_subject(store: "Store", id: str, use: Collection[Signal], method: Method = OWN) -> Subject:
    record = store.record(id, sets_for(use, method))
    if record.content and "audio" in use and TONAL not in record.sets:
        raise InputError(f"the descriptors of {id!r} are of another version: run `samesong reindex`")
    return record_subject(store, record)


def stored_subjects(store: "Store", ids: Collection[str], sets: Collection[str]) -> Iterator[Subject]:
    """Those of the ids that the catalog has."""
    from samesong.catalog.database import pages
    from samesong.catalog.store import storable

    if unknown := set(sets) - VERSIONS.keys():
        raise InputError(f"{min(unknown)[:40]!r} is not a descriptor set")
    for page in pages(list(filter(storable, ids))):
        records = store.by_id(page, tuple(sorted(set(sets))))
        facts = store.facts({one.content for one in records if one.content})
        yield from (
            replace(record_subject(store, one), facts=facts.get(one.content or "")) for one in records
        )


def query_subject(store: "Store", id: str | None, text: Text, options: QueryOptions) -> Subject:
    """A stored track, with any text in place of its own, or that text alone."""
    if id is None:
        return Subject(with_text(Track((text.title or "").strip()[:100] or "lyrics"), text), {})
    subject = stored_subject(store, id, options.use, options.method)
    return replace(subject, track=with_text(subject.track, text))


def with_text(track: Track, text: Text) -> Track:
    new = replace(track, **{name: value for name, value in text._asdict().items() if value})
    return track if new == track and (track.path or track.title or track.lyrics) else validate(new)


def file_subject(
    file: FilePath,
    use: Collection[Signal],
    store: "Store | None" = None,
    recipe: Recipe | None = None,
    encoding: str = "utf-8",
) -> Subject:
    """Both halves, in this process."""
    with about(file):
        track = read_track(file, use, encoding)
        features = file_features(Path(file), use, store, recipe or Recipe())
    if features and features.warning:
        _log.warning("%s: %s", file, features.warning)
    return subject_of(track, features, Path(file))


def read_track(file: FilePath, use: Collection[Signal], encoding: str) -> Track:
    """By its tags, and the lyrics beside it."""
    from samesong.ingest.files import file_track  # a query by id has no need of FFmpeg

    track, fault = file_track(Path(file), encoding)
    if fault and "lyrics" in use:
        _log.warning("%s: %s", *fault)
    return track


def is_heard(use: Collection[Signal]) -> bool:
    """Whether a file's sound can count: as audio, or by its transcript."""
    return bool(sets_for(use))


def run_here(job: Job) -> Features:
    if not is_precomputed(job.path):
        job.recipe.require()
    return job.run()


def file_features(
    file: Path,
    use: Collection[Signal],
    store: "Store | None",
    recipe: Recipe,
    run: Callable[[Job], Features] = run_here,
) -> Features | None:
    """What the signals need of the recipe, and no more. A store that knows the content spares the work."""
    recipe = recipe if "lyrics" in use else replace(recipe, model=None)
    stamp = file_stamp(file)
    known = store.features(content_hash(file)) if store and is_heard(use) else None
    return run(Job(file, stamp, known, recipe, indexed=False)) if "audio" in use or recipe.model else known


def subject_of(track: Track, features: Features | None, file: Path | None = None) -> Subject:
    sets = {name: one.data for name, one in features.sets.items()} if features else {}
    facts = AudioFacts(features.duration, features.codec, features.bit_rate) if features else None
    return Subject(track, sets, file=file, facts=facts)


@contextmanager
def about(file: FilePath) -> Iterator[None]:
    """Name the file in the errors that it causes."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}: {error}") from error

"""Cached catalogs of synthetic background tracks, with covers50 and altered copies of it to plant in them."""

import shutil
from contextlib import closing
from pathlib import Path

from joblib import Parallel, delayed

import samesong
from benchmarks import alterations, background
from benchmarks.common import CACHE, COVERS, labelled
from samesong.catalog.changes import Audio, Put
from samesong.catalog.store import Store
from samesong.types import Track

_PAGE = 1000


def background_folder(size: int) -> Path:
    """Built on from the catalog of a tenth of the size. It resumes if it is stopped."""
    folder = CACHE / f"background-{size}"
    if not folder.exists() and size > _PAGE:
        shutil.copytree(background_folder(size // 10), folder.with_suffix(".part"), dirs_exist_ok=True)
        folder.with_suffix(".part").rename(folder)
    with closing(Store(folder, create=True)) as store:
        lasts = {background.track(first + _PAGE - 1).id: first for first in range(0, size, _PAGE)}
        missing = sorted(
            lasts[id] for id in lasts.keys() - {record.track.id for record in store.by_id(lasts)}
        )
        pages = (delayed(background.puts)(range(first, first + _PAGE)) for first in missing)
        for puts in Parallel(-1, return_as="generator")(pages):
            store.write(puts)
    return folder


def copies() -> dict[Track, tuple[str, str, float]]:
    """Three altered copies of each recording, without metadata: its id, the kind of change and the speed."""
    made = {}
    for number, track in enumerate(labelled(COVERS)[0]):
        for kind in (alterations.KINDS[(3 * number + j) % len(alterations.KINDS)] for j in range(3)):
            path, speed = alterations.alter(Path(track.path), kind, CACHE / "altered")
            made[Track(path.stem, str(path))] = track.id, kind, speed
    return made


def plant(catalog: samesong.Catalog, tracks: list[Track]) -> None:
    """Leave just these among the background. They are extracted once, for all the catalogs."""
    with samesong.Catalog(CACHE / "planted") as source:
        assert not [result for result in source.add(tracks) if result.outcome == "failed"]
        catalog.remove(set(source.ids()) - {track.id for track in tracks})
        records = source.store.by_id([track.id for track in tracks])
        catalog.store.write(
            [Put(r.track, audio=Audio(r.content, source.store.features(r.content))) for r in records]
        )

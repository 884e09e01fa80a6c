"""Extracts descriptors in child processes, so that a file that crashes the decoder takes nothing with it.

Unlike the library's workers, these stay warm while idle: the next track must not wait for their imports.
"""

import tempfile
import threading
from dataclasses import replace
from pathlib import Path
from queue import LifoQueue

from samesong._util.inputs import content_hash, file_stamp, require_audio
from samesong._util.workers import Child
from samesong.catalog.changes import Audio
from samesong.catalog.store import Store
from samesong.errors import InputError, SamesongError
from samesong.features.descriptors import Features
from samesong.ingest.job import Job, Recipe
from samesong_services.runtime.metrics import EXTRACTIONS
from samesong_services.runtime.retries import Stopping

_ATTEMPTS = 3  # a child may also be killed through no fault of the file


class Extractor:
    """Gives each file to the idle child that worked last, which is the likeliest to be warm."""

    def __init__(self, jobs: int, recipe: Recipe, stopping: threading.Event) -> None:
        self._recipe, self._stopping = recipe, stopping
        self._children = [Child() for _ in range(jobs)]
        self._idle: LifoQueue[Child] = LifoQueue()
        for child in reversed(self._children):
            self._idle.put(child)

    def warm_up(self, children: int) -> Features:
        """Start so many children now. Gives the features of the synthetic clip that they practise on."""
        started = [child.pool.submit(_practise, self._recipe) for child in self._children[:children]]
        features: list[Features] = [future.result() for future in started]
        return features[0]

    def audio(self, file: Path, store: Store, features: tuple[str, ...] = ()) -> Audio:
        """A file's audio, with these features too. Content that the catalog knows is not extracted again."""
        require_audio(file)
        recipe = replace(self._recipe, features=(*self._recipe.features, *features))
        try:
            Recipe(None, features, recipe.settings).require()
        except SamesongError as error:
            raise InputError(f"this server cannot compute what the method reads: {error}") from error
        stamp, content = file_stamp(file), content_hash(file)
        job = Job(file, stamp, store.features(content), recipe)
        return Audio(content, job.ready or self._extract(job))

    def close(self) -> None:
        for child in self._children:
            child.close()

    def _extract(self, job: Job) -> Features:
        child = self._idle.get()
        try:
            features = child.run(job, _ATTEMPTS)
        except (RuntimeError, InputError):
            if self._stopping.is_set():  # which may be what killed the child
                raise Stopping from None
            raise
        finally:
            self._idle.put(child)
        EXTRACTIONS.inc()
        return features


def _practise(recipe: Recipe) -> Features:
    from samesong.research.synthesis import perform, write_wav

    with tempfile.TemporaryDirectory() as folder:
        file = write_wav(Path(folder, "clip.wav"), perform(0, form="AB"))
        return Job(file, file_stamp(file), None, recipe).run()

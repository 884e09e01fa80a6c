"""Extracts descriptors in child processes, so that a file that crashes the decoder takes nothing with it.

Unlike the library's workers, these stay warm while idle: the next track must not wait for their imports.
"""

import tempfile
import threading
from dataclasses import replace
from pathlib import Path
from queue import LifoQueue
from typing import cast

from samesong._util.inputs import content_hash, file_stamp, require_audio
from samesong._util.workers import WorkerPool
from samesong.catalog.changes import Audio
from samesong.catalog.store import Store
from samesong.da_tacos.settings import Tracker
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
        self._children = [WorkerPool(1) for _ in range(jobs)]
        self._idle: LifoQueue[WorkerPool] = LifoQueue()
        for child in reversed(self._children):
            self._idle.put(child)

    def warm_up(self, children: int) -> Features:
        """Start so many children now. Gives the features of the synthetic clip that they practise on."""
        started = [child.submit(_practise, self._recipe) for child in self._children[:children]]
        features: list[Features] = [future.result() for future in started]
        return features[0]

    def audio(self, file: Path, store: Store) -> Audio:
        """A file's audio. Content that the catalog knows is not extracted again."""
        require_audio(file)
        stamp, content = file_stamp(file), content_hash(file)
        return Audio(content, self.run(Job(file, stamp, store.features(content), self._recipe)))

    def is_complete(self, known: Features | None, file: Path) -> bool:
        return Job(file, "", known, self._recipe).ready is not None

    def query_recipe(self, features: tuple[str, ...], beats: str) -> Recipe:
        """This server's recipe, with what a query's method reads, and the query's beat tracker if any."""
        settings = self._recipe.settings
        settings = replace(settings, beats=cast(Tracker, beats) or settings.beats)
        try:
            Recipe(None, features, settings).require()
        except SamesongError as error:
            raise InputError(f"this server cannot compute what the method reads: {error}") from error
        return Recipe(self._recipe.model, features, settings)

    def close(self) -> None:
        for child in self._children:
            child.close()

    def run(self, job: Job) -> Features:
        if ready := job.ready:
            return ready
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

"""Extracts descriptors in child processes, so that a file that crashes the decoder takes nothing with it.

Unlike the library's workers, these stay warm while idle: the next track must not wait for their imports.
"""

import os
import signal
import tempfile
import threading
import time
from dataclasses import replace
from pathlib import Path
from queue import LifoQueue

from loky import BrokenProcessPool, ProcessPoolExecutor

from samesong.audio.content import content_hash, file_stamp, require_audio
from samesong.catalog.changes import Audio
from samesong.catalog.store import Store
from samesong.errors import InputError, SamesongError
from samesong.features.descriptors import Features
from samesong.ingest.job import Job, Recipe
from samesong.ingest.workers import ONE_THREAD
from samesong_services.runtime.metrics import EXTRACTIONS
from samesong_services.runtime.retries import Stopping

_ATTEMPTS = 3  # a child may also be killed through no fault of the file


class Extractor:
    """Each child works on one file at a time, so a crash is put down to the right file."""

    def __init__(self, jobs: int, recipe: Recipe, stopping: threading.Event) -> None:
        self._recipe, self._stopping = recipe, stopping
        self._children = [_child() for _ in range(jobs)]
        self._idle: LifoQueue[int] = LifoQueue()
        for number in reversed(range(jobs)):
            self._idle.put(number)

    def warm_up(self, children: int) -> Features:
        """Start so many children now. Gives the features of the synthetic clip that they practise on."""
        started = [child.submit(_practise, self._recipe) for child in self._children[:children]]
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
            child.shutdown(kill_workers=True)

    def _extract(self, job: Job) -> Features:
        number = self._idle.get()
        try:
            for _ in range(_ATTEMPTS):
                try:
                    features: Features = self._children[number].submit(job.run).result()
                except RuntimeError as error:
                    if self._stopping.is_set():
                        raise Stopping from None
                    if not isinstance(error, BrokenProcessPool):
                        raise
                    self._children[number] = _child()
                else:
                    EXTRACTIONS.inc()
                    return features
            raise InputError("the decoder crashed on this file, or ran out of memory")
        finally:
            self._idle.put(number)


def _child() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, initializer=_follow, initargs=(os.getpid(),), env=ONE_THREAD)


def _follow(parent: int) -> None:
    """Leave signals to the parent, and die with it."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _practise(recipe: Recipe) -> Features:
    from samesong.synthesis import perform, write_wav

    with tempfile.TemporaryDirectory() as folder:
        file = write_wav(Path(folder, "clip.wav"), perform(0, form="AB"))
        return Job(file, file_stamp(file), None, recipe).run()

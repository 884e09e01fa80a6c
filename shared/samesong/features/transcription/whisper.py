"""Transcribes the words that are sung in a recording. Importing this module does not need the extra."""

import os
from collections.abc import Sequence
from functools import partial

from samesong._util.inputs import FilePath
from samesong.errors import SamesongError
from samesong.types import Span

DEFAULT_MODEL = "openai/whisper-base"


class Transcriber:
    """A Whisper model, by its Hugging Face name or its folder, on a GPU if there is one.

    The first use of a model downloads and converts it. `threads` is for the CPU.

    >>> Transcriber().transcribe("ferry.mp3")  # doctest: +SKIP
    'The ferry left at seven with my lantern on the stern'
    """

    def __init__(self, model: str = DEFAULT_MODEL, threads: int = 1) -> None:
        if threads < 1:
            raise ValueError("threads must be at least 1")
        try:
            from samesong.features.transcription.checkpoints import prepare
            from samesong.features.transcription.engine import Engine
        except ImportError as error:
            raise SamesongError(
                f"transcription needs samesong[transcribe] ({error}): run `pip install '.[transcribe]'`"
            ) from error
        self.model = model
        self._load = partial(Engine, prepare(model), threads)
        # By process. A fork leaves an engine's threads behind, and using or freeing it would wait for them.
        self._engines = {os.getpid(): self._load()}

    def transcribe(self, path: FilePath, spans: Sequence[Span] = ()) -> str:
        """The sung words, a line for each window of audio, in their own language. Empty for an instrumental.

        `spans`, in seconds, limits it to those stretches. Raises `InputError` for a file it cannot decode.
        """
        from samesong.features.transcription.passages import sung_words
        from samesong.features.transcription.windows import read_windows

        engine = self._engines.get(os.getpid()) or self._engines.setdefault(os.getpid(), self._load())
        return sung_words(engine.hear(read_windows(path, engine.seconds, spans)))

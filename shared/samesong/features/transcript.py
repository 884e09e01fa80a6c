"""The transcript set: the name of the model, a line feed, and the words that it heard.

Where only some stretches were transcribed, a tab follows the name.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from samesong._util.inputs import FilePath
from samesong.features.descriptors import TRANSCRIPT, VERSIONS, DescriptorSet, Features
from samesong.types import Span, Track

if TYPE_CHECKING:
    from samesong.features.transcription.whisper import Transcriber


@cache
def transcriber(model: str) -> "Transcriber":
    """Raises `SamesongError` where the extra or the model cannot be had."""
    from samesong.features.transcription.whisper import Transcriber

    return Transcriber(model)


def lacks_transcript(features: Features, model: str | None) -> bool:
    held = features.sets.get(TRANSCRIPT)
    return model is not None and not (held and held.data.startswith(f"{model}\n".encode()))


def is_partial(transcript: bytes) -> bool:
    return transcript.partition(b"\n")[0].endswith(b"\t")


def transcribed(features: Features, path: FilePath, model: str, spans: Sequence[Span] = ()) -> Features:
    """With `spans`, in seconds, only those stretches are transcribed."""
    words = transcriber(model).transcribe(path, spans)
    data = (model + "\t" * bool(spans) + "\n" + words).encode()
    return replace(
        features, sets={**features.sets, TRANSCRIPT: DescriptorSet(TRANSCRIPT, VERSIONS[TRANSCRIPT], 0, data)}
    )


def heard_words(sets: Mapping[str, bytes]) -> str | None:
    """Empty for an instrumental, and None where there is no transcript."""
    return sets[TRANSCRIPT].decode(errors="replace").partition("\n")[2] if TRANSCRIPT in sets else None


def with_all_words(track: Track, sets: Mapping[str, bytes]) -> Track:
    """The track as the lyrics index sees it: its own lyrics, and then the transcript."""
    words = heard_words(sets)
    return replace(track, lyrics=f"{track.lyrics or ''}\n{words}") if words else track

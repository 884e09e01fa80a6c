"""The transcript set: the name of the model, a line feed, and the words that it heard."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from samesong._util.inputs import FilePath
from samesong.features.descriptors import TRANSCRIPT, VERSIONS, DescriptorSet, Features
from samesong.types import Track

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


def transcribed(features: Features, path: FilePath, model: str) -> Features:
    data = f"{model}\n{transcriber(model).transcribe(path)}".encode()
    return replace(
        features, sets={**features.sets, TRANSCRIPT: DescriptorSet(TRANSCRIPT, VERSIONS[TRANSCRIPT], 0, data)}
    )


def heard_words(sets: Mapping[str, bytes]) -> str | None:
    """Empty for an instrumental, and None where there is no transcript."""
    return sets[TRANSCRIPT].decode().partition("\n")[2] if TRANSCRIPT in sets else None


def with_all_words(track: Track, sets: Mapping[str, bytes]) -> Track:
    """The track as the lyrics index sees it: its own lyrics, and then the transcript."""
    words = heard_words(sets)
    return replace(track, lyrics=f"{track.lyrics or ''}\n{words}") if words else track

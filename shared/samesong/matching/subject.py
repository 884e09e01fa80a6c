"""One side of a comparison."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from samesong.errors import InputError
from samesong.features.descriptors import IDENTITY, TONAL
from samesong.features.transcript import heard_words
from samesong.matching.methods import Method
from samesong.text.lyrics import Words
from samesong.types import AudioFacts, Track


@dataclass(frozen=True, slots=True)
class Subject:
    """One side of a comparison: a track, and the bytes of its descriptor sets.

    `fetch` gets a set that is not among them, for those that few comparisons need. `file` holds the audio of
    a query that is no track of the catalog.
    """

    track: Track
    sets: Mapping[str, bytes]
    fetch: Callable[[str], bytes | None] | None = None
    file: Path | None = None
    facts: AudioFacts | None = None

    def peaks(self) -> bytes | None:
        return self.sets.get(IDENTITY) or (self.fetch(IDENTITY) if self.fetch else None)

    def words(self) -> Words:
        return Words(self.track.lyrics, heard_words(self.sets))

    def check(self, method: Method) -> None:
        """Raises `InputError` unless the method can judge this track."""
        if not method.can_judge(self.sets):
            lack = f"stored features: add them with --features {','.join(method.sets)}"
            raise InputError(
                f"for {method.name}, {self.track.id!r} needs {lack if TONAL in self.sets else 'audio'}"
            )

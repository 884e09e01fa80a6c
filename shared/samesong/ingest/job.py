"""What is left to compute for one file, given what the catalog knows of its content."""

from dataclasses import dataclass
from pathlib import Path

from samesong.audio.content import file_stamp
from samesong.errors import InputError, SamesongError
from samesong.features.descriptors import Features
from samesong.features.transcript import lacks_transcript, transcribed


@dataclass(frozen=True, slots=True)
class Job:
    """`stamp` is the file's when it was hashed. `model` is Whisper's, where a transcript is wanted."""

    path: Path
    stamp: str
    known: Features | None = None
    model: str | None = None

    @property
    def ready(self) -> Features | None:
        """The features, if there is nothing left to compute."""
        return self.known if self.known and not lacks_transcript(self.known, self.model) else None

    def run(self) -> Features:
        """Raises `InputError` for a file that cannot be used."""
        try:
            features = self.known or self._extract()
            if self.model and lacks_transcript(features, self.model):
                features = transcribed(features, self.path, self.model)
        except SamesongError:
            raise
        except Exception as error:  # one strange file must not end the batch
            raise InputError(f"extraction failed: {error!r}") from error
        if file_stamp(self.path) != self.stamp:
            raise InputError("the file changed while it was being read")
        return features

    def _extract(self) -> Features:
        from samesong.features.extract import extract  # only the workers pay for these imports

        return extract(self.path)

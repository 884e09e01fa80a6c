"""What is left to compute for one file, given what the catalog knows of its content."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self, cast

from samesong._util.inputs import is_precomputed, reading_unchanged
from samesong.da_tacos.featureset import FeatureSet, Name
from samesong.da_tacos.settings import FeatureSettings
from samesong.features.descriptors import Features
from samesong.features.transcript import lacks_transcript, transcribed, transcriber
from samesong.ingest.options import parse_features, parse_model
from samesong.types import Span


@dataclass(frozen=True, slots=True)
class Recipe:
    """What is wanted beyond the usual descriptors: a Whisper `model`'s transcript, and Da-TACOS features."""

    model: str | None = None
    features: tuple[str, ...] = ()
    settings: FeatureSettings = field(default_factory=FeatureSettings)

    @classmethod
    def of(
        cls, transcribe: bool | str, features: str | Iterable[str], settings: FeatureSettings | None
    ) -> Self:
        settings = settings or FeatureSettings()
        return cls(parse_model(transcribe), parse_features(features, settings.tagger), settings)

    def require(self) -> None:
        """Raises `SamesongError` where an extra or a model is missing. A download happens once, here."""
        if self.model:
            transcriber(self.model)
        if self.features:
            from samesong.da_tacos.loading import require

            require(cast(tuple[Name, ...], self.features), self.settings)


@dataclass(frozen=True, slots=True)
class Job:
    """`stamp` is the file's when it was hashed. `spans`, in seconds, limits the transcript.

    A query's file is not `indexed`, and so needs no derived sets.
    """

    path: Path
    stamp: str
    known: Features | None = None
    recipe: Recipe = field(default_factory=Recipe)
    spans: tuple[Span, ...] = ()
    indexed: bool = True

    @property
    def ready(self) -> Features | None:
        """The features, if there is nothing left to compute."""
        known = self.known
        return known if known and not (self._unheard(known) or self._missing(known)) else None

    def run(self) -> Features:
        """Raises `InputError` for a file that cannot be used."""
        with reading_unchanged(self.path, self.stamp):
            features = self.known or self._extract()
            if self.recipe.model and self._unheard(features):
                features = transcribed(features, self.path, self.recipe.model, self.spans)
            return self._with(features, names) if (names := self._missing(features)) else features

    def _unheard(self, features: Features) -> bool:
        return lacks_transcript(features, self.recipe.model) and not is_precomputed(self.path)

    def _missing(self, features: Features) -> dict[Name, str]:
        """The wanted features that are not there as they would be made now, with their recipes."""
        if not self.recipe.features:
            return {}
        from samesong.da_tacos.computing import MAX_MINUTES, recipes
        from samesong.da_tacos.stored import made_by

        names, held = cast(tuple[Name, ...], self.recipe.features), features.sets
        if is_precomputed(self.path):
            made = dict.fromkeys(names, "precomputed")
        elif features.duration > 60 * MAX_MINUTES:
            return {name: "" for name in names if name not in held}
        else:
            made = recipes(names, self.recipe.settings)
        return {
            name: made[name] for name in names if not (name in held and made_by(held[name].data, made[name]))
        }

    def _extract(self) -> Features:
        # Only the workers pay for these imports.
        if is_precomputed(self.path):
            from samesong.ingest.chroma import describe_chroma

            return describe_chroma(self.path, self.recipe.settings)
        from samesong.ingest.extraction import extract

        return extract(self.path, derived=self.indexed)

    def _with(self, features: Features, recipes: dict[Name, str]) -> Features:
        from samesong.da_tacos.computing import MAX_MINUTES, compute
        from samesong.da_tacos.precomputed import read_precomputed
        from samesong.da_tacos.stored import to_sets

        found, warning = FeatureSet(), features.warning
        if is_precomputed(self.path):
            found = read_precomputed(self.path, recipes, self.recipe.settings)
        elif features.duration <= 60 * MAX_MINUTES:
            found = compute(self.path, recipes, self.recipe.settings)
        else:  # the track is still worth having
            lack = f"it has no {', '.join(recipes)}, since it is longer than {MAX_MINUTES} minutes"
            warning = f"{warning}; {lack}" if warning else lack
        return replace(features, sets={**features.sets, **to_sets(found, recipes)}, warning=warning)

"""Finds the tracks whose audio is to be read again."""

from samesong.catalog.store import Store
from samesong.catalog.transcripts import partly_transcribed
from samesong.features.descriptors import EXTRACTED, TRANSCRIPT
from samesong.ingest.job import Recipe


def lacking(store: Store, recipe: Recipe) -> list[str]:
    """The ids of those that lack a current version of a set that extraction or the recipe gives."""
    ids = store.outdated((*EXTRACTED, *recipe.features, *[TRANSCRIPT] * bool(recipe.model)))
    return list(dict.fromkeys(ids + partly_transcribed(store))) if recipe.model else ids

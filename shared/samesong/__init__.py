"""Finds covers and other versions of a song in a music catalog, from audio, titles and lyrics."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from samesong._util import dependencies
from samesong.errors import CatalogError, InputError, SamesongError, TrackNotFoundError
from samesong.types import (
    AddResult,
    CatalogInfo,
    Cue,
    Discrepancy,
    Evidence,
    Group,
    Item,
    Match,
    Notice,
    Pair,
    QueryResult,
    Queue,
    Review,
    Segment,
    Timeline,
    Track,
    TrackInfo,
)

if TYPE_CHECKING:
    from samesong.analysis.run import analyze
    from samesong.api import Catalog
    from samesong.da_tacos.settings import FeatureSettings
    from samesong.ingest.tables import Layout
    from samesong.matching.comparing import compare
    from samesong.matching.protocol import CatalogLike
    from samesong.research.baselines.raw_scores import dmax, qmax
    from samesong.research.evaluation.run import evaluate

dependencies.set_up()

# Imported on first use, so that the command line starts at once.
_LAZY = {
    "Catalog": "api",
    "CatalogLike": "matching.protocol",
    "FeatureSettings": "da_tacos.settings",
    "Layout": "ingest.tables",
    "analyze": "analysis.run",
    "compare": "matching.comparing",
    "dmax": "research.baselines.raw_scores",
    "evaluate": "research.evaluation.run",
    "qmax": "research.baselines.raw_scores",
}

__all__ = [
    "AddResult",
    "Catalog",
    "CatalogError",
    "CatalogInfo",
    "CatalogLike",
    "Cue",
    "Discrepancy",
    "Evidence",
    "FeatureSettings",
    "Group",
    "InputError",
    "Item",
    "Layout",
    "Match",
    "Notice",
    "Pair",
    "QueryResult",
    "Queue",
    "Review",
    "SamesongError",
    "Segment",
    "Timeline",
    "Track",
    "TrackInfo",
    "TrackNotFoundError",
    "analyze",
    "compare",
    "dmax",
    "evaluate",
    "qmax",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'samesong' has no attribute {name!r}")
        return getattr(import_module(f"samesong.{_LAZY[name]}"), name)

"""Where Da-TACOS keeps things.

A track is `<subset>_single_files/W_14/P_15.h5`, or a file for each part of its features:
`<subset>_hpcp/W_14_hpcp/P_15_hpcp.h5` and so on.
"""

from pathlib import Path
from typing import NamedTuple, cast

from samesong.da_tacos.featureset import Name

SINGLE = "single_files"
# Each part's name within a file. The published set has no tempogram.
MEMBERS = {
    "hpcp": "hpcp",
    "crema": "crema",
    "cens": "chroma_cens",
    "mfcc": "mfcc_htk",
    "key": "key_extractor",
    "madmom": "madmom_features",
    "tags": "tags",
    "tempogram": "tempogram",
}
FEATURES: dict[str, tuple[Name, ...]] = {
    part: ("beats", "tempi") if part == "madmom" else (cast(Name, part),) for part in MEMBERS
}
PARTS = (SINGLE, *MEMBERS)
METADATA = "_metadata.json"


class Place(NamedTuple):
    """A track's files. `work` and `performance` are as in their names."""

    root: Path
    subset: str
    work: str
    performance: str

    def file(self, part: str) -> Path:
        end = _ending(part)
        return self.root / f"{self.subset}_{part}" / f"{self.work}{end}" / f"{self.performance}{end}.h5"


def part_of(feature: str) -> str:
    return "madmom" if feature in ("beats", "tempi") else feature


def split_folder(name: str) -> tuple[str, str] | None:
    """The subset and the part that a folder's name gives."""
    return next(((name.removesuffix(f"_{part}"), part) for part in PARTS if name.endswith(f"_{part}")), None)


def place_of(file: Path) -> Place | None:
    """None for a file that lies in neither layout. The path is absolute."""
    folder = file.parent.parent
    if not (named := split_folder(folder.name)):
        return None
    subset, part = named
    work, performance = (name.removesuffix(_ending(part)) for name in (file.parent.name, file.stem))
    place = Place(folder.parent, subset, work, performance)
    return place if place.file(part) == file else None


def _ending(part: str) -> str:
    return "" if part == SINGLE else f"_{part}"

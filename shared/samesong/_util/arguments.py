"""Names and lists as users give them."""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from samesong.errors import InputError
from samesong.types import Track


def letters(name: str) -> str:
    """In lower case, and without accents, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", name.casefold()))


def parse_names(names: str | Iterable[str], what: str, known: Sequence[str]) -> list[str]:
    """From names, or from one string of them with commas between."""
    parts = (part for name in ([names] if isinstance(names, str) else names) for part in name.split(","))
    chosen = list(dict.fromkeys(part.strip().lower().replace("_", "-") for part in parts if part.strip()))
    for name in chosen or [""]:
        if name not in known:
            raise InputError(f"{name[:40]!r} is not a {what}: use {', '.join(known)}")
    return chosen


def flatten(arguments: Iterable[Any]) -> list[Any]:
    """Ids, paths or tracks that were given singly, in collections or both ways."""
    return [
        one for many in arguments for one in ([many] if isinstance(many, str | os.PathLike | Track) else many)
    ]

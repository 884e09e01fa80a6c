"""Walks folders, and accounts for what it passes over."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from samesong.ingest.clutter import clutter_kind

_EXAMPLES = 3


class Skipped(NamedTuple):
    """A file, or a whole folder, that `add` found and did not read."""

    path: str
    reason: str


def walk(
    root: Path, skip: Callable[[Path, str], None], fault: Callable[[OSError], None]
) -> Iterator[list[Path]]:
    """The files of each folder, without clutter. Follows links, but enters no folder twice."""

    def wanted(parent: str, names: list[str]) -> Iterator[Path]:
        for path in (Path(parent, name) for name in sorted(names)):
            if kind := clutter_kind(path.absolute()):
                skip(path, kind)
            else:
                yield path

    above = set(root.resolve().parents)  # a link up to these would bring in all that is beside the root
    seen = set()
    for parent, folders, names in os.walk(root, followlinks=True, onerror=fault):
        real = Path(parent).resolve()
        if real in seen or real in above:
            skip(Path(parent), "folder read by another name" if real in seen else "link to a folder above")
            folders.clear()
            continue
        seen.add(real)
        folders[:] = [path.name for path in wanted(parent, folders)]
        yield list(wanted(parent, names))


def summarise(found: Iterable[Skipped]) -> list[str]:
    """A line for each reason, with its count and a few of the names."""
    by_reason = defaultdict(list)
    for path, reason in found:
        by_reason[reason].append(Path(path))
    lines = []
    for reason, paths in sorted(by_reason.items()):
        kinds = list({path.suffix.lower() or path.name: path.name for path in reversed(paths)}.values())[::-1]
        names = ", ".join(kinds[:_EXAMPLES]) + ", ..." * (len(paths) > len(kinds[:_EXAMPLES]))
        lines.append(f"{len(paths):,} skipped, {reason}: {names}")
    return lines

"""How tracks are added, and what else can be extracted from them. This imports nothing heavy."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from samesong._util.arguments import parse_names
from samesong.errors import InputError
from samesong.features.descriptors import DA_TACOS
from samesong.features.transcription.whisper import DEFAULT_MODEL


@dataclass(frozen=True, slots=True)
class AddOptions:
    """The arguments of `add` that have these names."""

    jobs: int | None = None
    collection: str | None = None
    patch: bool = False
    restore: bool = False
    upload: bool = True
    wait: bool = True


def parse_model(transcribe: bool | str) -> str | None:
    """The Whisper model that `transcribe` asks for: True is the default one."""
    return DEFAULT_MODEL if transcribe is True else os.fspath(transcribe) if transcribe else None


def parse_features(names: str | Iterable[str], tagger: object = None) -> tuple[str, ...]:
    """The Da-TACOS features to store. "all" leaves out the tags unless there is a tagger."""
    chosen = parse_names(names, "feature", (*DA_TACOS, "all")) if names else []
    if "tags" in chosen and not tagger:
        raise InputError("tags need a tagger")
    every = "all" in chosen
    return tuple(name for name in DA_TACOS if name in chosen or (every and (tagger or name != "tags")))

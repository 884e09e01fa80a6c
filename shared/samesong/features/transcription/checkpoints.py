"""Finds a Whisper model by hub name or folder, and keeps a converted copy in the user's cache."""

import hashlib
import json
import os
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import ctranslate2
from filelock import FileLock
from huggingface_hub import constants, snapshot_download
from platformdirs import user_cache_path

from samesong._util.cache_folder import cache_folder, is_writable
from samesong.errors import SamesongError
from samesong.features.transcription.conversion import CONFIG, GENERATION, TOKENIZER, WEIGHTS, convert

constants.HF_HUB_DISABLE_TELEMETRY = True  # where the program has imported the hub's client before samesong

_FILES = (CONFIG, GENERATION, TOKENIZER, WEIGHTS)
_ADVICE = (
    "give the Hugging Face name of a Whisper model, such as openai/whisper-base, "
    f"or a folder that holds its {', '.join(_FILES)}"
)


class Checkpoint(NamedTuple):
    folder: Path  # in CTranslate2's format
    heads: int  # of the encoder's attention: 6 in tiny, 8 in base, 12 in small, up to 20 in large


def prepare(model: str) -> Checkpoint:
    """Download and convert `model`, unless that was done before. Many processes may call this at once."""
    source = _locate(model)
    if missing := _missing(source):
        raise SamesongError(f"the model {model!r} has no {', '.join(missing)}: {_ADVICE}")
    try:
        folder = _converted(source)
        if not folder.exists():
            _convert_once(source, folder)
        return Checkpoint(folder, json.loads((source / CONFIG).read_bytes())["encoder_attention_heads"])
    except OSError as error:
        raise SamesongError(f"the model {model!r} cannot be converted into the cache: {error}") from error
    except Exception as error:  # safetensors and tokenizers have no narrower base
        raise SamesongError(f"{model!r} is not a usable Whisper model ({error!r}): {_ADVICE}") from error


def _locate(model: str) -> Path:
    if model and (folder := Path(model).expanduser()).is_dir():
        return folder
    download = partial(snapshot_download, model, allow_patterns=list(_FILES), ignore_patterns="*.fp32*")
    caches = [Path(constants.HF_HUB_CACHE).absolute()]
    if not is_writable(caches[0]):
        caches.append(cache_folder() / "huggingface")
        os.environ.setdefault("HF_XET_CACHE", str(cache_folder() / "xet"))
    for cache in caches:
        with suppress(OSError, ValueError):
            cached = Path(download(cache_dir=cache, local_files_only=True))
            # A model that was converted is whole, and needs no network. A read-only one cannot be completed.
            if _converted(cached).exists() or (cache != caches[-1] and not _missing(cached)):
                return cached
    try:
        return Path(download(cache_dir=caches[-1]))  # the hub's client locks its own cache
    except Exception as error:  # those of its HTTP library come through too
        cause = str(error).strip().partition("\n")[0]
        raise SamesongError(
            f"the model {model!r} is not a folder, and cannot be downloaded ({cause}): {_ADVICE}"
        ) from error


def _missing(source: Path) -> list[str]:
    return [name for name in _FILES if not any(source.glob(name))]


def _converted(source: Path) -> Path:
    """Where the converted copy belongs. A change to any file gives another place."""
    files = sorted(path.resolve() for name in _FILES for path in source.glob(name))
    state = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    digest = hashlib.sha256(repr((ctranslate2.__version__, state)).encode()).hexdigest()
    usual = user_cache_path("samesong") / "whisper" / digest[:24]  # of use also when it is read-only
    return usual if os.access(usual, os.R_OK) else cache_folder() / "whisper" / digest[:24]


def _convert_once(source: Path, folder: Path) -> None:
    """One process converts while the others wait, and the folder appears whole or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft = folder.with_suffix(".draft")
    with FileLock(folder.with_suffix(".lock")):
        if folder.exists():
            return
        draft.mkdir(exist_ok=True)
        try:
            convert(source, draft)
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

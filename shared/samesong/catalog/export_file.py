"""The file of an export: a line that names it, then its blocks, each after its length and its CRC-32."""

import json
import os
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from samesong._util.inputs import FilePath, open_file
from samesong.catalog.transfer import MAX_BLOCK_BYTES, Head, unpacked
from samesong.errors import InputError

_MAGIC = b"samesong export\n"
_FRAME = struct.Struct("<II")

Step = Callable[[int, int], None] | None  # hears how many tracks are done, and of how many


def write_export(file: FilePath, fetch: Callable[[str], bytes], progress: Step) -> int:
    """Goes on with FILE.part, if an earlier run left one. Gives the number of tracks."""
    target, draft = Path(file), Path(f"{os.fspath(file)}.part")
    for path in (one for one in (target, draft) if os.path.lexists(one)):
        with open_file(path) as existing:
            if not _MAGIC.startswith(existing.read(len(_MAGIC))):
                raise InputError(f"{path} exists and is no export, so it is not replaced")
    try:
        with draft.open("a+b") as part:
            head: Head = {}
            end = part.seek(0)
            with suppress(InputError):  # the last block may have been cut short
                for head, _ in _blocks(part):  # noqa: B007
                    end = part.tell()
            part.truncate(end)
            part.write(b"" if head else _MAGIC)
            while "end" not in head:
                try:
                    block = fetch(json.dumps(head["place"]) if head else "")
                except InputError as error:
                    raise InputError(f"{error}: delete {draft}" if head else str(error)) from error
                part.writelines([_FRAME.pack(len(block), zlib.crc32(block)), block])
                head, _ = unpacked(block)
                _report(head, progress)
            part.flush()
            os.fsync(part.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from error
    return int(head["place"]["done"])


def read_export(file: FilePath, send: Callable[[bytes], int | None], progress: Step) -> None:
    """Checks the whole file before it sends any block. `send` gives the number of the block that it needs."""
    try:
        with open_file(file) as source:
            if not any("end" in head for head, _ in _blocks(source)) or source.read(1):
                raise InputError("the export is damaged: it does not end where it should")
            source.seek(0)
            awaited: int | None = 0
            for head, block in _blocks(source):
                if head["place"]["number"] == awaited:
                    awaited = send(block)
                _report(head, progress)
    except InputError as error:
        raise InputError(f"{file}: {error}") from error


def _report(head: Head, progress: Step) -> None:
    if progress:
        progress(head["place"]["done"], max(head["place"]["done"], head["place"]["total"]))


def _blocks(file: BinaryIO) -> Iterator[tuple[Head, bytes]]:
    if file.read(len(_MAGIC)) != _MAGIC:
        raise InputError("this is not a samesong export")
    number, name = 0, None
    while frame := file.read(_FRAME.size):
        place = file.tell() - len(frame)
        length, checksum = _FRAME.unpack(frame.ljust(_FRAME.size, b"\xff"))
        block = file.read(length) if length <= MAX_BLOCK_BYTES else b""
        head = (
            unpacked(block)[0] if len(block) == length and zlib.crc32(block) == checksum and length else None
        )
        if (
            not head
            or head["place"]["number"] != number
            or head["place"].get("export") != (name or head["place"].get("export"))
        ):
            raise InputError(f"the export is damaged or cut short, in the block at byte {place:,}")
        number, name = number + 1, head["place"].get("export")
        yield head, block

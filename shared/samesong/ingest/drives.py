"""Tells drives apart, so that a file on one that is away is not taken for gone.

A stamp is a file's own (size and times), its drive's mount point as a URI, and the drive's id, with spaces
between. The id is missing where the system gives none, and in stamps of catalog format 1.
"""

import os
import sys
import zlib
from collections.abc import Container
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote_from_bytes

from samesong._util.inputs import file_stamp

_MOUNTS = Path("/proc/self/mounts")
_UUIDS = Path("/dev/disk/by-uuid")
_FAT_TICK = 10_000_000  # nanoseconds; FAT and exFAT keep no finer time, and no time of last change


def drive_stamp(path: Path) -> str:
    """Raises `InputError`."""
    return f"{file_stamp(path)} {_drive(path)}"


def is_untouched(then: str, now: str) -> bool:
    """Whether two stamps of one path say that it holds the same file."""
    return then in (now, without_id(now))


def without_id(stamp: str) -> str:
    return " ".join(stamp.split(" ")[:2])


def is_same_drive(path: Path, stamp: str, sighted: Container[str] = ()) -> bool:
    """Whether `path`, which need not exist, surely leads to the drive that it did when it was stamped.

    A drive with no id is known if it is the system's, or if the very file is among the `sighted` stamps
    (`without_id`): renaming a folder leaves its files' time of last change, which no copy can be given.
    """
    own, _, then = stamp.partition(" ")
    now = _drive(path)
    if " " in then:
        return then == now
    is_witnessed = stamp in sighted and int(own.rpartition(":")[2]) % _FAT_TICK != 0
    return then == now.partition(" ")[0] and (then == "file:///" or is_witnessed)


def _drive(path: Path) -> str:
    """The mount point and id of the drive that holds the file, or the nearest folder that is left."""
    for folder in Path(os.path.realpath(path) if os.path.islink(path) else path).parents:  # noqa: PTH114  (never raises)
        try:
            root = _mount_point(folder, folder.stat().st_dev)
            return f"file://{quote_from_bytes(bytes(root))} {_drive_id(root)}".rstrip()
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            break
    return "unknown"


@lru_cache(256)
def _mount_point(folder: Path, _device: int) -> Path:
    real = folder.resolve()
    return next(filter(os.path.ismount, (real, *real.parents)), real)


def _drive_id(root: Path) -> str:
    """Lasts through remounts and reboots. The root's inode tells two mounted folders of one volume apart."""
    status = root.stat()
    if sys.platform == "win32":
        volume = str(status.st_dev)  # the serial number
    elif (fsid := os.statvfs(root).f_fsid) >> 32:  # made from a UUID; a smaller one is the port's number
        volume = str(fsid)
    elif (born := getattr(status, "st_birthtime", 0)) > 1e9:  # macOS: when the volume was made
        volume = str(born)
    else:
        volume = _mounted_volume(root)
    return volume and f"{zlib.crc32(os.fsencode(f'{volume}:{status.st_ino}')):08x}"


def _mounted_volume(root: Path) -> str:
    """On Linux: the address of a network share, or the UUID of a partition."""
    with suppress(OSError):
        mounts = [line.split(b" ") for line in _MOUNTS.read_bytes().splitlines()]
        sources = {point: source for source, point, *_ in mounts}  # the last one hides the others
        source = os.fsdecode(sources.get(bytes(root).replace(b" ", rb"\040"), b""))
        if source.startswith("/dev/"):
            device = Path(source).resolve()
            return next((link.name for link in _UUIDS.iterdir() if link.resolve() == device), "")
        if ":" in source or source.startswith("//"):
            return source
    return ""

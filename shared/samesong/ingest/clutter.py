"""The files and folders that systems, servers and tools leave among music."""

import os
import re

from samesong._util.inputs import FilePath

# Whole names, in any case. None is a plain word that an artist or an album could be called.
_NAMES = {
    "recycle bin": r"\$recycle\.bin | [#@.]recycle | \.@recycle | @recycle\.bin | \.recycle[ _]?bin"
    r" | \.trash(es|-\d+)? | \.trashed-\d+-.* | \.deleted | trashbox | files_trashbin"
    r" | network[ ]trash[ ]folder",
    "snapshot": r"[#.~]snapshots? | @recently-snapshot | @sharesnap | @gmt-[\d.-]+ | \.zfs | \.stversions"
    r" | backups\.backupdb | \.mobilebackups | \.timemachine | \.dropbox\.cache | \.sync",
    "version control": r"\.git | \.hg | \.svn | \.bzr | \.jj",
    "system files": r"\._.* | __macosx | \.apple(double|db|desktop) | \.ds_store | \.localized | \.fseventsd"
    r" | \.spotlight-v100 | \.temporaryitems | \.documentrevisions-v100 | thumbs\.db | desktop\.ini"
    r" | system[ ]volume[ ]information | lost\+found | @eadir | @tmp | \.@__(thumb|qini|desc) | @transcode"
    r" | \.wdmc | \.thumbnails | \.stfolder | \.syncthing\..*\.tmp | \.fuse_hidden[\da-f]+"
    r" | \.nfs[\da-f]{16,} | \.smbdelete\w+",
}
_KINDS = {kind: re.compile(names, re.IGNORECASE | re.VERBOSE | re.DOTALL) for kind, names in _NAMES.items()}
# Bins with everyday names are known by what is around them: those of Windows XP and 9x, and of Linux.
_BIN = re.compile(
    r"(?:^|/)(?:(?i:recycler)/S-1-[\d-]+|(?i:recycled/d[a-z]\d+)(?:\.\w+)?|\.local/share/Trash)$"
)


def clutter_kind(path: FilePath) -> str | None:
    """What kind of clutter the last name of this path is, such as "recycle bin". None if it is not."""
    text = os.fspath(path).replace(os.sep, "/")
    if _BIN.search(text):
        return "recycle bin"
    name = text.rpartition("/")[2]
    return next((kind for kind, names in _KINDS.items() if names.fullmatch(name)), None)

"""The source of the last release, from git, for what runs it beside this one."""

import io
import shutil
import subprocess
import tarfile
from pathlib import Path

RELEASE = "ef0344e"
_ROOT = Path(__file__).parents[2]
_BUILT = "shared/samesong/features/data/crema.onnx"  # at install time


def released_path(folder: Path) -> str:
    """A PYTHONPATH for it."""
    if not (folder / _BUILT).exists():
        command = ["git", "archive", RELEASE, "shared", "services"]
        archive = subprocess.run(command, cwd=_ROOT, capture_output=True, check=True).stdout
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        shutil.copy(_ROOT / _BUILT, folder / _BUILT)
    return f"{folder}/shared:{folder}/services"

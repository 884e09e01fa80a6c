"""The manual's blocks of code, where each is run, and the synthetic files that they name."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from encoding import encode

from samesong.da_tacos.computing import compute
from samesong.da_tacos.settings import FeatureSettings
from samesong.research.synthesis import RATE, perform

ROOT = Path(__file__).parents[1]
PAGES = {
    str(page.relative_to(ROOT)): page.read_text("utf-8")
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
}
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
CODE = ("sh", "python")
DATA = ("", "text", "csv", "json", "yaml")  # output, formats and diagrams

_COMMAND = re.compile(r"^.*<<END\n(?:.*\n)*?END$|^.+$", re.MULTILINE)
_NEEDS_SERVERS = re.compile(r"localhost:\d|samesong-service |make demo-services")


class Block(NamedTuple):
    page: str
    language: str
    text: str

    @property
    def needs_servers(self) -> bool:
        return bool(_NEEDS_SERVERS.search(self.text))

    def commands(self) -> list[str]:
        return _COMMAND.findall(self.text.replace("\\\n", " "))


class Excuse(NamedTuple):
    """Why a kind of command is not run as it stands, and a file that shows it to be right in another way.

    `witness` and `holds` may name the pattern's groups.
    """

    pattern: str
    reason: str
    witness: str
    holds: str


_DEPLOY = "tests/deploy/manifests.py"
_CLUSTER = "it needs a cluster with nodes"
EXCUSES = (
    Excuse(r"make (test)\b(?!-)", "it runs this test", ".ci/run", r"make \1 "),
    Excuse(
        r"make demo\b(?!-)", "it installs, and CI runs the demo", "tools/check_package.sh", "samesong demo"
    ),
    Excuse(r"(?:\w+=\S+ )*make (bench[\w-]*|train)", "it needs data, and much time", "Makefile", r"\n\1: "),
    Excuse(r"\S+/uv sync .*--extra (\w+)", "it installs, as `make test` does", "Makefile", r"--extra \1"),
    Excuse(r"docker build .* \.$", "no engine; buildah builds it", "tools/check_image.sh", "buildah"),
    Excuse(
        r"docker run .* samesong demo", "no engine; buildah runs it", "tools/check_image.sh", "samesong demo"
    ),
    Excuse(
        r"samesong review *(?:#|$)", "it serves until stopped", "tests/report/test_review_app.py", '"review"'
    ),
    Excuse(
        r"(?:pg_dump|createdb|pg_restore|dropdb|psql) ",
        "run on a real server",
        "tests/services/servers.py",
        "operations.md",
    ),
    Excuse(r"\(umask ", "rehearsed", _DEPLOY, "umask"),
    Excuse(
        r"docker compose up ", "no engine; its containers are rehearsed", _DEPLOY, "def compose_containers"
    ),
    Excuse(r"(docker compose run --rm client) ", "rehearsed", _DEPLOY, r"\1"),
    Excuse(
        r"kind load docker-image samesong:(\w+)",
        _CLUSTER,
        "k8s/overlays/development/kustomization.yaml",
        r"newTag: \1",
    ),
    Excuse(r"kubectl apply -k (\S+)", "validated and rehearsed", r"\1/kustomization.yaml", "resources:"),
    Excuse(r"kubectl -n \S+ (create secret generic) ", "rehearsed", _DEPLOY, r"\1"),
    Excuse(
        r"kubectl -n (\S+) (?:wait|port-forward) ",
        _CLUSTER,
        "k8s/overlays/development/kustomization.yaml",
        r"namespace: \1",
    ),
)

BLOCKS = [Block(page, *found) for page, text in PAGES.items() for found in FENCE.findall(text)]

# id: the file in Music, title, work, and how it is played
_TRACKS = {
    "t1": ("original", "Paper Moonrise", "w1", {"song": 1}),
    "t9": ("cover", "Paper Moonrise (Live)", "w1", {"song": 1, "band": 1, "semitones": 2, "tempo": 1.1}),
    "t3": ("harbour", "Harbour Lights Again", "w2", {"song": 2}),
    "t4": ("port", "Les feux du port", "w2", {"song": 2, "band": 2, "semitones": -3}),
}


def lay_out(home: Path) -> Path:
    """What a reader is taken to have: the blocks run in this folder, which is also their home."""
    for folder in ("Music", "chroma", "covers50"):
        (home / folder).mkdir()
    rows = []
    for id, (name, title, work, how) in _TRACKS.items():
        file = encode(home / f"Music/{name}.mp3", perform(**how, form="ABCD"), RATE, "mp3")
        rows.append(f"{id},{file},{title},{work}\n")
        chroma = compute(file, ["crema"], FeatureSettings()).crema
        np.save(home / f"chroma/{name}.npy", chroma.values)
    original, cover = (home / f"Music/{name}.mp3" for name in ("original", "cover"))
    shutil.copy(original, home)
    shutil.copy(cover, home)
    files = {
        **dict.fromkeys(("tracks.csv", "covers50/tracks.csv"), "id,path,title,work\n" + "".join(rows)),
        "shs_dataset_train.txt": "%-1, One\nt1<SEP>a<SEP>1\nt9<SEP>b<SEP>2\n%-1, Two\nt3<SEP>a<SEP>3\n",
        "unique_tracks.txt": "".join(f"{id}<SEP>s<SEP>a<SEP>{row[1]}\n" for id, row in _TRACKS.items()),
        "mxm_dataset_train.txt": "%moon,paper,light\nt1,1,1:2,2:1\nt3,2,3:1\n",
        "mxm_dataset_test.txt": "%moon,paper,light\nt9,3,1:1,2:3\n",
    }
    for name, text in files.items():
        (home / name).write_text(text)
    (home / ".venv").symlink_to(sys.prefix)
    return home


def environment(home: Path) -> dict[str, str]:
    """None of the user's settings, and none of their folders."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("SAMESONG_", "XDG_"))}
    programs = (Path(sys.executable).parent, ROOT / ".tools/conda/bin", os.environ["PATH"])
    return kept | {"HOME": str(home), "PATH": os.pathsep.join(map(str, programs))}


def shell(script: str, folder: Path, variables: dict[str, str]) -> str:
    command = ["bash", "-euo", "pipefail", "-c", script]
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"
    return done.stdout

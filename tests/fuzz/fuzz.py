"""Fuzzes one of the project's own readers: `fuzz.py TARGET [libFuzzer's options]`.

A target may raise the errors that the manual names. Any other, a hang or a vast allocation is a finding.
"""

import logging
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

sys.path.append(str(Path(__file__).parents[1]))
# What builds SQL leaks memory once it is instrumented.
FOLDER = Path(__file__).parents[2] / "shared"
WITH_SQL = [
    ".".join(file.relative_to(FOLDER).with_suffix("").parts)
    for file in FOLDER.rglob("*.py")
    if "import sqlalchemy" in file.read_text() and file.stem != "row_checks"
]
with atheris.instrument_imports(include=["samesong", "samesong_services"], exclude=WITH_SQL):
    from targets import TARGETS

from samesong.errors import InputError  # noqa: E402
from samesong_services.runtime.logs import configure_logs  # noqa: E402


def main(name, *options):
    configure_logs("fuzz", "error", [])
    logging.disable()
    with tempfile.TemporaryDirectory(prefix="samesong-fuzz-") as folder:
        seeds, read = TARGETS[name](Path(folder))
        (corpus := Path(folder, "corpus")).mkdir()
        for at, seed in enumerate(seeds):
            (corpus / str(at)).write_bytes(seed)

        def run(data):
            with suppress(InputError):
                read(data)

        limits = ["-timeout=60", "-rss_limit_mb=2048", "-max_len=65536", "-print_final_stats=1"]
        atheris.Setup([sys.argv[0], *limits, *options, str(corpus)], run)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])

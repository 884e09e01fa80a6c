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
# Kernels cannot be compiled from instrumented code, and what builds SQL leaks memory once it is instrumented.
READERS = [
    "samesong.ingest",
    "samesong._util",
    "samesong.remote.convert",
    "samesong_services.feature.decoding",
]
READERS += ["samesong.catalog.export_file", "samesong.catalog.row_checks", "samesong.catalog.remarks"]
with atheris.instrument_imports(include=READERS):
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

"""The command line. Heavy libraries are imported by the commands that need them."""

import os
import sys


def main() -> None:
    # samesong shares out the cores itself, and the idle threads of BLAS would spin on them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    from samesong.cli.app import run

    run()

"""The command line. Heavy libraries are imported by the commands that need them."""

import os


def main() -> None:
    # samesong shares out the cores itself, and the idle threads of BLAS would spin on them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from samesong.cli.app import run

    run()

"""The command line. Heavy libraries are imported by the commands that need them."""

import os
import sys


def main() -> None:
    # samesong shares out the cores itself, and the idle threads of BLAS would spin on them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if not os.access(os.path.expanduser("~"), os.W_OK):  # noqa: PTH111
        from samesong._util.cache_folder import cache_folder

        # Otherwise matplotlib warns, and lists the fonts again in every run.
        os.environ.setdefault("MPLCONFIGDIR", str(cache_folder() / "matplotlib"))
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: PTH123, SIM115  (it was closed)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        from samesong.cli.app import run

        try:
            run()
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(130)
    except (
        OSError,
        MemoryError,
    ) as error:  # the system's refusals, such as a full disk under standard output
        if not isinstance(error, BrokenPipeError):
            print(f"error: {'out of memory' if isinstance(error, MemoryError) else error}", file=sys.stderr)
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more
        sys.exit(1)

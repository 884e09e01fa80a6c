"""Generates `samesong.remote.v1` from the contracts. With --check, fails if it is out of date."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "shared/samesong/remote/v1"


def generate() -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "grpc_tools.protoc", "--proto_path=."]
        for plugin in ("mypy", "mypy_grpc"):
            command.append(f"--plugin=protoc-gen-{plugin}={Path(sys.executable).parent}/protoc-gen-{plugin}")
            command.append(f"--{plugin}_out=quiet:{folder}")
        command += [f"--python_out={folder}", f"--grpc_python_out={folder}"]
        command += sorted(f"samesong/v1/{path.name}" for path in ROOT.glob("protos/samesong/v1/*.proto"))
        subprocess.run(command, cwd=ROOT / "protos", check=True)
        files = {path.name: path.read_text() for path in Path(folder).glob("samesong/v1/*")}
    for name, text in list(files.items()):
        if name.endswith("_grpc.py") and "Servicer" not in text:
            del files[name], files[name + "i"]
    # protoc takes the Python package from the path of the contract.
    imports = re.compile(r"^from samesong\.v1 import", re.MULTILINE)
    files = {name: imports.sub("from samesong.remote.v1 import", text) for name, text in files.items()}
    return {**files, "__init__.py": '"""Generated from protos/samesong/v1 by `make protos`."""\n'}


def main() -> None:
    wanted = generate()
    found = {path.name: path.read_text() for path in PACKAGE.glob("*.py*")}
    differing = sorted(name for name in wanted.keys() | found.keys() if wanted.get(name) != found.get(name))
    if "--check" in sys.argv and differing:
        sys.exit(f"out of date, run `make protos`: {', '.join(differing)}")
    for name in differing:
        if name in wanted:
            (PACKAGE / name).write_text(wanted[name])
        else:
            (PACKAGE / name).unlink()


if __name__ == "__main__":
    main()

"""A fresh install: telemetry, numba's cache under races and damage, and folders that cannot be written."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import samesong
from samesong._util.cache_folder import cache_folder

KERNELS = """
import numba

@numba.njit(cache=True)
def halve(value):
    return value / 2

def doubler():
    @numba.guvectorize(["void(float64[:], float64[:])"], "(n)->(n)", cache=True)
    def double(values, out):
        out[0] = 2 * values[0]
    return double
"""
# Root without this capability heeds permissions, as any user does.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
PLACES = ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "MPLCONFIGDIR")


def python(*arguments, cwd, under=(), **variables):
    environment = {name: value for name, value in os.environ.items() if name not in PLACES}
    environment |= {name: str(value) for name, value in variables.items()}
    command = [*under, sys.executable, *arguments]
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.fixture
def run(tmp_path):
    """Runs a script beside a module of kernels, whose cache is `__pycache__`."""
    (tmp_path / "kernels.py").write_text(KERNELS)
    return lambda script, **how: python("-c", f"import samesong, kernels\n{script}", cwd=tmp_path, **how)


@pytest.mark.parametrize("module", ["samesong.features.network", "samesong_services.cli, onnxruntime"])
def test_telemetry_is_off_before_onnx_runtime_is_imported(module, tmp_path):
    (tmp_path / "onnxruntime.py").write_text(  # a stand-in, so that a failure reports to nobody
        "import os\n"
        "print(os.environ['ORT_DISABLE_TELEMETRY'], os.environ['HF_HUB_DISABLE_TELEMETRY'])\n"
        "InferenceSession = disable_telemetry_events = object\n"
    )
    switches = {"ORT_DISABLE_TELEMETRY": "", "HF_HUB_DISABLE_TELEMETRY": ""}
    assert python("-c", f"import {module}", cwd=tmp_path, **switches) == "1 1\n"


def test_a_gufunc_runs_with_one_process_s_kernel_and_another_s_wrapper(run, tmp_path):
    call = "print(kernels.doubler()([4.0]))"
    run(call)
    for file in tmp_path.glob("__pycache__/kernels.*.nb?"):  # the first's wrapper stays
        file.unlink()
    assert run(f"kernels.halve(1)\n{call}") == "[8.]\n"  # compiling more gives the kernel another symbol
    assert "saved" not in run(call, NUMBA_DEBUG_CACHE=1)


def test_a_kernel_runs_with_one_process_s_index_and_another_s_data(run, tmp_path):
    run("kernels.halve(3)")
    (index,) = tmp_path.glob("__pycache__/*.nbi")
    first = index.read_bytes()
    index.unlink()  # the second looked before the first had written
    run("kernels.halve(3j)")
    index.write_bytes(first)
    assert run("print(kernels.halve(3), len(kernels.halve.stats.cache_hits), *kernels.halve.signatures)") == (
        "1.5 1 (int64,)\n"
    )


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_truncated_cache_file_is_replaced(suffix, run, tmp_path):
    run("kernels.halve(3)")
    (file,) = tmp_path.glob(f"__pycache__/*.{suffix}")
    os.truncate(file, 40)
    script = "print(kernels.halve(3), len(kernels.halve.stats.cache_hits))"
    assert [run(script), run(script)] == ["1.5 0\n", "1.5 1\n"]


def test_a_read_only_install_and_home_extract_match_and_plot(songs, tmp_path):
    install, home, temporary = tmp_path / "install", tmp_path / "home", tmp_path / "tmp"
    shutil.copytree(
        Path(samesong.__file__).parent, install / "samesong", ignore=shutil.ignore_patterns("__pycache__")
    )
    home.mkdir()
    temporary.mkdir()
    for path in (home, install, *install.rglob("*")):
        path.chmod(0o555)
    command = ["compare", songs["one"], songs["one-cover"], "--plot", tmp_path / "plot.png", "--json"]
    output = python("-m", "samesong", *command, cwd=install, under=AS_A_USER, HOME=home, TMPDIR=temporary)
    assert json.loads(output)["verdict"] == "cover"
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    (private,) = temporary.iterdir()
    assert (private.stat().st_mode & 0o777, any(private.rglob("*.nbc"))) == (0o700, True)


@pytest.mark.parametrize("trap", ["open to others", "a link", "another's"])
def test_a_fallback_folder_that_is_not_private_is_not_used(trap, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr("samesong._util.cache_folder.user_cache_path", lambda name: tmp_path / "file" / name)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    lasting = cache_folder()
    assert (lasting.parent, cache_folder()) == (tmp_path, lasting)
    if trap == "open to others":
        lasting.chmod(0o777)
    elif trap == "a link":
        lasting.symlink_to(lasting.rename(tmp_path / "elsewhere"))
    elif os.geteuid() == 0:
        os.chown(lasting, 12345, 12345)
    else:
        pytest.skip("only root can give a folder away")
    instead = cache_folder()
    assert instead.resolve() != lasting.resolve()
    assert (instead.stat().st_mode & 0o777, instead.stat().st_uid) == (0o700, os.geteuid())

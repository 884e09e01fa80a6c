"""Every public call has a docstring with an example, and the examples run."""

import doctest
import importlib
import inspect
import shutil
import sys

import numpy as np
import pytest

import samesong

PACKAGES = ("samesong", "samesong.remote", "samesong.report", "samesong.analysis", "samesong.da_tacos")
# id, the song of conftest.SONGS, title, work
TRACKS = (
    ("original", "one", "Paper Moon", 1),
    ("cover", "one-cover", "Paper Moon (Live)", 1),
    ("other", "two", "Copper Wire", 2),
    ("other-cover", "two-cover", "Fil de cuivre", 2),
    ("unrelated", "three", "Tin Roof", 3),
)


def public_objects():
    """By name: what the packages export, and their classes' methods, where no base class has them already."""
    found = {}
    for package in map(importlib.import_module, PACKAGES):
        for one in (getattr(package, name) for name in getattr(package, "__all__", ())):
            if inspect.isfunction(one) or inspect.isclass(one):
                found[one.__name__] = one
            for name in vars(one) if inspect.isclass(one) else ():
                inherited = any(hasattr(base, name) for base in one.__bases__)
                if not (name.startswith("_") or inherited) and inspect.isfunction(getattr(one, name)):
                    found[f"{one.__name__}.{name}"] = getattr(one, name)
    return {name: one for name, one in found.items() if not (one.__doc__ or "").startswith("Internal:")}


PUBLIC = public_objects()


@pytest.fixture(scope="module")
def prepared(songs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    (folder / "Music").mkdir()
    for id, song, *_ in TRACKS:
        shutil.copy(songs[song], folder / f"Music/{id}.wav")
    rows = (f"{id},Music/{id}.wav,{title},{work}\n" for id, _, title, work in TRACKS)
    (folder / "tracks.csv").write_text("id,path,title,work\n" + "".join(rows))
    with samesong.Catalog(folder / "music.catalog") as catalog:
        catalog.add(folder / "tracks.csv", jobs=1)
    return folder


@pytest.mark.parametrize("name", [name for name, one in PUBLIC.items() if ">>>" in (one.__doc__ or "")])
def test_the_example_runs(name, prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(prepared, tmp_path / "here"))
    one, failures = PUBLIC[name], []
    with samesong.Catalog("music.catalog") as catalog:
        names = vars(sys.modules[one.__module__]) | {"samesong": samesong, "np": np, "catalog": catalog}
        example = doctest.DocTestParser().get_doctest(one.__doc__, names, name, None, None)
        runner = doctest.DocTestRunner(False, False, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
        runner.run(example, out=failures.append)
    assert not failures, "".join(failures)


@pytest.mark.parametrize("name", [name for name, one in PUBLIC.items() if inspect.isfunction(one)])
def test_a_call_describes_its_parameters_and_has_an_example(name):
    text = PUBLIC[name].__doc__ or ""
    described = {line.partition(":")[0].strip(" *") for line in text.splitlines()}
    assert described >= {"Examples", *inspect.signature(PUBLIC[name]).parameters} - {"self"}

import doctest
import shutil

import pytest

from samesong.da_tacos import collection, loading


@pytest.mark.parametrize("module", [collection, loading])
def test_the_examples_run(module, songs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Music").mkdir()
    shutil.copy(songs["one"], "Music/original.wav")
    failed, attempted = doctest.testmod(module)
    assert attempted > failed == 0

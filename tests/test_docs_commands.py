"""Runs the manual's blocks, a page at a time. Those that need servers run in tests/services."""

import os
import re
import shlex
import shutil
import sys

import manual
import pytest
from manual import BLOCKS, CODE, EXCUSES, ROOT

import samesong
from samesong.cli.app import run

LOCAL = [block for block in BLOCKS if block.language in CODE and not block.needs_servers]


def excused(command):
    return [(excuse, found) for excuse in EXCUSES if (found := re.match(excuse.pattern, command))]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = manual.lay_out(tmp_path_factory.mktemp("home"))
    with samesong.Catalog(folder / "samesong.catalog") as catalog:
        catalog.add(folder / "tracks.csv", folder / "Music", jobs=1)
    return folder


@pytest.fixture
def execute(home, tmp_path, monkeypatch):
    """Runs a command in a copy of the home folder. A plain `samesong` one runs in this process."""
    from huggingface_hub.constants import HF_HOME  # the transcription tests' download serves here too

    folder = shutil.copytree(home, tmp_path / "home", symlinks=True)
    monkeypatch.chdir(folder)
    variables = manual.environment(home) | {"HF_HOME": HF_HOME}
    variables["LOKY_MAX_CPU_COUNT"] = "1"  # workers take seconds to start
    for name in os.environ.keys() - variables.keys():
        monkeypatch.delenv(name)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("samesong.ingest.options.DEFAULT_MODEL", "openai/whisper-tiny")

    def call(command):
        if not command.startswith("samesong ") or re.search(r"[<>|&;$*]", command.partition(" #")[0]):
            manual.shell(command, folder, variables)
            return
        words = [os.path.expanduser(word) for word in shlex.split(command, comments=True)]  # noqa: PTH111
        monkeypatch.setattr(sys, "argv", words)
        with pytest.raises(SystemExit) as leaving:
            run()
        assert leaving.value.code == 0, command

    return call


@pytest.mark.parametrize("page", dict.fromkeys(block.page for block in LOCAL))
def test_a_page_runs_from_top_to_bottom(page, execute):
    if page == "README.md":  # its reader has no catalog yet
        shutil.rmtree("samesong.catalog")
    for block in (block for block in LOCAL if block.page == page):
        if block.language == "python":
            exec(compile(block.text, page, "exec"), {})
        else:
            for command in block.commands():
                if not excused(command):
                    execute(command)


@pytest.mark.parametrize("command", ["samesong info nobody", "samesong info --nothing", "false | true"])
def test_a_command_that_fails_is_noticed(execute, command):
    with pytest.raises(AssertionError):
        execute(command)


def test_every_excuse_is_needed_and_has_its_witness():
    commands = [command for block in LOCAL if block.language == "sh" for command in block.commands()]
    used = [pair for command in commands for pair in excused(command)]
    assert {excuse for excuse, _ in used} == set(EXCUSES)
    for excuse, found in used:
        assert found.expand(excuse.holds) in (ROOT / found.expand(excuse.witness)).read_text(), found.string


def test_no_command_hides_in_another_kind_of_block():
    for page, text in manual.PAGES.items():
        assert text.count("```") == 2 * len(manual.FENCE.findall(text)), page
    for block in BLOCKS:
        assert block.language in (*CODE, *manual.DATA), block
        if block.language not in CODE:
            assert not re.search(r"^\W*(samesong|make|docker|kubectl|import) ", block.text, re.M), block

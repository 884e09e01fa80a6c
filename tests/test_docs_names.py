"""What the manual names and links to exists, and it leaves out no command, option, setting or page."""

import inspect
import re

import pytest
import typer
from manual import BLOCKS, FENCE, PAGES, ROOT

import samesong
from samesong.cli.app import app
from samesong_services.cli import main as service_app
from samesong_services.runtime.settings import Settings

PROSE = {page: FENCE.sub("", text) for page, text in PAGES.items()}
SPANS = {
    page: [
        *re.findall(r"`([^`]+)`", PROSE[page]),
        *(one for block in BLOCKS if block[:2] == (page, "sh") for one in block.commands()),
    ]
    for page in PAGES
}
COMMANDS = {
    (program, name): {"--help", *(flag for one in command.params for flag in one.opts + one.secondary_opts)}
    for program, typed in (("samesong", app), ("samesong-service", service_app))
    for name, command in typer.main.get_command(typed).commands.items()
}
OPTIONS = {flag for flags in COMMANDS.values() for flag in flags if flag.startswith("--")}
OTHERS = re.compile(r"docker|kubectl|\S+/uv|--volumes$")  # their options are not ours

every_page = pytest.mark.parametrize("page", PAGES)


def flags(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


def links(page):
    return ["".join(found) for found in re.findall(r'\]\(([^)]+)\)|src="([^"]+)"', PROSE[page])]


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", PROSE[page], re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_links_resolve(page):
    for link in links(page):
        if not link.startswith("https://"):
            path, _, anchor = link.partition("#")
            target = ((ROOT / page).parent / path).resolve() if path else ROOT / page
            assert target.exists(), link
            assert not anchor or anchor in anchors(str(target.relative_to(ROOT))), link


def test_the_readme_leads_to_every_page():
    assert {*PAGES} - {*links("README.md")} == {"README.md"}


@every_page
def test_commands_and_options_exist(page):
    for span in SPANS[page]:
        if found := re.search(r"(?:^|client |do |=\S+ )(samesong(?:-service)?) ([a-z]+)([^#]*)", span):
            assert flags(found[3]) <= COMMANDS[found[1], found[2]], span
        elif not OTHERS.match(span):
            assert flags(span) <= COMMANDS.get(("samesong", span.split()[0]), OPTIONS), span


def test_every_command_and_option_is_described():
    spans = [span for page in PAGES for span in SPANS[page]]
    defaults = {flag.replace("--no-", "--") for flag in OPTIONS if flag.startswith("--no-")}
    missing = OPTIONS - defaults - flags(" ".join(spans))
    assert not missing
    listed = {span.split()[0] for span in SPANS["docs/command-line.md"]}
    assert not {name for program, name in COMMANDS if program == "samesong"} - listed


@every_page
def test_make_targets_and_variables_exist(page):
    rules = "".join(file.read_text() for file in (ROOT / "Makefile", *ROOT.glob("*.mk")))
    targets = " ".join(re.findall(r"^([a-z][\w -]*):", rules, re.MULTILINE)).split()
    assert {name for span in SPANS[page] for name in re.findall(r"\bmake ([a-z][\w-]*)", span)} <= {*targets}
    scripts = "".join(file.read_text() for file in (*ROOT.glob("benchmarks/*.py"), ROOT / "Makefile"))
    known = {*re.findall(r"SAMESONG_(\w+)", scripts), *map(str.upper, Settings.model_fields)}
    assert set(re.findall(r"SAMESONG_(\w+)", PAGES[page])) <= known


def test_the_table_of_settings_is_that_of_the_services():
    table = PROSE["docs/services.md"].partition("\n## Settings")[2].partition("\n## ")[0]
    names = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|([^|]*)", table, re.MULTILINE)))
    assert sorted(names) == sorted(map(str.upper, Settings.model_fields))


def test_python_calls_are_given_with_their_parameters():
    calls = re.findall(r"`(\.?)(\w+)\(([\w*, ]*)\)`", PROSE["docs/python.md"])
    assert len(calls) > 15
    for method, name, listed in calls:
        parameters = inspect.signature(getattr(samesong.Catalog if method else samesong, name)).parameters
        assert re.findall(r"\w+", listed) == [one for one in parameters if one != "self"], name


def test_the_headline_figures_are_those_of_the_benchmarks():
    def numbers(text):
        return set(re.findall(r"\d+(?:[,.]\d+)*", text))

    headlines = numbers(PROSE["README.md"].partition("\n## Figures")[2].partition("\n## ")[0])
    assert headlines
    assert not headlines - numbers(PROSE["docs/benchmarks.md"])

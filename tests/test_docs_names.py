"""What the manual names and links to exists, and it quotes the right numbers."""

import re
import runpy
import tomllib
from importlib import import_module

import pytest
import typer
from manual import BLOCKS, FENCE, PAGES, ROOT

from samesong.cli.app import app
from samesong_services.cli import main as service_app
from samesong_services.runtime.settings import ReviewSettings, Settings

expand = runpy.run_path(ROOT / "tools/manual_reference.py")["expand"]
PROSE = {page: FENCE.sub("", expand(text, (ROOT / page).parent)) for page, text in PAGES.items()}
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
OTHERS = re.compile(r"docker|kubectl|pg_\w+|\w+db |psql|\S+/uv|--volumes$")  # their options are not ours
NUMBER = r"\d+(?:[,.]\d+)*"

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
        if found := re.search(r"(?:^|client |do |=\S+ )(samesong(?:-service)?) ([a-z][a-z-]*)([^#]*)", span):
            assert flags(found[3]) <= COMMANDS[found[1], found[2]], span
        elif not OTHERS.match(span):
            assert flags(span) <= COMMANDS.get(("samesong", span.split()[0]), OPTIONS), span


def test_the_reference_has_every_command_with_its_options():
    sections = re.findall(r"^## (\S+) (\S+)$([^#]*)", PROSE["docs/reference/commands.md"], re.MULTILINE)
    listed = {
        (program, name): flags(" ".join(re.findall(r"^\| `(.*?)`", text, re.M)))
        for program, name, text in sections
    }
    assert listed == {command: flags(" ".join(known)) - {"--help"} for command, known in COMMANDS.items()}


def test_the_reference_has_every_call_and_message():
    contracts = "".join(file.read_text() for file in ROOT.glob("protos/**/*.proto"))
    page = PROSE["docs/reference/protos.md"]
    assert sorted(re.findall(r"^### (\w+)", page, re.M)) == sorted(
        re.findall(r"^(?:service|message|enum) (\w+)", contracts, re.M)
    )
    calls = re.findall(r"^\| `(\w+)` \| (stream )?\[(\w+)\]\S+ \| (stream )?\[(\w+)", page, re.M)
    assert sorted(calls) == sorted(
        re.findall(r"rpc (\w+)\((stream )?(\w+)\) returns \((stream )?(\w+)", contracts)
    )


@every_page
def test_make_targets_and_variables_exist(page):
    rules = "".join(file.read_text() for file in (ROOT / "Makefile", *ROOT.glob("*.mk")))
    targets = " ".join(re.findall(r"^([a-z][\w -]*):", rules, re.MULTILINE)).split()
    assert {name for span in SPANS[page] for name in re.findall(r"\bmake ([a-z][\w-]*)", span)} <= {*targets}
    scripts = "".join(file.read_text() for file in (*ROOT.glob("benchmarks/*.py"), ROOT / "Makefile"))
    known = {
        *re.findall(r"SAMESONG_(\w+)", scripts),
        *map(str.upper, Settings.model_fields | ReviewSettings.model_fields),
    }
    assert set(re.findall(r"SAMESONG_(\w+)", PAGES[page])) <= known


def test_the_map_has_the_layers_in_their_order():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    [layers] = [one["layers"] for one in contracts if one["type"] == "layers"]
    drawn = re.findall(r"^\| (`.*?) \|", PAGES["docs/map.md"], re.MULTILINE)
    assert [re.findall(r"\w+", row) for row in drawn] == [re.findall(r"\w+", layer) for layer in layers]


@pytest.mark.parametrize("page", ["docs/map.md", "docs/contributing.md"])
def test_source_files_exist(page):
    for span in SPANS[page]:
        if re.fullmatch(r"[\w/]+\.py", span):
            assert (ROOT / span).exists() or (ROOT / "shared/samesong" / span).exists(), span


def wrong_constants(text):
    """The constants that differ from their number. A comment names each, after the number or in its row."""
    inline = re.findall(rf"({NUMBER})<!--([\w.]+):(\S+?)-->", text)
    rows = re.findall(r"^\|[^|]*\|([^|]*)\|.*<!-- ([\w.]+):(\S+) -->", text, re.MULTILINE)
    assert len(inline) + len(rows) == len(re.findall(r"<!-- ?samesong\w*\.[\w.]+:", text))
    wrong = []
    for cell, module, expression in inline + rows:
        number, unit = re.search(rf"({NUMBER}) ?([MG]iB)?", cell).groups()
        stated = float(number.replace(",", "")) * {None: 1, "MiB": 1 << 20, "GiB": 1 << 30}[unit]
        if stated != eval(expression, dict(vars(import_module(module)))):
            wrong.append(expression)
    return wrong


@every_page
def test_numbers_equal_the_constants_that_they_name(page):
    assert not wrong_constants(PAGES[page])


def test_every_limit_names_its_constant():
    rows = re.findall(r"^\| (.*?) \|[^|]*\d[^|]*\|([^|]*)\|$", PAGES["docs/limits.md"], re.MULTILINE)
    assert [what for what, notes in rows if "<!--" not in notes] == ["`year`"]


def test_another_constants_value_is_noticed():
    assert wrong_constants(PAGES["docs/limits.md"].replace("| 4 hours", "| 5 hours")) == ["MAX_HOURS"]
    assert wrong_constants(PAGES["docs/queries.md"].replace("0.8<!--", "0.1<!--")) == ["COVER"]


def wrong_figures(readme, benchmarks):
    """The README's figures that are not those of the benchmarks' `row; column` in the comment after them."""
    cells = {}
    for table in re.findall(r"(?:^\|.*\n)+", re.sub("[`*]", "", benchmarks), re.MULTILINE):
        header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
        cells |= {f"{row[0]}; {name}": cell for row in rows for name, cell in zip(header, row, strict=True)}
    section = readme.partition("\n## Figures")[2].partition("\n## ")[0]
    values = " ".join(re.findall(r"^\|[^|]*(.*)", section, re.MULTILINE))
    figures = re.findall(rf"\b({NUMBER})(?:<!--(.*?)-->)?", values)
    assert figures
    return [figure for figure, place in figures if re.findall(NUMBER, cells.get(place, ""))[:1] != [figure]]


def test_the_headline_figures_are_those_of_the_rows_that_they_quote():
    assert not wrong_figures(PAGES["README.md"], PAGES["docs/benchmarks.md"])


@pytest.mark.parametrize(
    ("cell", "wrong"),
    [
        ("0.9<!--small; MAP-->", []),
        ("0.6<!--small; MAP-->", ["0.6"]),
        ("0.9<!--small; Recall-->", ["0.9"]),
        ("0.9", ["0.9"]),
    ],
)
def test_a_figure_of_another_cell_is_noticed(cell, wrong):
    benchmarks = "| Set | MAP | Recall |\n|---|---|---|\n| small | 0.9 | 0.8 |\n| large | 0.6 | 0.5 |\n"
    assert wrong_figures(f"\n## Figures\n| MAP | {cell} |\n", benchmarks) == wrong

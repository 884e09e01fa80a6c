"""Generates the manual's reference from the code, as Markdown. Two kinds of line in a page are replaced:

    <!-- generated: NAME -->     by what the function NAME of this module gives
    - [Title](path/to/file)      by a section: a module's docstring, or a .proto file's contents

On a code host the first is hidden, and the second leads to the same text in its source.
"""

import ast
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import typer
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorSet
from prometheus_client.metrics import MetricWrapperBase

from samesong.cli.app import app
from samesong.ingest.headers import _HEADERS
from samesong_services.cli import main as service_app
from samesong_services.runtime import metrics as service_metrics
from samesong_services.runtime.settings import ReviewSettings, Settings

ROOT = Path(__file__).resolve().parents[1]


def expand(markdown: str, folder: Path) -> str:
    """A page that lies in `folder`, with its generated parts filled in."""
    generators = {one.__name__: one for one in (commands, settings, metrics, headers)}

    def section(line: re.Match[str]) -> str:
        source = (folder / line[2]).resolve()
        parts = contract(source) if source.suffix == ".proto" else [docstring(source)]
        return "\n\n".join([f"## {line[1]}", *parts]) + "\n"

    markdown = re.sub(r"(?m)^<!-- generated: (\w+) -->$", lambda line: generators[line[1]](), markdown)
    return re.sub(r"(?m)^- \[([^]]+)\]\((\S+\.(?:py|proto))\)$", section, markdown)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(" ".join(cell.split()) for cell in line) + " |" for line in lines)


def docstring(module: Path) -> str:
    return ast.get_docstring(ast.parse(module.read_text("utf-8")), clean=False) or ""


def commands() -> str:
    parts = []
    for program, typed in (("samesong", app), ("samesong-service", service_app)):
        for name, command in typer.main.get_command(typed).commands.items():
            parts += [f"## {program} {name}", command.help]
            if command.params:
                parts.append(table(("Takes", "Meaning", "Default"), map(_parameter, command.params)))
    return "\n\n".join(parts)


def _parameter(one: Any) -> tuple[str, str, str]:
    if one.param_type_name == "argument":
        usage = one.name.upper() + "..." * (one.nargs != 1)
    else:
        usage = f"{' / '.join(one.opts + one.secondary_opts)} {one.metavar or ''}".strip()
    meaning, _, stated = (one.help or "").partition("[default: ")
    if one.required:
        default = "required"
    elif stated or isinstance(one.show_default, str):
        default = stated.removesuffix("]") or one.show_default
    elif one.secondary_opts:
        default = f"`{(one.opts if one.default else one.secondary_opts)[0]}`"
    else:
        default = f"`{getattr(one.default, 'value', one.default)}`" if one.default else ""
    return f"`{usage}`", meaning, f"`{one.envvar}`, or else {default}" if one.envvar else default


def settings() -> str:
    def default(field: Any) -> str:
        if field.is_required():
            return "required"
        values = field.default if isinstance(field.default, list) else [field.default]
        return ", ".join(f"`{value}`" for value in values if value is not None)

    fields = (Settings.model_fields | ReviewSettings.model_fields).items()
    rows = ((f"`SAMESONG_{name.upper()}`", default(field), field.description or "") for name, field in fields)
    return table(("Variable", "Default", "Meaning"), rows)


def metrics() -> str:
    rows = []
    for metric in vars(service_metrics).values():
        if isinstance(metric, MetricWrapperBase):
            [family] = metric.describe()
            name = family.name + "_total" * (family.type == "counter")
            rows.append((f"`{name}`", family.type, ", ".join(metric._labelnames), family.documentation))
    return table(("Metric", "Type", "Labels", "Meaning"), rows)


def headers() -> str:
    rows = ((f"`{field}`", names.replace("|", ", ")) for field, names in _HEADERS.items() if names)
    return table(("Field", "Other headers"), rows)


def contract(proto: Path) -> Iterator[str]:
    """The services, messages and enums of a .proto file, with their comments."""
    with tempfile.NamedTemporaryFile() as output:
        protoc = [sys.executable, "-m", "grpc_tools.protoc", f"--proto_path={ROOT / 'protos'}"]
        subprocess.run([*protoc, "--include_source_info", f"-o{output.name}", proto], check=True)
        [file] = FileDescriptorSet.FromString(output.read()).file
    comments = {tuple(place.path): place.leading_comments for place in file.source_code_info.location}

    def link(name: str, prefix: str = "") -> str:
        name = name.rpartition(".")[2]
        return f"{prefix}[{name}](#{name.lower()})"

    def call(method: Any, _: Any) -> tuple[str, ...]:
        request = link(method.input_type, "stream " * method.client_streaming)
        return request, link(method.output_type, "stream " * method.server_streaming)

    def kind(field: Any, message: Any) -> tuple[str, ...]:
        for entry in message.nested_type:
            if entry.options.map_entry and field.type_name.endswith(f".{entry.name}"):
                return ("map from " + " to ".join(kind(part, entry)[0] for part in entry.field),)
        prefix = "repeated " * (field.label == field.LABEL_REPEATED) + "optional " * field.proto3_optional
        scalar = FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
        return (link(field.type_name, prefix) if field.type_name else prefix + scalar,)

    # A comment's path is made of field numbers of descriptor.proto. Each kind has its members in field 2.
    for number, definitions, members, header, cells in (
        (6, file.service, "method", ("Call", "Request", "Response"), call),
        (4, file.message_type, "field", ("Field", "Type"), kind),
        (5, file.enum_type, "value", ("Value", "Number"), lambda value, _: (str(value.number),)),
    ):
        for i, definition in enumerate(definitions):
            yield f"### {definition.name}\n\n{comments[number, i]}"
            rows = [
                (f"`{member.name}`", *cells(member, definition), comments[number, i, 2, j])
                for j, member in enumerate(getattr(definition, members))
            ]
            yield table((*header, "Meaning"), rows) if rows else ""

"""Prints docs/reference.md, from the commands and the manifest as the code defines them."""

import json
from collections.abc import Iterator
from typing import Any

import click

from harness.cli import COMMANDS, main
from harness.manifest import json_schema

Schema = dict[str, Any]
SCHEMA: Schema = json.loads(json_schema())
OPENING = """# Reference

`make format` generates this page from the code.

Runs live in `./.harness`, or in `$HARNESS_HOME`. `RUN` defaults to the latest. `PROBLEM` is a
folder, or the name of a bundled problem. With `--json`, standard output is one JSON value and
progress goes to standard error. The exit code is 0 when done, 1 on a fault, 2 on bad input and 130
when interrupted.

## problem.yaml

`--set KEY=VALUE` overrides any key. `null` turns a cap off.

| key | default | meaning |
| --- | --- | --- |"""


def keys(section: Schema, prefix: str = "") -> Iterator[str]:
    for name, field in section["properties"].items():
        inner = _section_of(field)
        if "description" in field:
            shown = f"`{json.dumps(field['default'])}`" if "default" in field else ""
            default = "required" if name in section.get("required", ()) else shown
            yield f"| `{prefix}{name}` | {default} | {' '.join(field['description'].split())} |"
        if inner:
            entry = "[]" if "items" in field else ".NAME" if "additionalProperties" in field else ""
            yield from keys(inner, f"{prefix}{name}{entry}.")


def _section_of(field: Schema) -> Schema | None:
    options = (
        field,
        field.get("items"),
        field.get("additionalProperties"),
        *field.get("anyOf", ()),
    )
    names = (each["$ref"] for each in options if isinstance(each, dict) and "$ref" in each)
    return next((SCHEMA["$defs"][name.rpartition("/")[2]] for name in names), None)


def commands() -> Iterator[str]:
    root = click.Context(main, info_name="harness", terminal_width=100)
    for name in COMMANDS:
        command = main.get_command(root, name)
        assert command
        text = command.get_help(click.Context(command, root, name, help_option_names=[]))
        yield f"\n## harness {name}\n\n```text\n{text}\n```"


if __name__ == "__main__":
    print(OPENING, *keys(SCHEMA), *commands(), sep="\n")

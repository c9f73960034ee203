"""Fill in the tables of reference/keys.md.

A line `<!-- keys FILE PREFIX OTHER... -->` becomes a table of the keys in conf/FILE.yaml, which
stand under PREFIX (`.` for none). A key's meaning is the comment beside or above it, and what it
takes comes from the settings type that validates it. Values that differ in the OTHER files of
the same group are given too.
"""

import re
from collections.abc import Iterator
from functools import cache
from inspect import signature
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

import yaml
from mkdocs.plugins import get_plugin_logger
from pydantic import TypeAdapter

from mammostyle.config.composition import CONF
from mammostyle.models import model_type

log = get_plugin_logger("keys")

Schema = dict[str, Any]
SET_BY_GROUP = ("model.name", "logger.kind")
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
TYPES = {"string": "text", "array": "list", "object": "keys", "boolean": "true, false"}


class Key(NamedTuple):
    default: str
    meaning: str


def on_page_markdown(markdown: str, **_: object) -> str:
    return re.sub(r"<!-- keys (.+) -->", lambda match: table(*match[1].split()), markdown)


def table(name: str, prefix: str, *others: str) -> str:
    file = CONF / f"{name}.yaml"
    variants = {other: dict(read_keys(file.with_stem(other))) for other in others}
    rows = ["| Key | Default | Meaning |", "|---|---|---|"]
    for local, key in read_keys(file):
        dotted = f"{prefix}.{local}".lstrip(".")
        if dotted in SET_BY_GROUP:
            continue
        if not key.meaning:
            log.warning(f"{dotted} has no comment in conf/{name}.yaml.")
        default = f"`{key.default}`" if key.default else ""
        if differing := [
            f"{other}: `{keys[local].default}`"
            for other, keys in variants.items()
            if keys.get(local, key).default != key.default
        ]:
            default = "<br>".join([f"{file.stem}: {default}", *differing])
        takes = allowed(schema_of(dotted, name))
        rows.append(f"| `{dotted}` | {default} | {key.meaning}<br><small>{takes}</small> |")
    return "\n".join(rows)


def read_keys(file: Path) -> Iterator[tuple[str, Key]]:
    text = file.read_text(encoding="utf-8")
    lines = text.splitlines()

    def comment(row: int) -> str:
        if beside := lines[row].partition(" # ")[2]:
            return beside
        above: list[str] = []
        while (row := row - 1) >= 0 and lines[row].lstrip().startswith("# "):
            above.insert(0, lines[row].lstrip()[2:])
        return " ".join(above)

    def walk(section: yaml.Node, prefix: str) -> Iterator[tuple[str, Key]]:
        for name, value in section.value:
            meaning, start, end = comment(name.start_mark.line), value.start_mark, value.end_mark
            if name.value == "defaults":
                continue
            if not (isinstance(value, yaml.MappingNode) and value.value):
                yield prefix + name.value, Key(text[start.index : end.index], meaning)
            elif " # " in lines[name.start_mark.line] or value.flow_style:  # Described as a whole.
                yield prefix + name.value, Key("", meaning)
            else:
                yield from walk(value, f"{prefix}{name.value}.")

    return walk(yaml.compose(text), "")


def schema_of(key: str, file: str) -> Schema:
    """The JSON schema of the dotted `key`, in the settings that `file` is validated as."""
    group, _, option = file.partition("/")
    if group == "model" and key.startswith("model."):
        candidates, key = [model_type(option).settings_type], key.removeprefix("model.")
    else:
        verb = "train" if option else file
        verbs = [verb, "evaluate_files"] if verb == "evaluate" else [verb]
        workflows = (resolve_name(f"mammostyle.workflows.{each}:{each}") for each in verbs)
        candidates = [next(iter(signature(w).parameters.values())).annotation for w in workflows]
    for kind in candidates:
        if found := descend(json_schema(kind), key.split(".")):
            return found
    log.warning(f"{key} of conf/{file}.yaml is in no settings type.")
    return {}


@cache
def json_schema(kind: type) -> Schema:
    """With each reference replaced by what it names."""
    schema = TypeAdapter(kind).json_schema()

    def inlined(node: Any) -> Any:
        if isinstance(node, dict):
            node = schema["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
            return {name: inlined(value) for name, value in node.items()}
        return [inlined(each) for each in node] if isinstance(node, list) else node

    return inlined(schema)


def descend(schema: Schema, path: list[str]) -> Schema | None:
    for name in path:
        schema = schema.get("properties", {}).get(name) or schema.get("additionalProperties")
        if not isinstance(schema, dict):
            return None
    return schema


def allowed(schema: Schema) -> str:
    if "anyOf" in schema:
        return ", ".join(dict.fromkeys(map(allowed, schema["anyOf"])))
    if choices := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return ", ".join(f"`{each}`" for each in choices)
    kind = "path" if schema.get("format") == "path" else schema.get("type", "")
    bounds = [f"{sign}&nbsp;{schema[name]:,}" for name, sign in BOUNDS.items() if name in schema]
    return f"{TYPES.get(kind, kind)} {' and '.join(bounds)}".strip()

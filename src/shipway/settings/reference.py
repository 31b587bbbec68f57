"""Describe the settings from their model, as a JSON Schema and as a reference page.

A key's description is the text below its field.
"""

import ast
import functools
import inspect
import itertools
import json
import textwrap
import typing
from collections.abc import Iterator
from typing import Any, Literal

import msgspec

from shipway.project.platforms import PLATFORMS, Platform
from shipway.project.schema import Table, is_table, kinds_of, options_of
from shipway.settings.model import Settings

_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number"}
_DRAFT = "http://json-schema.org/draft-07/schema#"


@functools.cache
def _descriptions(table: type[Table]) -> dict[str, str]:
    found = {}
    for each in reversed([each for each in table.__mro__ if issubclass(each, Table)]):
        body = typing.cast(ast.ClassDef, ast.parse(textwrap.dedent(inspect.getsource(each))).body[0]).body
        for field, text in itertools.pairwise(body):
            if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr) and isinstance(text.value, ast.Constant):
                found[ast.unparse(field.target)] = " ".join(str(text.value.value).split())
    return found


def _choices(expected: Any) -> Iterator[Any]:
    """The options of a union, with the built-in kinds in place of their base class."""
    for option in options_of(expected):
        kinds = kinds_of(option) if is_table(option) else None
        yield from map(kinds.load, kinds.built_in) if kinds else [option]


def _name(table: type[Table]) -> str:
    return f"{table.__module__.split('.')[1]}.{table.__name__}"


def _default(field: msgspec.structs.FieldInfo) -> Any:
    """Return the default to document, or None if leaving the key out means nothing in particular."""
    if isinstance(field.default, str | int | float):
        return field.default
    return list(field.default) if isinstance(field.default, tuple) and field.default else None


def _schema(expected: Any, tables: dict[str, Any]) -> dict[str, Any]:
    choices: list[dict[str, Any]] = []
    for option in _choices(expected):
        origin, arguments = typing.get_origin(option), typing.get_args(option)
        if origin is tuple:  # One value stands for a list of one.
            item = _schema(arguments[0], tables)
            choices += [{"type": "array", "items": item}, item]
        elif origin is dict:
            choices.append({"type": "object", "additionalProperties": _schema(arguments[1], tables)})
        elif origin is Literal:
            choices.append({"enum": list(arguments)})
        elif option is Platform:  # Other ecosystems' spellings are taken too.
            choices += [{"enum": list(PLATFORMS)}, {"type": "string"}]
        elif is_table(option):
            if _name(option) not in tables:
                tables[_name(option)] = _table_schema(option, tables)
            choices.append({"$ref": f"#/definitions/{_name(option)}"})
        else:
            choices.append({} if option is object else {"type": _JSON_TYPES[option]})
    return choices[0] if len(choices) == 1 else {"anyOf": choices}


def _table_schema(table: type[Table], tables: dict[str, Any]) -> dict[str, Any]:
    tag = table.__struct_config__.tag
    properties: dict[str, Any] = {"kind": {"const": tag}} if tag else {}
    required = list(properties)
    for field in msgspec.structs.fields(table):
        schema = _schema(table.written_as.get(field.name, field.type), tables)
        # This draft ignores whatever stands beside a reference.
        schema = {"allOf": [schema]} if "$ref" in schema else schema
        default = {} if _default(field) is None else {"default": _default(field)}
        properties[field.encode_name] = {"description": _descriptions(table)[field.name], **schema, **default}
        if field.required:
            required.append(field.encode_name)
    schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    if required and "extends" in properties:  # It may inherit them.
        schema |= {"required": [], "anyOf": [{"required": required}, {"required": ["extends"]}]}
    return schema


def schemas() -> dict[str, dict[str, Any]]:
    """Return the JSON Schemas, by file name."""
    tables: dict[str, Any] = {}
    own = {"$schema": _DRAFT, "title": "Shipway's settings", **_table_schema(Settings, tables), "definitions": tables}
    tool = {"properties": {"shipway": {"$ref": "shipway.schema.json"}}}
    return {"shipway.schema.json": own, "pyproject.schema.json": {"$schema": _DRAFT, "properties": {"tool": tool}}}


def _type_text(expected: Any) -> str:
    words = []
    for option in _choices(expected):
        origin, arguments = typing.get_origin(option), typing.get_args(option)
        if origin in (tuple, dict):
            container, item = ("list", arguments[0]) if origin is tuple else ("table", arguments[1])
            words.append(f"{container} of ({_type_text(item)})")
        elif origin is Literal:
            words += [f"`{each}`" for each in arguments]
        elif option is Platform:
            words.append("platform")
        else:
            words.append("table" if is_table(option) else _JSON_TYPES.get(option, "setting"))
    return " or ".join(
        dict.fromkeys(each if " or " in each else each.replace("(", "").replace(")", "") for each in words)
    )


def _nested(expected: Any, key: str) -> Iterator[tuple[type[Table], str]]:
    for option in _choices(expected):
        origin, arguments = typing.get_origin(option), typing.get_args(option)
        if origin is tuple:
            yield from _nested(arguments[0], f"{key}[]")
        elif origin is dict:
            yield from _nested(arguments[1], f"{key}.NAME")
        elif origin is None and is_table(option):
            yield option, key


def _sections(table: type[Table], key: str, seen: set[type[Table]]) -> Iterator[str]:
    """Yield the page's sections for a table and those within it. Keys that several kinds share come first, once."""
    if table in seen or table is Table:
        return
    seen.add(table)
    base = typing.cast(type[Table], table.__base__)
    yield from _sections(base, key, seen)
    own = [field for field in msgspec.structs.fields(table) if field.name not in base.__struct_fields__]
    kinds = sorted(str(each.__struct_config__.tag) for each in table.__subclasses__())
    if table.__subclasses__():
        which = ", of every kind" if base is Table else f", for {', '.join(kinds)}"
    elif table.__struct_config__.tag:
        which = f', with `kind = "{table.__struct_config__.tag}"`'
    else:
        which = f", with `{own[0].encode_name}`" if own and own[0].required else ""
    rows = [
        f"| `{field.encode_name}` | {_type_text(table.written_as.get(field.name, field.type))} | "
        f"{'required' if field.required else '' if _default(field) is None else f'`{json.dumps(_default(field))}`'} | "
        f"{_descriptions(table)[field.name]} |"
        for field in own
    ]
    if rows:
        yield "\n".join(
            [f"## `{key}`{which}", "", "| Key | Type | Default | Meaning |", "| --- | --- | --- | --- |", *rows]
        )
    for field in own:
        for inner, place in _nested(field.type, f"{key}.{field.encode_name}".removeprefix("tool.shipway.")):
            yield from _sections(inner, place, seen)


def files() -> dict[str, str]:
    head = (
        "# Settings reference\n\nThis page has every key. "
        "`models.NAME` has the keys of\n`deps.NAME`. [Settings](settings.md) and the pages that it links explain them."
    )
    described = schemas()  # It imports every kind, which the page's headings count on.
    page = "\n\n".join([head, *_sections(Settings, "tool.shipway", set())]) + "\n"
    return {"reference.md": page} | {name: json.dumps(schema, indent=1) + "\n" for name, schema in described.items()}

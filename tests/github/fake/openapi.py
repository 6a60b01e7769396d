"""Checks requests and answers against GitHub's OpenAPI description."""

import functools
import json
from pathlib import Path

import msgspec

DESCRIPTION = Path(__file__).parents[3] / ".tools" / "api.github.com.json"

_PLACEHOLDERS = {"integer": 1, "number": 1, "boolean": False, "array": [], "string": "x", "object": {}}


@functools.cache
def _description():
    """Parts stay unparsed until they are needed."""
    top = msgspec.json.decode(DESCRIPTION.read_bytes(), type=dict[str, msgspec.Raw])
    parts = msgspec.json.decode(top["components"], type=dict[str, dict[str, msgspec.Raw]])
    return parts | {"paths": msgspec.json.decode(top["paths"], type=dict[str, msgspec.Raw])}


@functools.cache
def _component(reference):
    kind, name = reference.split("/")[-2:]
    return _inlined(msgspec.json.decode(_description()[kind][name]))


def _inlined(node):
    if isinstance(node, list):
        return [_inlined(each) for each in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return _component(node["$ref"])
    if node.get("nullable") and "enum" in node:  # GitHub means null to be allowed there
        node = node | {"enum": [*node["enum"], None]}
    return {key: _inlined(value) for key, value in node.items() if key not in ("examples", "example", "discriminator")}


@functools.cache
def operation(verb, template):
    """One operation, or None where the description is not at hand."""
    if not DESCRIPTION.exists():
        return None
    return Operation(_inlined(msgspec.json.decode(_description()["paths"][template])[verb.lower()]))


class Operation:
    def __init__(self, described):
        self._described = described
        self._valid = set()

    def request_faults(self, query, body):
        schemas = {each["name"]: each["schema"] for each in self._described["parameters"] if each["in"] == "query"}
        faults = [f"no query parameter `{name}`" for name in query if name not in schemas]
        for name in query.keys() & schemas.keys():
            number = schemas[name].get("type") == "integer" and query[name].isdecimal()
            faults += _faults(schemas[name], int(query[name]) if number else query[name])
        if described := self._described.get("requestBody"):
            if body is not None or described.get("required"):
                schema = described["content"]["application/json"]["schema"]
                faults += [*_faults(schema, body), *_undeclared(schema, body)]
        elif body is not None:
            faults.append("it takes no body")
        return faults

    def answer(self, status, value):
        """The answer with all its required fields, and what is wrong with it."""
        described = self._described["responses"].get(str(status))
        if described is None:
            return value, [f"it never answers {status}"]
        schema = described.get("content", {}).get("application/json", {}).get("schema")
        if schema is None or value is None:
            return value, []
        whole, key = _completed(schema, value), json.dumps(value)
        faults = [] if key in self._valid else [*_faults(schema, whole), *_undeclared(schema, value)]
        if not faults:
            self._valid.add(key)
        return whole, faults


def _faults(schema, value):
    from openapi_schema_validator import OAS30Validator

    return [f"{error.json_path}: {error.message[:200]}" for error in OAS30Validator(schema).iter_errors(value)]


def _branch(schema, value):
    """The alternative that describes an object."""
    options = schema.get("oneOf") or schema.get("anyOf") or schema.get("allOf")
    if "properties" in schema or not options:
        return schema
    return next((each for each in options if ("properties" in each) == isinstance(value, dict)), options[0])


def _undeclared(schema, value):
    """The description allows extra fields, which would let a misspelt one pass."""
    schema = _branch(schema, value)
    if isinstance(value, list):
        for each in value:
            yield from _undeclared(schema.get("items", {}), each)
    elif isinstance(value, dict) and (properties := schema.get("properties")):
        for key, each in value.items():
            yield from _undeclared(properties[key], each) if key in properties else [f"no field `{key}`"]


def _completed(schema, value):
    schema = _branch(schema, value)
    if isinstance(value, list):
        return [_completed(schema.get("items", {}), each) for each in value]
    if not isinstance(value, dict):
        return value
    properties = schema.get("properties", {})
    absent = {key: _placeholder(properties.get(key, {})) for key in schema.get("required", ()) if key not in value}
    return {key: _completed(properties.get(key, {}), each) for key, each in (absent | value).items()}


def _placeholder(schema):
    if schema.get("nullable") and "type" in schema and "enum" not in schema:
        return None
    schema = _branch(schema, {})
    if "enum" in schema:
        return schema["enum"][0]
    formats = {"date-time": "2026-01-01T00:00:00Z", "uri": "http://127.0.0.1/"}
    return formats.get(schema.get("format"), _PLACEHOLDERS[schema.get("type", "object")])

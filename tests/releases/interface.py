"""Every name that a user's scripts may rely on. It must run under the release and under today's code."""

import json
from contextlib import redirect_stdout
from io import StringIO

from django.core.management import call_command, get_commands, load_command_class
from django.test import Client
from django.urls import URLResolver, get_resolver

from ciwatch.demo.output import Case, install_step, pytest_step


def names(scratch):
    return {*_commands(), *_routes(get_resolver()), *_api(), *_metrics(), *_printed_fields(scratch)}


def _commands():
    for name, app in get_commands().items():
        if app != "ciwatch":
            continue
        yield f"command {name}"
        for action in load_command_class(app, name).create_parser("ciwatch", name)._actions:
            for flag in action.option_strings:
                yield f"command {name} {flag}"
            for choice in action.choices or ():
                yield f"command {name} {' '.join([*action.option_strings[-1:], str(choice)])}"


def _routes(resolver, prefix="route /"):
    for entry in resolver.url_patterns:
        path = f"{prefix}{entry.pattern}"
        if isinstance(entry, URLResolver):
            yield from _routes(entry, path)
        else:  # what a view calls its argument is no part of the address
            yield "/".join("*" if part.startswith("<") else part for part in path.split("/"))


def _get(path):
    return Client(headers={"Host": "localhost"}).get(path)


def _api():
    spec = _get("/api/v1/openapi.json").json()
    for path, methods in spec["paths"].items():
        for method, operation in methods.items():
            name = f"api {method.upper()} {path}"
            for parameter in operation.get("parameters", ()):
                yield f"{name} ?{parameter['name']}"
            for response in operation["responses"].values():
                for content in response.get("content", {}).values():
                    yield from _declared_fields(content["schema"], f"{name} ", spec["components"]["schemas"])


def _declared_fields(schema, prefix, definitions):
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    for name, field in schema.get("properties", {}).items():
        yield f"{prefix}.{name}"
        yield from _declared_fields(field, f"{prefix}.{name}", definitions)
    for inner in (schema.get("items"), schema.get("additionalProperties"), *schema.get("anyOf", ())):
        if isinstance(inner, dict):
            yield from _declared_fields(inner, prefix, definitions)


def _metrics():
    for line in _get("/metrics").text.splitlines():
        if line.startswith("# TYPE"):
            yield f"metric {line.split()[2]}"


def _printed_fields(scratch):
    tests = pytest_step([Case("tests/test_a.py::test_a", error="KeyError: 'a'")])
    setup = install_step({"torch": "2.5.1"}, "NVIDIA A100")
    (scratch / "job.log").write_text("\n".join([*setup.lines, *tests.lines]))
    (scratch / "results.json").write_text('[{"name": "step time", "unit": "ms", "value": 1}]')
    (scratch / "series.jsonl").write_text('{"id": "a", "values": [1, 1, 1]}')

    for command, file, *options in (
        ("inspect", "job.log", "--conclusion", "failure"),
        ("inspect", "results.json"),
        ("detect", "series.jsonl"),
    ):
        with redirect_stdout(StringIO()) as output:
            call_command(command, str(scratch / file), "--json", *options)
        yield from _fields(json.loads(output.getvalue()), f"json {command} ")


def _fields(value, prefix):
    if isinstance(value, list):
        for item in value:
            yield from _fields(item, prefix)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield f"{prefix}.{name}"
            yield from _fields(item, f"{prefix}.{name}")

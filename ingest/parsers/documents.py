"""XML and JSON as jobs leave them behind: cut short, appended to, or with colour codes in them."""

import io
import json
from collections.abc import Iterable
from string import whitespace
from typing import Any, NamedTuple, TypeAlias

from lxml import etree

from ingest.parsers.limits import MAX_JSON_DOCUMENTS, MAX_XML_TAGS
from ingest.parsers.patterns import Pattern
from ingest.parsers.text import HEAD_BYTES, decode

# A stranger's JSON, unchecked. A reader takes the fields that it expects, and its caller reports SHAPE_ERRORS.
Json = Any
SHAPE_ERRORS = (AttributeError, LookupError, TypeError, ValueError, OverflowError, OSError)
Element: TypeAlias = etree._Element

_XML_START = ("<?xml", "<!--", "<!DOCTYPE", "<testsuite", "<coverage")
# Colour codes in captured output are the usual reason that a whole report is not well-formed.
_FORBIDDEN_IN_XML = bytes(code for code in range(0x20) if code not in b"\t\n\r")
# github-action-benchmark keeps its history in a script that assigns one object.
_JSON_START = Pattern(r"""\s*(?:window\.BENCHMARK_DATA\s*=\s*)?(\{\s*["}]|\[\s*[\[{\]])""")
_JSON_TERMINATORS = ";\x1a"  # the end of a statement, and DOS's end of file
_SKIPPED_AT_ONCE = 200  # characters between two documents


class XmlDocument(NamedTuple):
    root: Element | None
    problems: list[str]
    reaches_end: bool = False  # the last closing tag of a JUnit file is there, so any damage is further up


class JsonDocuments(NamedTuple):
    documents: list[Json]
    problems: list[str]


def starts_like_xml(head: str) -> bool:
    return head.startswith(_XML_START)


def starts_like_json(head: str) -> bool:
    return bool(_JSON_START.match(head))


def parse_xml(data: bytes) -> XmlDocument:
    """As much as is well-formed, without namespaces."""
    text = _without_declaration(decode(data).lstrip("\ufeff"))
    if "<!ENTITY" in text[: text.find("<testcase")]:
        return XmlDocument(None, ["The XML declares entities, which are never expanded; write it without them."])

    if text.count("<") > MAX_XML_TAGS:
        return XmlDocument(None, [f"The XML has over {MAX_XML_TAGS:,} tags and was not read; split the file."])

    cleaned = text.encode().translate(None, _FORBIDDEN_IN_XML)
    parser = etree.XMLParser(recover=True, resolve_entities=False, no_network=True, remove_comments=True)
    try:
        root = etree.parse(io.BytesIO(cleaned), parser).getroot()
    except etree.XMLSyntaxError:
        root = None
    if root is None:
        return XmlDocument(None, ["The file is empty or not XML; check the step that writes it."])

    if root.tag.startswith("{"):
        for element in root.iter("{*}*"):
            element.tag = etree.QName(element).localname

    problems = []
    errors = parser.error_log.filter_from_fatals()
    if errors:
        first = errors[0]
        problems.append(f"The XML is broken at line {first.line} ({first.message.strip()}); what came before was read.")
    return XmlDocument(root, problems, reaches_end=cleaned.rstrip().endswith(b"</testsuites>"))


def _without_declaration(text: str) -> str:
    """The encoding that it names no longer holds once the text is decoded."""
    if not text.lstrip().startswith("<?xml"):
        return text
    return text[text.find(">") + 1 :]


def parse_json(text: str) -> JsonDocuments:
    """One document, or several, on lines of their own or simply appended."""
    start = _JSON_START.match(text[:HEAD_BYTES])
    position = start.start(1) if start else 0
    decoder = json.JSONDecoder()
    documents: list[Json] = []

    while position < len(text):
        if text[position].isspace() or text[position] in _JSON_TERMINATORS:
            ahead = text[position : position + _SKIPPED_AT_ONCE]
            position += max(1, len(ahead) - len(ahead.lstrip(whitespace + _JSON_TERMINATORS)))
            continue
        if len(documents) == MAX_JSON_DOCUMENTS:
            problem = f"Only the first {MAX_JSON_DOCUMENTS:,} JSON documents were read; split the file."
            return JsonDocuments(documents, [problem])

        try:
            document, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            problem = f"The JSON is broken at line {error.lineno} ({error.msg}); check what writes it."
            return JsonDocuments(documents, [problem])
        except (RecursionError, ValueError):
            problem = "The JSON is nested too deeply or holds an oversized number; check what writes it."
            return JsonDocuments(documents, [problem])
        documents.append(document)

    return JsonDocuments(documents, [])


def as_list(document: Json) -> list[Json]:
    return document if isinstance(document, list) else [document]


def records(documents: Iterable[Json]) -> list[Json]:
    """The items of documents that are lists, and the other documents themselves."""
    found = []
    for document in documents:
        found.extend(as_list(document))
    return found


def has_keys(document: Json, *keys: str) -> bool:
    return isinstance(document, dict) and all(key in document for key in keys)

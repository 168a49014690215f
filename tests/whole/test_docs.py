"""The manual's examples work, and it leaves nothing out."""

import re
import shlex
from io import BytesIO

import pytest
from django.core.management import load_command_class
from django.urls import resolve
from django.utils.text import slugify
from markdown_it import MarkdownIt

from ciwatch.home import ROOT
from dashboards.findings.kinds import FindingKind
from dashboards.reports import REPORTS
from ingest import settings_file
from ingest.parsers.files import read_file
from ingest.parsers.settings import Settings
from ingest.parsers.types import Category

PAGES = {path: path.read_text() for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
MANUAL = "\n".join(PAGES.values())
SOURCE = "\n".join(
    path.read_text() for name in ("ciwatch", "dashboards", "ingest") for path in (ROOT / name).rglob("*.py")
)


def examples(language):
    return [token.content for token in MarkdownIt().parse(MANUAL) if token.info == language]


def anchors(text):
    return {slugify(heading) for heading in re.findall(r"(?m)^#+ (.*)", text)}


def subclasses(parent):
    return {each for child in parent.__subclasses__() for each in (child, *subclasses(child))}


@pytest.mark.parametrize("example", examples("toml"), ids=lambda text: text.split()[0])
def test_a_configuration_example_loads(example):
    assert settings_file.parse(example.encode())


def test_the_example_rules_catch_their_lines():
    rules = settings_file.parse(next(each for each in examples("toml") if "rules.metric" in each).encode())["rules"]
    reading = read_file(BytesIO(b"CASE warmup OK\nthroughput: 903.5\n"), "job.log", rules=rules)
    assert [(test.id, test.outcome) for test in reading.sessions[0].tests] == [("warmup", "passed")]
    assert [(metric.benchmark, metric.value) for metric in reading.metrics] == [("train", 903.5)]


def test_the_example_table_is_a_dated_history():
    metrics = read_file(BytesIO(examples("csv")[0].encode()), "results.csv").metrics
    assert {(each.benchmark, each.unit, each.better, each.measured_at.day) for each in metrics} == {
        ("llama", *kind, day) for kind in (("tokens/s", "higher"), ("B", "lower")) for day in (1, 2)
    }


def test_every_example_command_is_accepted():
    shell = "\n".join(examples("sh"))
    commands = [*re.findall(r"(?m)(?:^ciwatch|\./run) (.*)", shell), *re.findall(r"`(?:ciwatch|\./run) (.*?)`", MANUAL)]
    ours = [words for line in commands if (words := shlex.split(line, True))[0] not in ("test", "bench", "--help")]
    assert len(ours) > 20
    for name, *arguments in ours:
        command = load_command_class("ciwatch", name)
        if arguments:
            command.create_parser("ciwatch", name).parse_args(arguments)


def test_every_example_address_has_a_route():
    paths = re.findall(r"CIWATCH_URL(/[\w/.]+)", MANUAL)
    assert {resolve(path).url_name for path in paths} == {
        "flaky",
        "problem-report",
        "results",
        "quarantine_plugin",
        "webhook",
    }


def test_every_setting_has_an_example():
    toml = "\n".join(examples("toml"))
    models = [model for model in subclasses(Settings) if not model.__module__.startswith("tests")]
    names = {
        *(section.name for section in settings_file.sections()),
        *(field for model in models for field in model.model_fields),
    }
    assert names - set(re.findall(r"(?m)(?:^|[\[.])(\w+)(?= =|[\].])", toml)) == set()


def test_every_variable_report_cause_and_alert_is_named():
    variables = set(re.findall(r'(?:environ\.get|environ\[|_flag|secret|variable)\(?"([A-Z_]+)"', SOURCE))
    internal = {"CIWATCH_DEMO", "DJANGO_SETTINGS_MODULE"}
    assert {*variables, *REPORTS, *Category, *FindingKind} - internal - set(re.findall(r"`([\w-]+)`", MANUAL)) == set()


def test_every_figure_on_a_page_has_its_definition():
    templates = "\n".join(path.read_text() for path in (ROOT / "templates").rglob("*.html"))
    terms = {*re.findall(r'term="([\w-]+)"', SOURCE), *re.findall(r'{% define "([\w-]+)"', templates)}
    assert len(terms) > 15
    assert terms - anchors(PAGES[ROOT / "docs/figures.md"]) == set()


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            path = (page.parent / target).resolve() if target else page
            assert path.exists(), (page.name, target)
            assert not anchor or anchor in anchors(PAGES[path]), (page.name, target, anchor)
    assert all((ROOT / path).exists() for path in re.findall(r"docs/\w+\.md", SOURCE))

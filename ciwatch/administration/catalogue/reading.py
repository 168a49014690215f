"""The editors of what is fetched, how it is read, and how long it is kept."""

from collections.abc import Sequence

from ciwatch import config as shell
from ciwatch.administration.catalogue.common import PATTERNS
from ciwatch.administration.editors import EntryList, Input, Table
from ciwatch.operations.retention import would_delete
from dashboards.kit import words
from ingest import config
from ingest.parsers.logs.rules import CauseRule, MetricRule, Rule, TestRule
from ingest.parsers.settings import laid_over

_NOUNS = {"logs": "log", "runs": "run", "alerts": "alert"}


def _rules(key: str, model: type[Rule], *, title: str, about: str, example: str, more: Sequence[Input]) -> EntryList:
    syntax = "RE2's syntax. It sees one line, without its timestamp or colours."
    return EntryList(
        slug=f"{key}-rules",
        title=title,
        about=about,
        noun=f"{key} rule",
        empty="None.",
        section=config.RULES,
        key=key,
        model=model,
        is_ordered=model is CauseRule,
        remark=lambda _rule: "The stored logs are being read again; what turns up in them is not alerted.",
        inputs=[Input("pattern", "Pattern", syntax, example, is_exact=True), *more],
    )


def _what_would_go(retention: shell.Retention) -> str:
    counts = would_delete(laid_over(shell.RETENTION.in_file(), retention))
    going = [words.count(number, _NOUNS[name]) for name, number in counts.items() if number]
    return f"This deletes {words.listing(going)} within seconds, for good." if going else ""


RULES = [
    _rules(
        "cause",
        CauseRule,
        title="Causes",
        about="A line that is why a job failed. Yours come before the built-in rules, and earlier ones win.",
        example=r"dataset mount \S+ is stale",
        more=[Input("category", "Category")],
    ),
    _rules(
        "test",
        TestRule,
        title="Tests",
        about="A line that gives a test's outcome, for a runner that ciwatch does not know. The group id names it.",
        example=r"^CASE (?P<id>\S+) OK$",
        more=[Input("outcome", "Outcome")],
    ),
    _rules(
        "metric",
        MetricRule,
        title="Metrics",
        about="A line that holds a measurement, in a group named value.",
        example=r"throughput: (?P<value>[\d.]+)",
        more=[
            Input("benchmark", "Benchmark", "Groups named benchmark, metric or unit overrule these three."),
            Input("metric", "Metric"),
            Input("unit", "Unit", example="tokens/s"),
            Input("better", "Which way is better"),
        ],
    ),
    _rules(
        "untested",
        Rule,
        title="Nothing was tested",
        about="A line by which a green job says that it tested nothing.",
        example="^No free GPU, skipping",
        more=[],
    ),
]
RETENTION = Table(
    slug="retention",
    title="Retention",
    about="What has no number of days is kept for ever. Benchmarks and daily totals always stay.",
    section=shell.RETENTION,
    model=shell.Retention,
    warning=_what_would_go,
    inputs=[
        Input("logs", "Days to keep logs", "Their causes and tests stay."),
        Input(
            "runs",
            "Days to keep runs",
            "With their jobs, logs and tests. Nightlies, flakes and their problems are judged on what is left.",
        ),
        Input("alerts", "Days to keep sent alerts and digests"),
    ],
)
ARTIFACTS = Table(
    slug="artifacts",
    title="Artifacts",
    about="One that is too large, or whose name is skipped, is never downloaded.",
    section=config.ARTIFACTS,
    model=config.Artifacts,
    inputs=[
        Input("max_mb", "Largest size (MB)"),
        Input("skip", "Skip", f"It replaces the default. {PATTERNS}"),
        Input("keep", "Keep, even if skipped", example="wheel-test-results"),
    ],
)
LINKS = Table(
    slug="links",
    title="Files that logs link to",
    about="They are fetched only under these prefixes. Status lists those that it keeps seeing.",
    section=config.LINKS,
    model=config.Links,
    inputs=[Input("allow", "Prefixes", "One on each line.", "https://ci-logs.example.com/PR/trainer/")],
)

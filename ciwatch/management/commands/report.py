from collections.abc import Sequence
from typing import Any

from django.core.management.base import CommandParser

from ciwatch.management import base
from ciwatch.terminal import print_table, say
from dashboards.kit import words
from dashboards.kit.reports import Column, Paging, Report
from dashboards.kit.scope import CARRIED, DEFAULT_WINDOW, MAX_PARAMETER_LENGTH, Scope
from dashboards.reports import COMMON_FILTERS, REPORTS, ReportSpec
from ingest.parsers.text import storable

TABLE_ROWS = 50  # about a screen


class Command(base.Command):
    """Print a report as a table, or as the JSON of GET /api/v1/NAME.

    ciwatch report queue --since 7d
    ciwatch report flaky --repo huggingface/trl --json
    ciwatch report failures --search DynamicCache
    ciwatch report problems --state muted --owner @org/team
    ciwatch report triage --repo huggingface/trl --pr 341
    """

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", choices=sorted(REPORTS), metavar="NAME", help=", ".join(sorted(REPORTS)))
        parser.add_argument("--repo", default="", help="OWNER/REPO; all by default")
        parser.add_argument("--since", default=DEFAULT_WINDOW, help="days, as in 30d (the default), a date, or all")
        parser.add_argument("--until", default="", metavar="DATE", help="the last day to cover; today by default")
        parser.add_argument("-q", "--search", default="", metavar="WORDS", help="words that a row must hold")
        parser.add_argument("--json", action="store_true", help="every row, with every field")
        for name in COMMON_FILTERS:
            parser.add_argument(f"--{name}", default="", help="a filter, for the reports that have it")
        parser.add_argument("--owner", default="", help="an assignee or an owner, for problems")
        parser.add_argument("--pr", default="", metavar="NUMBER", help="the pull request, for triage and training")
        parser.add_argument("--commit", default="", metavar="SHA", help="or the commit")
        parser.add_argument("--branch", default="", help="for branch; the default branch unless given")

    def handle(self, name: str, json: bool, search: str, **options: Any) -> None:
        spec = REPORTS[name]
        parameters = (*CARRIED, "owner", "pr", "commit", "branch", *COMMON_FILTERS)
        scope = Scope.of({key: options[key] for key in parameters})
        report = spec.run(
            scope, Paging(limit=None if json else TABLE_ROWS, search=storable(search, MAX_PARAMETER_LENGTH))
        )

        if scope.is_past and spec.is_about_now:
            say("This report is about now, so --until does not apply.")

        if json:
            print(report.model_dump_json(ensure_ascii=True))
        elif spec.rows:
            _print_rows(report, spec, search, scope.is_all_time and not report.until)
            for remark in report.remarks():
                say(remark)
        else:
            _print_figures(report)


def _print_figures(report: Report) -> None:
    figures = [(name, words.plain(value)) for name, value in report if name != "total" and value is not None]
    print_table(["Figure", "Value"], figures)


def _cells(row: object, columns: Sequence[Column]) -> list[str]:
    return [column.words_for(row) for column in columns]


def _print_rows(report: Report, spec: ReportSpec, search: str, is_all_time: bool) -> None:
    rows = getattr(report, spec.rows)
    if headline := report.headline():
        say(headline)
        if not rows:
            return
    if not rows and is_all_time:
        say("Nothing matches; try fewer words." if search else "Nothing is stored for it; try `ciwatch sync` first.")
        return

    days = f"from {report.since} to {report.until}" if report.until else f"since {report.since}"
    if not rows and search:
        say(f"Nothing matches {days}; try fewer words, or a longer --since.")
        return
    if not rows:
        say(f"Nothing {days}; try a longer --since, or `ciwatch sync` first.")
        return

    columns = spec.search_columns if search.strip() and spec.search_columns else spec.columns
    titles = [column.title for column in columns]
    numeric_titles = [column.title for column in columns if column.numeric]
    print_table(titles, [_cells(row, columns) for row in rows], numeric_titles)

    if report.total > len(rows):
        say(f"These are the first {len(rows)} of {report.total:,}; --json prints them all.")

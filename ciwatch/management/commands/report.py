from typing import Any

from django.core.management.base import CommandParser

from ciwatch.management import base
from ciwatch.terminal import print_table, say
from dashboards.kit import words
from dashboards.kit.reports import Paging, value_of
from dashboards.kit.scope import DEFAULT_WINDOW, Scope
from dashboards.reports import COMMON_FILTERS, REPORTS

TABLE_ROWS = 50


class Command(base.Command):
    """Print a report as a table, or as the JSON of GET /api/v1/NAME.

    ciwatch report queue --since 7d
    ciwatch report flaky --repo huggingface/trl --json
    """

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", choices=sorted(REPORTS), metavar="NAME", help=", ".join(sorted(REPORTS)))
        parser.add_argument("--repo", default="", help="OWNER/REPO; all by default")
        parser.add_argument("--since", default=DEFAULT_WINDOW, help="days, as in 30d (the default), or a date")
        parser.add_argument("--json", action="store_true", help="every row, with every field")
        for name in COMMON_FILTERS:
            parser.add_argument(f"--{name}", default="", help="a filter, for the reports that have it")

    def handle(self, name: str, json: bool, **options: Any) -> None:
        question, scope = REPORTS[name], Scope.of({key: options[key] for key in ("repo", "since", *COMMON_FILTERS)})
        found = question.run(scope, Paging(limit=None if json else TABLE_ROWS))
        if json:
            print(found.model_dump_json(ensure_ascii=True))
        elif not question.rows:
            print_table(["Figure", "Value"], [(key, words.plain(value)) for key, value in found if key != "total"])
        elif rows := getattr(found, question.rows):
            cells = [[column.show(value_of(row, column.name)) for column in question.columns] for row in rows]
            titles = [column.title for column in question.columns]
            print_table(titles, cells, [column.title for column in question.columns if column.numeric])
            if found.total > len(rows):
                say(f"These are the first {len(rows)} of {found.total:,}; --json prints them all.")
        else:
            say(f"Nothing since {found.since}; try a longer --since, or `ciwatch sync` first.")

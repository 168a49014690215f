from typing import Any

from django.core.management.base import CommandParser

from ciwatch.management import base
from ciwatch.management.catch_up import catch_up
from ciwatch.terminal import say
from dashboards.kit import words
from dashboards.kit.scope import parse_since, start_of
from ingest.models import Repository
from ingest.results.rereading import owe_rereading
from ingest.work import KINDS


class Command(base.Command):
    """Read stored logs and files again with today's rules.

    It asks GitHub nothing, and sends no alert about the past.
    """

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--repo", help="OWNER/REPO; all by default")
        parser.add_argument("--since", help="days, as in 30d, or a date; everything by default")

    def handle(self, repo: str | None, since: str | None, **_options: Any) -> None:
        repositories = [base.stored_repository(repo)] if repo else Repository.objects.filter(paused=False)
        jobs = sum(owe_rereading(each, start_of(parse_since(since)) if since else None) for each in repositories)
        catch_up(
            only=[name for name, kind in KINDS.items() if not (kind.needs_github or name in ("announce", "digest"))]
        )
        say(f"Read {words.count(jobs, 'job')} again.")

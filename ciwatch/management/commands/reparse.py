from typing import Any

from django.core.management.base import CommandParser

from ciwatch.management import base
from ciwatch.management.catch_up import catch_up
from ciwatch.terminal import say
from dashboards.kit import words
from dashboards.kit.scope import is_all_time, parse_reach
from ingest.collect.again import look_in_buckets
from ingest.models import Repository
from ingest.results.progress import taken_in_until
from ingest.results.rereading import EVER, enqueue_rereading
from ingest.work.types import Stage
from ingest.work.wiring import pipeline


class Command(base.Command):
    """Read stored logs and files again with today's rules.

    It asks GitHub nothing, and sends no alert about the past. Workers and `sync`
    do the same by themselves after an upgrade or a change of rules.
    """

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--repo", help="OWNER/REPO; all by default")
        parser.add_argument("--since", help="days, as in 30d, a date, or all (the default)")

    def handle(self, repo: str | None, since: str | None, **_options: Any) -> None:
        repositories = [base.stored_repository(repo)] if repo else Repository.objects.filter(paused=False)
        start = parse_reach(since) if since and not is_all_time(since) else EVER
        jobs = 0
        for repository in repositories:
            stored_until = taken_in_until(repository)
            jobs += enqueue_rereading(repository, stored_until, start)
            look_in_buckets(repository, stored_until, start)

        catch_up([kind for kind in pipeline().kinds if not kind.needs_github and kind.stage != Stage.NOTIFY])
        say(f"Read {words.count(jobs, 'job')} again.")

import getpass
from argparse import ArgumentTypeError
from contextlib import suppress
from typing import Any

from django.core.management.base import CommandParser

from ciwatch.management import base
from ciwatch.terminal import say
from dashboards.reruns import refusals
from dashboards.reruns.advice import RequestRow, advice_on
from dashboards.reruns.models import Asker, State
from dashboards.reruns.routes import chosen_attempt
from dashboards.reruns.sending import ask
from ingest.errors import UserError
from ingest.models import Run
from ingest.parsers.patterns import Pattern

_RUN = Pattern(r"(?:\S*/runs/)?(\d{1,18})(?:[/?#]\S*)?")


def _run_id(text: str) -> int:
    if match := _RUN.fullmatch(text.strip()):
        return int(match[1])
    raise ArgumentTypeError("give a run's id, or its address on GitHub or in ciwatch")


def _user() -> str:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return getpass.getuser()
    return ""


class Command(base.Command):
    """Run the failed jobs of a run again, after saying whether that is likely to help.

    ciwatch rerun 17203948571
    ciwatch rerun https://github.com/acme/trainer/actions/runs/17203948571 --dry-run
    """

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("run_id", type=_run_id, metavar="RUN", help="its id or its address")
        parser.add_argument("--attempt", type=base.positive, help="the one that failed; the latest known by default")
        parser.add_argument("--dry-run", action="store_true", help="only give the advice")

    def handle(self, run_id: int, attempt: int | None, dry_run: bool, **_options: Any) -> None:
        run = Run.objects.select_related("repository", "workflow").filter(pk=run_id).first()
        if not run:
            raise UserError(f"Run {run_id} is not known here; check its id, or `sync` its repository first.")

        attempt = chosen_attempt(run, attempt)
        advice = advice_on(run)
        if advice:
            say(" ".join(filter(None, [advice.answer, advice.why, advice.superseded, advice.cost])))
        if dry_run:
            obstacle = (advice.obstacle or advice.read_only) if advice else refusals.foreseen(run, attempt)
            say(obstacle or "Nothing was asked of GitHub.")
            return

        row = RequestRow.of(ask(run, attempt, Asker.COMMAND, _user()))
        if row.state in (State.REFUSED, State.SENT):
            raise UserError(f"{row.sentence} {run.html_url}")
        say(f"{row.sentence} {run.html_url}")

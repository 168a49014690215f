import getpass
import sys
from contextlib import suppress
from functools import partial
from typing import Any

from django.core.management.base import CommandParser
from pydantic import ValidationError

from ciwatch.management import base, bisecting
from ciwatch.terminal import print_table, say
from dashboards.bisection import acts, course, report
from dashboards.bisection.models import UNDER_WAY, Bisection, State
from dashboards.bisection.planning.asking import Asked, subject_of
from dashboards.bisection.planning.plans import make_plan
from dashboards.kit.reports import EVERY_ROW
from dashboards.kit.scope import Scope
from ingest.errors import UserError
from ingest.github.following import patiently

ACTIONS = ("start", "list", "show", "follow", "continue", "cancel")
NAMES = ("repo", "workflow", "job", "test", "benchmark", "good", "bad")


class Command(base.Command):
    """Find the commit that broke a job, a test or a benchmark, by running its workflow.

    ciwatch bisect --problem 12 --dry-run
    ciwatch bisect --problem 12 --max-runs 8 --yes
    ciwatch bisect --workflow Nightly --job test --good 1a2b3c4 --bad 5d6e7f8
    ciwatch bisect list
    ciwatch bisect cancel 3

    It shows the plan and its cost, asks, and then follows the search to its end,
    with or without workers. Ctrl-C only stops following. The exit code is 1 if
    it cannot start, or ends undecided.
    """

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", nargs="?", default="start", choices=ACTIONS)
        parser.add_argument("id", nargs="?", type=base.positive, help="a bisection's, as `list` shows it")
        parser.add_argument("--problem", type=base.positive, metavar="ID", help="or else name what to bisect")
        parser.add_argument("--repo", default="", help="OWNER/REPO; needless if there is only one")
        parser.add_argument("--workflow", default="", help="its name, or its file's")
        parser.add_argument("--job", default="", help="as GitHub shows it")
        parser.add_argument("--test", default="", help="its id")
        parser.add_argument("--benchmark", default="", help="a series' title, a part of it, or its id")
        parser.add_argument("--good", default="", metavar="SHA", help="the last good commit")
        parser.add_argument("--bad", default="", metavar="SHA", help="the first bad commit")
        parser.add_argument("--max-runs", type=base.positive, metavar="N", help="in all; the plan proposes a number")
        parser.add_argument("--max-gpu-hours", type=float, metavar="HOURS", help="likewise")
        parser.add_argument("--wait-for-idle", action="store_true", default=None, help="before each run")
        parser.add_argument("--dry-run", action="store_true", help="only show the plan")
        parser.add_argument("-y", "--yes", action="store_true", help="start without asking")
        parser.add_argument("--detach", action="store_true", help="leave it to the workers")
        parser.add_argument("--json", action="store_true")

    def handle(self, action: str, json: bool, **options: Any) -> None:
        if action == "list":
            return _print_list(options["repo"], json)

        budget = acts.Budget(options["max_runs"], options["max_gpu_hours"], options["wait_for_idle"])
        if action == "start" and not options["id"]:
            bisection = _planned(options, budget)
        else:
            bisection = _stored(action, options["id"])
        if action in ("start", "continue") and not options["dry_run"] and bisection.state != State.REFUSED:
            bisection = _started(bisection, budget, options["yes"], continues=action == "continue")
        elif action == "cancel" and not options["dry_run"]:
            acts.cancel(bisection.pk, _author())

        is_followed = action != "show" and bisection.pk and not (options["dry_run"] or options["detach"])
        if is_followed:
            bisecting.follow(bisection.pk, is_brief=action == "cancel")
        bisection = course.loaded(bisection.pk or 0) or bisection
        bisecting.print_bisection(bisection, json, with_plan=not is_followed)

        has_failed = bisection.state == State.REFUSED or (is_followed and bisection.result.answer == "undecided")
        if has_failed and action not in ("show", "cancel"):
            sys.exit(1)
        return None


def _author() -> str:
    with suppress(KeyError, OSError):  # as in a container whose user has no name
        return f"{getpass.getuser()} (command line)"
    return "the command line"


def _stored(action: str, bisection_id: int | None) -> Bisection:
    if not bisection_id:
        raise UserError(f"Name a bisection, as in `ciwatch bisect {action} 3`; `ciwatch bisect list` shows them.")
    if not (bisection := course.loaded(bisection_id)):
        raise UserError(f"There is no bisection {bisection_id}; see `ciwatch bisect list`.")
    return bisection


def _planned(options: dict[str, Any], budget: acts.Budget) -> Bisection:
    """It is not stored."""
    try:
        asked = Asked(problem=options["problem"], **{name: options[name] for name in NAMES})
    except ValidationError as invalid:
        first = invalid.errors()[0]
        raise UserError(f"--{first['loc'][0]}: {first['msg']}.") from None
    bisection = acts.unsaved(patiently(partial(subject_of, asked), say), _author())
    patiently(partial(make_plan, bisection), say)
    if bisection.state == State.PLANNED:
        acts.set_budget(bisection, budget, is_proposal=options["dry_run"])
    return bisection


def _started(bisection: Bisection, budget: acts.Budget, is_confirmed: bool, continues: bool) -> Bisection:
    if bisection.state == State.PLANNED and not continues:
        bisecting.say_plan(bisection)
        if not is_confirmed:
            _confirm()
    if not bisection.pk:
        bisection = acts.ask(bisection)
    if bisection.state in UNDER_WAY:
        say(f"Bisection {bisection.pk} is already searching this range.")
    acts.start(bisection.pk, budget, _author(), continues)
    return bisection


def _confirm() -> None:
    if not sys.stdin.isatty():
        raise UserError("Nothing was started; add --yes to start it without being asked.")
    print("Start it? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise UserError("Nothing was started.")


def _print_list(repository: str, as_json: bool) -> None:
    found = report.bisections(Scope.of({"repo": repository, "since": "3650d"}), EVERY_ROW)
    if as_json:
        print(found.model_dump_json(ensure_ascii=True))
    elif found.bisections:
        rows = [[column.words_for(row) for column in report.COLUMNS] for row in found.bisections]
        print_table([column.title for column in report.COLUMNS], rows)
    else:
        say("There is no bisection yet; `ciwatch bisect --problem ID --dry-run` shows what one would do.")

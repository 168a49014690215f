"""The entry point of `ciwatch`, `./run` and `manage.py`."""

import gc
import os
import sys
from difflib import get_close_matches
from io import TextIOWrapper

from ciwatch import home
from ingest.errors import UserError

HELP = """\
ciwatch: why CI is red, whether green tested anything, and what the waiting costs.

Start
  demo                 look around seven simulated repositories; needs no token
  up OWNER/REPO        pull a repository and serve its dashboards; needs GITHUB_TOKEN
Ask
  sync [OWNER/REPO]    pull, analyse and alert once, then exit
  report NAME          print a report as a table or as JSON
  inspect FILE...      show what ciwatch reads in a log, report or benchmark file
  detect FILE          find change points in a CSV or in JSON lines
  bisect --problem ID  find the commit that broke it, by running its workflow
Send
  upload FILE...       add results that were made elsewhere
  digest               send the weekly digest now, or print it
  rerun RUN            run a run's failed jobs again
Look after
  doctor               check the token, database, broker, buckets and channels
  repo                 list, add, pause, resume or remove repositories
  reparse              apply today's rules to stored logs
  backup, restore      copy everything to one file, and back
  prune                delete old logs, runs and alerts
Run it for a team
  web, worker, beat    the three processes of `up`, one at a time
  user, token          accounts and API tokens

Add --help to any command.
In a checkout, `./run test [--all]` runs the tests and `./run bench` the benchmarks."""

OWN_VARIABLES = ("CIWATCH_", "GITHUB_", "SLACK_", "LARK_", "EMAIL_", "WANDB_", "DATABASE_URL", "REDIS_URL")


def _isolate_demo() -> None:
    """Simulated trouble must never reach a team's real database or chat."""
    folder = home.folder() / "demo"
    for name in [name for name in os.environ if name.startswith(OWN_VARIABLES)]:
        del os.environ[name]
    os.environ.update(CIWATCH_HOME=str(folder), CIWATCH_DEMO="1", GITHUB_TOKEN="simulated")


def start_django() -> None:
    from django.apps import apps

    if apps.ready:
        return
    os.environ["DJANGO_SETTINGS_MODULE"] = "ciwatch.settings"
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the arrays are small, and the processes many
    import django

    # Parsing and analysis make many short-lived objects, for which the collector would keep walking all of Django's.
    gc.set_threshold(50_000)
    django.setup()
    gc.freeze()


def main() -> None:
    if sys.platform == "win32":  # it needs file locks, process groups and gunicorn
        sys.exit("ciwatch does not run on Windows itself; run it inside WSL (`wsl --install`), or in Docker.")

    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack the letters of a log

    name, *arguments = sys.argv[1:] or ["--help"]
    if name in ("-h", "--help", "help") and not arguments:
        print(HELP)
        return
    if name == "demo":
        _isolate_demo()
    from django.core.management import execute_from_command_line, get_commands

    try:
        start_django()
        if name == "--version":
            from ciwatch import __version__

            print(f"ciwatch {__version__}")
            return
        if name not in (*get_commands(), "help"):
            close = get_close_matches(name, get_commands(), 1)
            cure = f"did you mean {close[0]}?" if close else "see --help."
            raise UserError(f"There is no command {name!r}; {cure}")
        execute_from_command_line(["ciwatch", name, *arguments])
    except UserError as error:
        from ciwatch.terminal import say

        say(str(error))
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # as in `ciwatch report flaky | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

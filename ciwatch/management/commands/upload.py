import os
import sys
from pathlib import Path
from typing import Any

import requests
from django.conf import settings
from django.core.management.base import CommandParser

from ciwatch import database
from ciwatch.management import base
from ciwatch.management.catch_up import catch_up
from ciwatch.terminal import say
from dashboards.api import MAX_UPLOAD_BYTES
from dashboards.kinds import JUDGE_SERIES, JUDGE_TESTS
from ingest.errors import UserError
from ingest.models import Repository
from ingest.results import uploads


class Command(base.Command):
    """Add benchmark results or test reports that were made elsewhere.

    ciwatch upload results.json --repo OWNER/REPO --pr 321 --commit 1a2b3c4
    ciwatch upload data.js --repo OWNER/REPO      (a history with its own dates)

    With CIWATCH_TOKEN set, files go to the server at CIWATCH_URL; otherwise into
    the local database. Sending a file again changes nothing.
    """

    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
        parser.add_argument(
            "--repo", default=os.environ.get("GITHUB_REPOSITORY", ""), help="needless if there is only one"
        )
        parser.add_argument("--commit", default="", help="the SHA that was measured")
        parser.add_argument("--pr", type=base.positive, help="keeps the results off the default branch")
        parser.add_argument("--run", type=base.positive, help="a workflow run's id")
        parser.add_argument("--hardware", default="", help="such as A100; it splits a series")

    def handle(self, files: list[Path], **options: Any) -> None:
        token, failed = os.environ.get("CIWATCH_TOKEN", "").strip(), False
        if not token:
            database.migrate()
        for path in files:
            try:
                receipt = _post(path, token, options) if token else _store(path, options)
            except UserError as error:
                say(str(error))
                failed = True
            else:
                state = "stored" if receipt["new"] else "already stored"
                say(" ".join([f"{path}: {state} as {receipt['kind']}.", *receipt["problems"]]))
        if not token:
            catch_up(only=[JUDGE_SERIES, JUDGE_TESTS])
        if failed:
            sys.exit(1)


def _content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_UPLOAD_BYTES + 1)
    except OSError as error:
        raise UserError(f"{path} cannot be opened ({error.strerror}); check the path.") from None
    if len(data) > MAX_UPLOAD_BYTES:
        raise UserError(f"{path} is over 20 MB; compress it with gzip, or split it.")
    return data


def _store(path: Path, options: dict[str, Any]) -> dict[str, Any]:
    if not options["repo"] and Repository.objects.count() != 1:
        raise UserError("Say which repository the results are for, with --repo OWNER/REPO.")
    repository = base.stored_repository(options["repo"]) if options["repo"] else Repository.objects.get()
    where = {"commit": options["commit"], "pull_request": options["pr"], "run_id": options["run"]}
    file, new = uploads.accept(repository, path.name, _content(path), hardware=options["hardware"], **where)
    return {"new": new, "kind": file.kind, "problems": file.problems}


def _post(path: Path, token: str, options: dict[str, Any]) -> dict[str, Any]:
    query = {name: options[name] for name in ("repo", "commit", "pr", "hardware")}
    query |= {"run_id": options["run"], "name": path.name}
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/octet-stream"}
    try:
        reply = requests.post(
            f"{settings.CIWATCH_URL}/api/v1/results", _content(path), params=query, headers=headers, timeout=300
        )
        answer: dict[str, Any] = reply.json()
    except requests.RequestException as error:
        raise UserError(
            f"No ciwatch answers at {settings.CIWATCH_URL} ({type(error).__name__}); check CIWATCH_URL."
        ) from None
    if not reply.ok:
        raise UserError(str(answer.get("detail")))
    return answer

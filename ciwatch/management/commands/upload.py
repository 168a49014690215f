import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import requests
from django.conf import settings
from django.core.management.base import CommandParser

from ciwatch import database
from ciwatch.management import base
from ciwatch.management.catch_up import catch_up
from ciwatch.terminal import say
from dashboards.api import MAX_UPLOAD_BYTES, Receipt
from dashboards.benchmarks.older import notes_on_upload
from dashboards.kinds import JUDGE_SERIES, JUDGE_TESTS
from ingest.errors import UserError
from ingest.models import Repository
from ingest.results import uploads
from ingest.storage.http import Session

TIMEOUT_S = 300  # for the largest file on a slow line


@dataclass(frozen=True)
class Target:
    """What the results belong to."""

    repository: str
    commit: str
    pull_request: int | None
    run_id: int | None
    hardware: str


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
        target = Target(options["repo"], options["commit"], options["pr"], options["run"], options["hardware"])
        token = os.environ.get("CIWATCH_TOKEN", "").strip()
        if not token:
            database.migrate()

        failed = False
        for path in files:
            try:
                receipt = _post(path, target, token) if token else _store(path, target)
            except UserError as error:
                say(str(error))
                failed = True
            else:
                say(" ".join([f"{path}: {_in_words(receipt)}", *receipt.problems, *receipt.notes]))

        if not token:
            catch_up(only=[JUDGE_SERIES, JUDGE_TESTS])
        if failed:
            sys.exit(1)


def _sender_run_id() -> int | None:
    text = os.environ.get("GITHUB_RUN_ID", "")
    return int(text) if text.isdecimal() and 0 < int(text) < 2**63 else None


def _in_words(receipt: Receipt) -> str:
    if receipt.kind == uploads.LEFT_OUT:
        return "not stored."
    return f"{'stored' if receipt.new else 'already stored'} as {receipt.kind}."


def _content(path: Path) -> bytes:
    data = base.read_up_to(path, MAX_UPLOAD_BYTES + 1)
    if len(data) > MAX_UPLOAD_BYTES:
        raise UserError(f"{path} is over 20 MB; compress it with gzip, or split it.")
    return data


def _repository(name: str) -> Repository:
    if name:
        return base.stored_repository(name)
    if Repository.objects.count() != 1:
        raise UserError("Say which repository the results are for, with --repo OWNER/REPO.")
    return Repository.objects.get()


def _store(path: Path, target: Target) -> Receipt:
    file, new = uploads.accept(
        _repository(target.repository),
        path.name,
        _content(path),
        commit=target.commit,
        pull_request=target.pull_request,
        run_id=target.run_id,
        hardware=target.hardware,
        sender_run_id=_sender_run_id(),
    )
    return Receipt(
        id=file.pk, kind=file.kind, new=new, problems=file.problems, notes=[*file.notices, *notes_on_upload(file)]
    )


def _post(path: Path, target: Target, token: str) -> Receipt:
    url = f"{settings.CIWATCH_URL}/api/v1/results"
    query = {
        "repo": target.repository,
        "commit": target.commit,
        "pr": target.pull_request,
        "run_id": target.run_id,
        "sender_run_id": _sender_run_id(),
        "hardware": target.hardware,
        "name": path.name,
    }
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/octet-stream"}
    try:
        with Session() as session:
            reply = session.post(url, _content(path), params=query, headers=headers, timeout=TIMEOUT_S)
        answer = reply.json()
    except requests.RequestException as error:
        reason = type(error).__name__
        raise UserError(f"No ciwatch answers at {settings.CIWATCH_URL} ({reason}); check CIWATCH_URL.") from None
    if not reply.ok:
        raise UserError(str(answer.get("detail")))
    return Receipt(**answer)

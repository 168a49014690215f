"""GitHub's webhooks. They only make things quicker: polling repairs whatever they miss."""

import hashlib
import hmac
import json
import os

from django.db import transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from ingest.github.payloads import JobPayload, RunPayload, parsed
from ingest.github.runs import refresh_run
from ingest.github.store import store_jobs, store_runs
from ingest.models import Repository
from ingest.work import Priority, later, owe

MAX_BODY_BYTES = 2 * 2**20


def _is_signed(body: bytes, signature: str) -> bool:
    secret = os.environ.get("GITHUB_WEBHOOK_SECRET", "")
    expected = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    return bool(secret) and hmac.compare_digest(expected.encode(), signature.encode(errors="replace"))


@csrf_exempt
@require_POST
def receive(request: HttpRequest) -> HttpResponse:
    """Storing is idempotent and status only moves forward, so a repeated or late delivery changes nothing."""
    body = request.read(MAX_BODY_BYTES + 1)
    if len(body) > MAX_BODY_BYTES:
        return JsonResponse({"detail": "A delivery may be 2 MB at most."}, status=413)
    if not _is_signed(body, request.headers.get("X-Hub-Signature-256", "")):
        return JsonResponse({"detail": "Sign deliveries with the secret in GITHUB_WEBHOOK_SECRET."}, status=403)
    event = request.headers.get("X-GitHub-Event", "")
    if event not in ("workflow_run", "workflow_job"):
        return JsonResponse({"stored": False})
    try:
        document = json.loads(body.replace(b"\\u0000", b"\\ufffd"))
        repository, rows = (
            Repository.objects.filter(pk=document["repository"]["id"], paused=False).first(),
            [document[event]],
        )
    except (ValueError, KeyError, TypeError, RecursionError):
        return JsonResponse({"detail": "Set the webhook's content type to application/json."}, status=400)
    if repository:
        with transaction.atomic():
            _store(repository, event, rows)
    return JsonResponse({"stored": bool(repository)})


def _store(repository: Repository, event: str, rows: list[object]) -> None:
    if event == "workflow_run":
        runs = parsed(rows, RunPayload)
        store_runs(repository, runs)
        if any(run.status == "completed" for run in runs):  # to list its artifacts
            owe(later("poll", repository.pk, repository.pk, Priority.URGENT))
        return
    for job in parsed(rows, JobPayload):
        if repository.run_set.filter(pk=job.run_id, attempt__gte=job.run_attempt).exists():
            store_jobs(job.run_id, [job])
        else:
            owe(refresh_run.owed(job.run_id, repository.pk, Priority.URGENT))

"""GitHub's webhooks. They only make things quicker: polling repairs whatever they miss."""

import hashlib
import hmac
import os

from django.db import transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from ingest.github.dispatches import kept_out
from ingest.github.job_rows import store_jobs
from ingest.github.payloads import JobPayload, RunPayload, parsed, storable_json
from ingest.github.run_rows import store_runs
from ingest.models import Repository
from ingest.work import kinds
from ingest.work.keys import RepositoryKey, RunKey
from ingest.work.queue import enqueue
from ingest.work.types import Piece, Priority

MAX_BODY_BYTES = 2 * 2**20


def _store_run(repository: Repository, row: object) -> None:
    for run in parsed([row], RunPayload):
        store_runs(repository, [run])
        if run.status == "completed":  # a poll lists its artifacts
            enqueue(kinds.POLL, Piece(RepositoryKey(repository.pk), repository.pk))


def _store_job(repository: Repository, row: object) -> None:
    for job in parsed([row], JobPayload):
        if repository.run_set.filter(pk=job.run_id, attempt__gte=job.run_attempt).exists():
            store_jobs(job.run_id, [job])
        elif not kept_out([job.run_id]):
            enqueue(kinds.REFRESH_RUN, Piece(RunKey(job.run_id), repository.pk, Priority.URGENT))


_STORES = {"workflow_run": _store_run, "workflow_job": _store_job}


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
    if event not in _STORES:
        return JsonResponse({"stored": False})

    try:
        document = storable_json(body)
        row = document[event]
        repository = Repository.objects.filter(pk=document["repository"]["id"], paused=False).first()
    except (ValueError, KeyError, TypeError, RecursionError):
        return JsonResponse({"detail": "Set the webhook's content type to application/json."}, status=400)
    if repository:
        with transaction.atomic():
            _STORES[event](repository, row)
    return JsonResponse({"stored": bool(repository)})

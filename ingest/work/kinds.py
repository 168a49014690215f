"""The kinds of work that bring in facts. ingest/pipeline.py gives each its handler."""

from datetime import timedelta

from ingest.work.keys import (
    ArtifactKey,
    AttemptKey,
    CorrectionKey,
    Everything,
    FileKey,
    JobKey,
    NameKey,
    PageKey,
    ProjectKey,
    QuestionKey,
    RepositoryKey,
    RunKey,
    ScanKey,
    SpanKey,
    StoredUntilKey,
)
from ingest.work.types import Priority, Stage, WorkKind

# A time limit is several times what the largest allowed input needs, so only a fault reaches it.
BRIEF = timedelta(minutes=3)  # a few requests, each of which times out after 30 seconds
LONG = timedelta(minutes=15)  # hundreds of requests, or a log of 2 GB
VERY_LONG = timedelta(hours=1)  # a repository's whole history

FOLLOW = WorkKind(
    "follow", "Look for new repositories", NameKey, Stage.FETCH, Priority.NEW_RUN, LONG, needs_github=True
)
POLL = WorkKind("poll", "Look for new runs", RepositoryKey, Stage.FETCH, Priority.URGENT, LONG, needs_github=True)
SCAN = WorkKind("scan", "List older runs", ScanKey, Stage.FETCH, Priority.LISTING, LONG, needs_github=True)
SWEEP = WorkKind("sweep", "Look for re-runs", SpanKey, Stage.FETCH, Priority.LISTING, LONG, needs_github=True)
LIST_GOING = WorkKind(
    "going", "List old runs that are going", RepositoryKey, Stage.FETCH, Priority.ROUTINE, LONG, needs_github=True
)
# Before the jobs of a run that has just ended, so that it is not judged without its files.
LIST_ARTIFACTS = WorkKind(
    "artifacts", "List artifacts", PageKey, Stage.FETCH, Priority.URGENT, BRIEF, needs_github=True
)
LIST_PULLS = WorkKind("pulls", "List pull requests", PageKey, Stage.FETCH, Priority.ROUTINE, BRIEF, needs_github=True)
LIST_RUNNERS = WorkKind(
    "runners", "List runners", RepositoryKey, Stage.FETCH, Priority.ROUTINE, LONG, needs_github=True
)
LIST_WORKFLOWS = WorkKind(
    "workflows", "List workflows", RepositoryKey, Stage.FETCH, Priority.NEW_RUN, LONG, needs_github=True
)
ASK_PERMISSIONS = WorkKind(
    "permissions",
    "Try missing permissions again",
    RepositoryKey,
    Stage.FETCH,
    Priority.ROUTINE,
    BRIEF,
    needs_github=True,
)
FILL_IN_ANNOTATIONS = WorkKind(
    "annotations", "Ask for refused annotations", RepositoryKey, Stage.FETCH, Priority.LISTING, LONG
)
REVISIT = WorkKind("revisit", "Look for misread jobs", RepositoryKey, Stage.FETCH, Priority.LISTING, LONG)
# Behind the jobs of the history, which it compares with.
COMPARE_QUEUED = WorkKind(
    "queued", "Compare queued jobs with earlier ones", RunKey, Stage.FETCH, Priority.FAILED_LOG, BRIEF
)
# Its request is free unless something has changed, so it is made even from the owner's share of the quota.
CHECK_STILL_PUBLIC = WorkKind(
    "public", "Check that it is still public", RepositoryKey, Stage.FETCH, Priority.URGENT, BRIEF
)
FORGET_REFUSALS = WorkKind("refusals", "Ask for refused details", RepositoryKey, Stage.FETCH, Priority.LISTING, LONG)
REFRESH_RUN = WorkKind("run", "Refresh a run", RunKey, Stage.FETCH, Priority.ROUTINE, BRIEF, needs_github=True)
FETCH_JOBS = WorkKind("jobs", "Fetch a run's jobs", RunKey, Stage.FETCH, Priority.RUN, LONG, needs_github=True)
FETCH_LOG = WorkKind("log", "Fetch a log", JobKey, Stage.FETCH, Priority.OTHER_LOG, LONG, needs_github=True)
FETCH_RUN_LOGS = WorkKind(
    "run-logs", "Fetch a run's logs", AttemptKey, Stage.FETCH, Priority.OTHER_LOG, LONG, needs_github=True
)
FETCH_ARTIFACT = WorkKind(
    "artifact", "Fetch an artifact", ArtifactKey, Stage.FETCH, Priority.OTHER_LOG, LONG, needs_github=True
)
ASK_GITHUB = WorkKind(
    "lookup", "Ask GitHub for a detail", QuestionKey, Stage.FETCH, Priority.NEW_FILE, BRIEF, needs_github=True
)
FETCH_CODEOWNERS = WorkKind(
    "codeowners", "Fetch CODEOWNERS", RepositoryKey, Stage.FETCH, Priority.NEW_FILE, BRIEF, needs_github=True
)
CHECK_TIME_LIMIT = WorkKind(
    "time-limit", "Look up a job's time limit", JobKey, Stage.FETCH, Priority.OTHER_LOG, LONG, needs_github=True
)
# It makes no request itself, but waits for some, and so rests while they do.
AWAIT_PASSES = WorkKind("passes", "Wait for passing logs", JobKey, Stage.FETCH, Priority.READ, BRIEF, needs_github=True)
COLLECT_BUCKETS = WorkKind("bucket", "Look in buckets", RunKey, Stage.FETCH, Priority.OTHER_LOG, LONG)
COLLECT_LINKS = WorkKind("links", "Fetch linked files", JobKey, Stage.FETCH, Priority.OTHER_LOG, LONG)
COLLECT_AGAIN = WorkKind(
    "recollect", "Look for files again", StoredUntilKey, Stage.FETCH, Priority.REPARSE, VERY_LONG, slow=True
)
LIST_TRAINING = WorkKind("wandb-list", "List training runs", ProjectKey, Stage.FETCH, Priority.READ, LONG, slow=True)
FETCH_TRAINING = WorkKind("wandb-runs", "Fetch training runs", ProjectKey, Stage.FETCH, Priority.READ, LONG, slow=True)

PLACE_TRAINING = WorkKind(  # see wandb/listing.py for its parts
    "wandb-places", "Match training runs to jobs", ProjectKey, Stage.READ, Priority.READ, LONG, has_parts=True
)
READ_JOB = WorkKind("read", "Read a job", JobKey, Stage.READ, Priority.READ, LONG)
ATTRIBUTE_FILES = WorkKind("attribute", "Match files to jobs", RunKey, Stage.READ, Priority.READ, LONG)
READ_LOOSE_FILE = WorkKind("file", "Read a file", FileKey, Stage.READ, Priority.READ, LONG)
SORT_LEGS = WorkKind("legs", "Tell shards from other legs", RunKey, Stage.READ, Priority.READ, LONG)
SORT_STORED_LEGS = WorkKind(
    "stored-legs", "Sort stored jobs again", StoredUntilKey, Stage.READ, Priority.READ, VERY_LONG, slow=True
)
FOLD_LABELS = WorkKind(
    "labels", "Fold random labels", Everything, Stage.ANALYSE, Priority.ROLL_UP, VERY_LONG, has_parts=True
)
READ_AGAIN = WorkKind(
    "reread", "Read stored logs again", StoredUntilKey, Stage.READ, Priority.READ, VERY_LONG, slow=True
)
APPLY_CORRECTION = WorkKind(
    "correction", "Apply a correction", CorrectionKey, Stage.READ, Priority.READ, VERY_LONG, slow=True
)
REDACT_STORED = WorkKind("redact", "Redact stored errors", Everything, Stage.READ, Priority.READ, VERY_LONG, slow=True)

"""The kinds of work that draw conclusions and tell people. dashboards/pipeline.py gives each its handler."""

from collections.abc import Iterable
from datetime import UTC, date, datetime

from ingest.work.keys import Everything, Key, PullRequestKey, RepositoryKey, RunKey, WorkflowKey
from ingest.work.kinds import BRIEF, LONG, VERY_LONG
from ingest.work.types import Priority, Stage, WorkKind


class ChannelKey(Key, frozen=True):
    channel_id: str


class FindingKey(Key, frozen=True):
    finding_key: str


class WeekKey(Key, frozen=True):
    week: str  # as in 2026-W52


class DayKey(Key, frozen=True):
    repository_id: int
    day: date


class LetterKey(Key, frozen=True):
    letter_id: int


class BisectionKey(Key, frozen=True):
    bisection_id: int


class LeftoverKey(Key, frozen=True):
    """What a bisection left on GitHub when its repository was removed."""

    full_name: str
    run_id: int  # 0 if there is none
    branch: str | None = None


class RangeKey(Key, frozen=True):
    repository_id: int
    before_sha: str
    after_sha: str


class VariantChange(Key, frozen=True):
    """A part of judging tests: the variant's sessions have changed from this time on, or else at any time."""

    variant_id: int
    since_s: int | None = None  # since the epoch

    @classmethod
    def part(cls, variant_id: int, since: datetime | None) -> str:
        return str(cls(variant_id, int(since.timestamp()) if since else None))

    @classmethod
    def earliest(cls, parts: Iterable[str]) -> dict[int, datetime]:
        """By variant."""
        latest_first = sorted(map(cls.parse, parts), key=lambda change: change.since_s or 0, reverse=True)
        return {change.variant_id: datetime.fromtimestamp(change.since_s or 0, UTC) for change in latest_first}


# The parts of these two are days.
ROLL_UP_QUEUE = WorkKind(
    "queue-days", "Add up waits", RepositoryKey, Stage.ANALYSE, Priority.ROLL_UP, VERY_LONG, has_parts=True
)
ROLL_UP_FAILURES = WorkKind(
    "failure-days", "Add up failures", RepositoryKey, Stage.ANALYSE, Priority.ROLL_UP, VERY_LONG, has_parts=True
)
# The parts of these three are the ids of runs, the ids of series, and VariantChanges.
LOOK_FOR_RESULTS = WorkKind(
    "submissions", "Look for benchmark results", RepositoryKey, Stage.ANALYSE, Priority.ANALYSIS, LONG, has_parts=True
)
JUDGE_SERIES = WorkKind(
    "series", "Judge benchmarks", RepositoryKey, Stage.ANALYSE, Priority.ANALYSIS, VERY_LONG, slow=True, has_parts=True
)
JUDGE_TESTS = WorkKind(
    "tests", "Judge tests", RepositoryKey, Stage.ANALYSE, Priority.CONCLUSION, VERY_LONG, slow=True, has_parts=True
)
WATCH_SERIES = WorkKind(
    "stopped-series", "Look for benchmarks that stopped", WorkflowKey, Stage.ANALYSE, Priority.CONCLUSION, LONG
)
CARRY_QUARANTINE = WorkKind(  # its parts are the ids of tests
    "carry-mutes", "Carry quarantine over", RepositoryKey, Stage.ANALYSE, Priority.URGENT, BRIEF, has_parts=True
)
KEEP_QUARANTINE = WorkKind("quarantine", "Keep the quarantine", RepositoryKey, Stage.ANALYSE, Priority.ANNOUNCE, LONG)
RESUME_QUARANTINE = WorkKind(
    "quarantine-policy", "Apply the quarantine policy", RepositoryKey, Stage.ANALYSE, Priority.REPARSE, LONG
)

WATCH_PULL_REQUESTS = WorkKind(  # its parts are the ids of jobs
    "widespread", "Compare pull requests", RepositoryKey, Stage.ANALYSE, Priority.CONCLUSION, LONG, has_parts=True
)
WATCH_FOR_ALL_RED = WorkKind(  # after the analyses whose findings may explain it
    "all-red", "Count red pull requests", RepositoryKey, Stage.ANALYSE, Priority.ANNOUNCE, LONG
)
TIME_PUSHES = WorkKind(  # its parts are the ids of runs; it makes no finding, so it goes last
    "push-days", "Time pushes", DayKey, Stage.ANALYSE, Priority.ANNOUNCE, LONG, has_parts=True
)
JUDGE_BRANCHES = WorkKind(  # its parts are the ids of runs; it comes after the tests that may explain a break
    "branches", "Judge the branches", RepositoryKey, Stage.ANALYSE, Priority.ANNOUNCE, VERY_LONG, has_parts=True
)
RANK_SUSPECTS = WorkKind(  # see suspects/analysis.py for its parts
    "suspects", "Rank suspects", RepositoryKey, Stage.ANALYSE, Priority.CONCLUSION, VERY_LONG, slow=True, has_parts=True
)
FETCH_SUSPECTS = WorkKind(
    "suspect-files", "Fetch what commits changed", RangeKey, Stage.FETCH, Priority.ROUTINE, LONG, needs_github=True
)
JUDGE_TRAINING = WorkKind(  # its parts are the numbers of pull requests
    "training", "Judge training curves", RepositoryKey, Stage.ANALYSE, Priority.ANNOUNCE, LONG, has_parts=True
)
INFER_ROLE = WorkKind("role", "Tell what a workflow is for", WorkflowKey, Stage.ANALYSE, Priority.ANALYSIS, LONG)
GATHER_PROBLEMS = WorkKind("problems", "Gather problems", RepositoryKey, Stage.ANALYSE, Priority.ANALYSIS, LONG)
JUDGE_SCHEDULE = WorkKind("schedule", "Judge a nightly", WorkflowKey, Stage.ANALYSE, Priority.ANALYSIS, LONG)
STUDY_MACHINES = WorkKind(
    "machines", "Study the machines", Everything, Stage.ANALYSE, Priority.ANALYSIS, VERY_LONG, slow=True
)
REPLAY_FLEETS = WorkKind(
    "fleets", "Replay the fleets", Everything, Stage.ANALYSE, Priority.ANNOUNCE, VERY_LONG, slow=True
)
REDACT_MESSAGES = WorkKind(
    "redact-messages", "Redact stored alerts", Everything, Stage.ANALYSE, Priority.ANALYSIS, LONG, slow=True
)
ROLL_UP_WORKFLOW = WorkKind(  # its parts are days; it makes no finding, so it follows the work that may
    "workflow-days", "Add up runs", WorkflowKey, Stage.ANALYSE, Priority.ANNOUNCE, VERY_LONG, slow=True, has_parts=True
)
STUDY_JOBS = WorkKind(  # its parts are the ids of WorkflowJobs
    "slowdowns", "Find slower jobs", WorkflowKey, Stage.ANALYSE, Priority.ANNOUNCE, VERY_LONG, slow=True, has_parts=True
)
ADVISE = WorkKind("advice", "Replay a workflow", WorkflowKey, Stage.ANALYSE, Priority.ANNOUNCE, LONG, slow=True)
WATCH_POOLS = WorkKind("pools", "Watch the pools", RepositoryKey, Stage.ANALYSE, Priority.CONCLUSION, BRIEF)

BISECT = WorkKind("bisect", "Bisect", BisectionKey, Stage.FETCH, Priority.NEW_RUN, LONG, needs_github=True)
REMOVE_LEFTOVER = WorkKind(
    "leftover", "Tidy up after a bisection", LeftoverKey, Stage.FETCH, Priority.NEW_RUN, BRIEF, needs_github=True
)
REDACT_BISECTIONS = WorkKind(
    "redact-bisections", "Redact bisections", Everything, Stage.ANALYSE, Priority.ANALYSIS, LONG
)
SWITCH_RERUNS = WorkKind("rerun-switch", "Turn re-runs on or off", Everything, Stage.ANALYSE, Priority.URGENT, BRIEF)
NOTE_FAILED_RUNS = WorkKind(  # its parts are reruns.look_back.Facts
    "failed-runs", "Note failed runs", RepositoryKey, Stage.ANALYSE, Priority.ANNOUNCE, LONG, has_parts=True
)
LOOK_BACK = WorkKind("look-back", "Try re-runs on the past", RepositoryKey, Stage.ANALYSE, Priority.REPARSE, LONG)
DECIDE_RERUN = WorkKind("rerun", "Decide on a re-run", RunKey, Stage.NOTIFY, Priority.ANNOUNCE, LONG, needs_github=True)
FOLLOW_RERUN = WorkKind(
    "follow-rerun", "Follow a re-run", RunKey, Stage.NOTIFY, Priority.ANNOUNCE, BRIEF, needs_github=True
)

ANNOUNCE = WorkKind("announce", "Announce problems", Everything, Stage.NOTIFY, Priority.ANNOUNCE, LONG)
DELIVER = WorkKind("deliver", "Deliver alerts", ChannelKey, Stage.NOTIFY, Priority.URGENT, BRIEF)
FORGET_REMOVED = WorkKind(
    "forget-removed", "Forget removed channels and readers", Everything, Stage.NOTIFY, Priority.URGENT, BRIEF
)
WRITE_DIGEST = WorkKind("digest", "Write the digest", WeekKey, Stage.NOTIFY, Priority.ANNOUNCE, LONG)
SEND_LETTER = WorkKind("letter", "Send a digest", LetterKey, Stage.NOTIFY, Priority.URGENT, BRIEF)
KEEP_ISSUE = WorkKind("issue", "Update an issue", FindingKey, Stage.NOTIFY, Priority.NEW_FILE, LONG, needs_github=True)
KEEP_COMMENT = WorkKind(
    "comment", "Update a comment", PullRequestKey, Stage.NOTIFY, Priority.ANNOUNCE, LONG, needs_github=True
)

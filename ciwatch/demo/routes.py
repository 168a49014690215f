"""The endpoints under one simulated repository."""

import base64
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

from ciwatch.demo.answers import NOT_PERMITTED, Answer, Limits, refusal
from ciwatch.demo.launches import Launches
from ciwatch.demo.replies import Replies
from ciwatch.demo.world import LONG_AGO, Artifact, Job, Json, PullRequest, Repository, Run, sha_of
from ingest.parsers.patterns import Pattern

# GitHub's own limits.
DEFAULT_PAGE_SIZE = 30
MAX_PAGE_SIZE = 100
FILTERED_CAP = 1000  # runs, in a listing with a filter
MAX_COMPARED_COMMITS = 250
MAX_LISTED_FILES = 300  # of a comparison or a commit
MAX_INLINE_FILE = 2**20  # bytes
MAX_BODY = 65_536  # characters of an issue or a comment

NO_CAP = 10**9

Row = TypeVar("Row")
Created = TypeVar("Created", Run, Artifact, PullRequest)


def _page_size(query: dict[str, str]) -> int:
    return min(MAX_PAGE_SIZE, int(query.get("per_page", DEFAULT_PAGE_SIZE)))


def paged(
    query: dict[str, str], rows: Sequence[Row], show: Callable[[Row], Json], key: str = "", cap: int = NO_CAP
) -> Answer:
    """With a `key` the page comes in an object, beside the total."""
    size = _page_size(query)
    page = int(query.get("page", 1))
    end = page * size
    listed = rows[:cap]
    shown = [show(row) for row in listed[end - size : end]]

    headers = {}
    if end < len(listed):
        headers["Link"] = f'<?page={page + 1}>; rel="next"'
    body = {"total_count": len(rows), key: shown} if key else shown
    return Answer(200, body, headers)


def listed_runners(query: dict[str, str], runners: list[Json] | None) -> Answer:
    def shown(runner: Json) -> Json:
        labels = [{"id": 1, "name": label, "type": "custom"} for label in runner.get("labels", ())]
        return {"id": 1, "os": "linux"} | runner | {"labels": labels}

    if runners is None:
        return refusal(403, NOT_PERMITTED)
    return paged(query, runners, shown, "runners")


def _encoded(data: bytes) -> Json:
    return {"encoding": "base64", "content": base64.b64encode(data).decode()}


def _span(created: str) -> tuple[datetime, datetime]:
    """Of `<=TIME`, `>=TIME` or `TIME..TIME`."""
    if created.startswith("<="):
        return LONG_AGO, datetime.fromisoformat(created.removeprefix("<="))
    if created.startswith(">="):
        return datetime.fromisoformat(created.removeprefix(">=")), datetime.max.replace(tzinfo=UTC)
    first, last = created.split("..")
    return datetime.fromisoformat(first), datetime.fromisoformat(last)


def _newest_first(rows: Iterable[Created], until: datetime) -> list[Created]:
    existing = [row for row in rows if row.created <= until]
    existing.sort(key=lambda row: row.created)
    return existing[::-1]


class AttemptJob(NamedTuple):
    attempt: int
    job: Job


@dataclass
class Routes:
    """A missing key or index means 404."""

    replies: Replies
    query: dict[str, str]
    body: Json
    limits: Limits

    @property
    def stored(self) -> Repository:
        return self.replies.of

    @property
    def now(self) -> datetime:
        return self.replies.now

    def answer(self, method: str, path: str) -> Answer:
        if any(part in path for part in self.stored.refused):
            return refusal(403, NOT_PERMITTED)
        for pattern, endpoint in ENDPOINTS.items():
            if match := pattern.fullmatch(f"{method} {path}"):
                return self._call(method, endpoint, match.groups())
        return Launches(self.replies, self.body, self.limits).answer(method, path) or refusal(404)

    def _call(self, method: str, endpoint: "Endpoint", arguments: Sequence[str]) -> Answer:
        if len(self.body.get("body", "")) > MAX_BODY:
            return refusal(422, "Body is too long")
        try:
            found = endpoint(self, *arguments)
        except LookupError:
            return refusal(404)
        if isinstance(found, Answer):
            return found
        return Answer(201 if method == "POST" else 200, found)

    def _run(self, id_: str) -> Run:
        run = self.stored.runs[int(id_)]
        if run.created > self.now:
            raise LookupError
        return run

    def _redirect(self, kind: str, id_: object) -> Answer:
        location = f"{self.replies.base}/blobs/{self.stored.id}/{kind}/{id_}?sig=signed"
        return Answer(302, headers={"Location": location})

    def repository(self) -> Json:
        return self.replies.whole_repository()

    def workflows(self) -> Answer:
        return paged(self.query, self.stored.workflows, self.replies.workflow, "workflows")

    def runs(self, workflow_id: str | None) -> Answer:
        rows = _newest_first(self.stored.runs.values(), self.now)
        if workflow_id:
            rows = [run for run in rows if run.workflow.id == int(workflow_id)]
        if not {"created", "status", "event", "branch"} & set(self.query):
            if int(self.query.get("page", 1)) * _page_size(self.query) > self.limits.deepest_run:
                return refusal(422, "Pagination is limited for this resource.")
            return paged(self.query, rows, self.replies.run, "workflow_runs")

        if "created" in self.query:
            first, last = _span(self.query["created"])
            rows = [run for run in rows if first <= run.created <= last]
        if "event" in self.query:
            rows = [run for run in rows if run.event == self.query["event"]]
        if "branch" in self.query:
            rows = [run for run in rows if self.replies.run(run)["head_branch"] == self.query["branch"]]
        if "status" in self.query:
            rows = [run for run in rows if self.replies.status_of(run) == self.query["status"]]
        return paged(self.query, rows, self.replies.run, "workflow_runs", FILTERED_CAP)

    def run(self, id_: str, attempt: str | None) -> Json:
        return self.replies.run(self._run(id_), int(attempt or 0))

    def jobs(self, id_: str) -> Answer:
        run = self._run(id_)
        last = run.attempt_at(self.now)
        first = 1 if self.query.get("filter") == "all" else last

        rows = []
        for attempt in range(first, last + 1):
            for job in run.attempts[attempt - 1]:
                if job.created <= self.now:
                    rows.append(AttemptJob(attempt, job))
        if min(len(rows), _page_size(self.query)) > self.limits.most_jobs:
            return refusal(502, "Server Error")
        return paged(self.query, rows, lambda row: self.replies.job(run, row.attempt, row.job), "jobs")

    def run_logs(self, id_: str, attempt: str) -> Answer:
        run = self._run(id_)
        if run.completed(int(attempt)) > self.now:
            raise LookupError
        if all(job.log == 410 for job in run.real_jobs(int(attempt))):
            return refusal(410, "Gone")
        return self._redirect("run-logs", f"{run.id}-{attempt}")

    def log(self, id_: str) -> Answer:
        job = self.stored.jobs[int(id_)]
        if job.completed > self.now or not job.runner or job.is_check_run:
            raise LookupError
        if job.log == 410:
            return refusal(410, "Gone")
        return self._redirect("logs", job.id)

    def artifacts(self, run_id: str | None) -> Answer:
        rows = _newest_first(self.stored.artifacts.values(), self.now)
        if run_id:
            rows = [artifact for artifact in rows if artifact.run.id == int(run_id)]
        return paged(self.query, rows, self.replies.artifact, "artifacts")

    def artifact(self, id_: str) -> Answer:
        artifact = self.stored.artifacts[int(id_)]
        return self._redirect("artifacts", artifact.id)

    def annotations(self, id_: str) -> Answer:
        job = self.stored.jobs[int(id_)]
        return paged(self.query, job.annotations, self.replies.annotation)

    def runners(self) -> Answer:
        return listed_runners(self.query, self.stored.runners)

    def pulls(self) -> Answer:
        return paged(self.query, _newest_first(self.stored.pulls, self.now), self.replies.pull)

    def pull(self, number: str) -> Json:
        return self.replies.pull({pull.number: pull for pull in self.stored.pulls}[int(number)])

    def contents(self, path: str) -> Json:
        data = self.stored.files[path] if path in self.stored.files else self._workflow_file(path)
        described = {"type": "file", "size": len(data), "sha": sha_of(path)}
        if len(data) > MAX_INLINE_FILE:
            return described | {"encoding": "none", "content": ""}
        return described | _encoded(data)

    def blob(self, sha: str) -> Json:
        by_sha = {sha_of(path): data for path, data in self.stored.files.items()}
        return _encoded(by_sha[sha])

    def tree(self) -> Json:
        paths = [*self.stored.files, *(workflow.path for workflow in self.stored.workflows)]
        entries = [{"path": path, "type": "blob", "sha": sha_of(path)} for path in sorted(paths)]
        return {"tree": entries[: self.limits.most_files], "truncated": len(entries) > self.limits.most_files}

    def _workflow_file(self, path: str) -> bytes:
        workflows = {workflow.path: workflow for workflow in self.stored.workflows}
        return self.stored.workflow_text(workflows[path], self.query.get("ref", ""), self.now).encode()

    def compare(self, base: str, head: str) -> Json:
        """The files are those of the whole range, and come only with the first page."""
        between = self.stored.between(base, head)
        page = int(self.query.get("page", 1))
        if {"page", "per_page"} & set(self.query):
            size = _page_size(self.query)
            listed = between[(page - 1) * size : page * size]
        else:
            listed = between[-MAX_COMPARED_COMMITS:]

        behind = len(self.stored.between(head, base))
        statuses = {(True, True): "diverged", (True, False): "ahead", (False, True): "behind"}
        return {
            "status": statuses.get((bool(between), bool(behind)), "identical"),
            "ahead_by": len(between),
            "behind_by": behind,
            "total_commits": len(between),
            "commits": [self.replies.commit(commit) for commit in listed],
            "files": self.replies.files(between)[:MAX_LISTED_FILES] if page == 1 else [],
        }

    def commit(self, sha: str) -> Json:
        """A merge has the files of all that it brings in."""
        commit = {each.sha: each for each in self.stored.commits}[sha]
        brought = self.stored.between(commit.parents[0], sha) if commit.parents else [commit]
        return self.replies.commit(commit) | {"files": self.replies.files(brought)[:MAX_LISTED_FILES]}

    def pull_commits(self, number: str) -> Answer:
        pull = {each.number: each for each in self.stored.pulls}[int(number)]
        return paged(self.query, pull.commits, self.replies.commit)

    def issues(self) -> Answer:
        still_open = [issue for issue in self.stored.issues if issue["state"] == "open"]
        return paged(self.query, still_open, dict)

    def new_issue(self) -> Json:
        labels = [{"name": name} for name in self.body.get("labels", ())]
        issue = self.body | {"number": len(self.stored.issues) + 1, "state": "open", "labels": labels}
        self.stored.issues.append(issue)
        return issue

    def edit_issue(self, number: str) -> Answer | Json:
        issue = self.stored.issues[int(number) - 1]
        if issue["state"] == "deleted":
            return refusal(410, "This issue was deleted")
        issue.update(self.body)
        return issue

    def comments(self, number: str) -> Answer:
        rows = []
        for comment in self.stored.comments:
            if comment["number"] == int(number) and comment["at"] <= self.now:
                rows.append(comment)
        return paged(self.query, rows, self.replies.comment)

    def new_comment(self, number: str) -> Json:
        comment = self.stored.comment(int(number), self.now, self.body["body"])
        return self.replies.comment(comment)

    def edit_comment(self, id_: str) -> Json:
        comments = {comment["id"]: comment for comment in self.stored.comments}
        comment = comments[int(id_)]
        comment["body"] = self.body["body"]
        return self.replies.comment(comment)

    def new_status(self, sha: str) -> Json:
        status = self.body | {"sha": sha}
        self.stored.statuses.append(status)
        return status


Endpoint = Callable[..., Answer | Json]
ENDPOINTS: dict[Pattern[str], Endpoint] = {
    Pattern(r"GET "): Routes.repository,
    Pattern(r"GET /actions/workflows"): Routes.workflows,
    Pattern(r"GET /actions(?:/workflows/(\d+))?/runs"): Routes.runs,
    Pattern(r"GET /actions/runs/(\d+)(?:/attempts/(\d+))?"): Routes.run,
    Pattern(r"GET /actions/runs/(\d+)/jobs"): Routes.jobs,
    Pattern(r"GET /actions/runs/(\d+)/attempts/(\d+)/logs"): Routes.run_logs,
    Pattern(r"GET /actions/jobs/(\d+)/logs"): Routes.log,
    Pattern(r"GET /actions(?:/runs/(\d+))?/artifacts"): Routes.artifacts,
    Pattern(r"GET /actions/artifacts/(\d+)/zip"): Routes.artifact,
    Pattern(r"GET /actions/runners"): Routes.runners,
    Pattern(r"GET /check-runs/(\d+)/annotations"): Routes.annotations,
    Pattern(r"GET /pulls"): Routes.pulls,
    Pattern(r"GET /pulls/(\d+)"): Routes.pull,
    Pattern(r"GET /contents/(.+)"): Routes.contents,
    Pattern(r"GET /git/blobs/(\w+)"): Routes.blob,
    Pattern(r"GET /git/trees/.+"): Routes.tree,
    Pattern(r"GET /compare/(\w+)\.\.\.(\w+)"): Routes.compare,
    Pattern(r"GET /commits/(\w+)"): Routes.commit,
    Pattern(r"GET /pulls/(\d+)/commits"): Routes.pull_commits,
    Pattern(r"GET /issues"): Routes.issues,
    Pattern(r"POST /issues"): Routes.new_issue,
    Pattern(r"PATCH /issues/(\d+)"): Routes.edit_issue,
    Pattern(r"GET /issues/(\d+)/comments"): Routes.comments,
    Pattern(r"POST /issues/(\d+)/comments"): Routes.new_comment,
    Pattern(r"PATCH /issues/comments/(\d+)"): Routes.edit_comment,
    Pattern(r"POST /statuses/(\w{40})"): Routes.new_status,
}

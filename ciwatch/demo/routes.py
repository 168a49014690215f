"""The endpoints under one simulated repository."""

import base64
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ciwatch.demo.replies import Json, Replies
from ciwatch.demo.world import Run

FILTERED_CAP = 1000
MAX_BODY = 65_536


@dataclass
class Answer:
    status: int
    body: Any = None  # JSON, or bytes
    headers: dict[str, str] = field(default_factory=dict)


def refusal(status: int, message: str = "Not Found") -> Answer:
    return Answer(status, {"message": message})


def paged(
    query: dict[str, str], rows: Sequence[Any], show: Callable[[Any], Json], key: str = "", cap: int = 10**9
) -> Answer:
    size, page = min(100, int(query.get("per_page", 30))), int(query.get("page", 1))
    shown = [show(row) for row in rows[:cap][(page - 1) * size : page * size]]
    headers = {"Link": f'<?page={page + 1}>; rel="next"'} if page * size < min(cap, len(rows)) else {}
    return Answer(200, {"total_count": len(rows), key: shown} if key else shown, headers)


@dataclass
class Routes:
    """A missing key or index means 404."""

    replies: Replies
    query: dict[str, str]
    body: Json
    listing_cap: int  # of an unfiltered listing

    def answer(self, method: str, path: str) -> Answer:
        for pattern, name in _ROUTES.items():
            if match := re.fullmatch(pattern, f"{method} {path}"):
                if len(self.body.get("body", "")) > MAX_BODY:
                    return refusal(422, "Body is too long")
                try:
                    found = getattr(self, name)(*match.groups())
                except LookupError:
                    break
                return found if isinstance(found, Answer) else Answer(201 if method == "POST" else 200, found)
        return refusal(404)

    def _run(self, id_: str) -> Run:
        if (run := self.replies.of.runs[int(id_)]).created > self.replies.now:
            raise LookupError
        return run

    def _newest_first(self, rows: Any, until: datetime | None = None) -> list[Any]:
        return sorted((row for row in rows if row.created <= (until or self.replies.now)), key=lambda row: row.created)[
            ::-1
        ]

    def repository(self) -> Json:
        return self.replies.whole_repository()

    def workflows(self) -> Answer:
        return paged(self.query, self.replies.of.workflows, self.replies.workflow, "workflows")

    def runs(self) -> Answer:
        until = datetime.fromisoformat(self.query["created"].removeprefix("<=")) if "created" in self.query else None
        rows = self._newest_first(self.replies.of.runs.values(), until)
        return paged(self.query, rows, self.replies.run, "workflow_runs", FILTERED_CAP if until else self.listing_cap)

    def run(self, id_: str, attempt: str | None) -> Json:
        return self.replies.run(self._run(id_), int(attempt or 0))

    def jobs(self, id_: str) -> Answer:
        run, now = self._run(id_), self.replies.now
        attempts = list(enumerate(run.attempts[: run.attempt_at(now)], 1))[
            0 if self.query.get("filter") == "all" else -1 :
        ]
        rows = [(run, number, job) for number, jobs in attempts for job in jobs if job.created <= now]
        return paged(self.query, rows, lambda row: self.replies.job(*row), "jobs")

    def log(self, id_: str) -> Answer:
        job = self.replies.of.jobs[int(id_)]
        if job.completed > self.replies.now or not job.runner:
            raise LookupError
        return refusal(410, "Gone") if job.log == 410 else self._redirect("logs", id_)

    def _redirect(self, kind: str, id_: str) -> Answer:
        return Answer(
            302, headers={"Location": f"{self.replies.base}/blobs/{self.replies.of.id}/{kind}/{id_}?sig=signed"}
        )

    def artifacts(self) -> Answer:
        return paged(
            self.query, self._newest_first(self.replies.of.artifacts.values()), self.replies.artifact, "artifacts"
        )

    def artifact(self, id_: str) -> Answer:
        return self._redirect("artifacts", str(self.replies.of.artifacts[int(id_)].id))

    def annotations(self, id_: str) -> Answer:
        return paged(self.query, self.replies.of.jobs[int(id_)].annotations, self.replies.annotation)

    def runners(self) -> Answer:
        if self.replies.of.runners is None:
            return refusal(403, "Resource not accessible by personal access token")
        return paged(
            self.query, self.replies.of.runners, lambda row: {"id": 1, "os": "linux", "labels": []} | row, "runners"
        )

    def pulls(self) -> Answer:
        return paged(self.query, self._newest_first(self.replies.of.pulls), self.replies.pull)

    def contents(self, path: str) -> Json:
        repository = self.replies.of
        at = next((commit.at for commit in repository.commits if commit.sha == self.query.get("ref")), self.replies.now)
        workflow = {each.path: each for each in repository.workflows}[path]
        text = [text for since, text in workflow.versions if since <= at][-1]
        return {"type": "file", "encoding": "base64", "content": base64.b64encode(text.encode()).decode()}

    def compare(self, base: str, head: str) -> Json:
        commits = self.replies.of.commits
        places = {commit.sha: index for index, commit in enumerate(commits)}
        between = commits[places[base] + 1 : places[head] + 1]
        edited = {
            each.path for each in self.replies.of.workflows for at, _ in each.versions if at in {c.at for c in between}
        }
        rows = [
            {"sha": each.sha, "commit": {"message": each.title}, "author": {"login": each.author}} for each in between
        ]
        return {
            "total_commits": len(rows),
            "commits": rows[:250],
            "files": [{"filename": path} for path in sorted(edited)],
        }

    def issues(self) -> Answer:
        return paged(self.query, [issue for issue in self.replies.of.issues if issue["state"] == "open"], dict)

    def new_issue(self) -> Json:
        labels = [{"name": name} for name in self.body.get("labels", ())]
        self.replies.of.issues.append(
            self.body | {"number": len(self.replies.of.issues) + 1, "state": "open", "labels": labels}
        )
        return self.replies.of.issues[-1]

    def edit_issue(self, number: str) -> Json:
        self.replies.of.issues[int(number) - 1] |= self.body
        return self.replies.of.issues[int(number) - 1]

    def comments(self, number: str) -> Answer:
        rows = [
            row for row in self.replies.of.comments if row["number"] == int(number) and row["at"] <= self.replies.now
        ]
        return paged(self.query, rows, self.replies.comment)

    def new_comment(self, number: str) -> Json:
        return self.replies.comment(self.replies.of.comment(int(number), self.replies.now, self.body["body"]))

    def edit_comment(self, id_: str) -> Json:
        comment = {row["id"]: row for row in self.replies.of.comments}[int(id_)]
        comment["body"] = self.body["body"]
        return self.replies.comment(comment)

    def new_status(self, sha: str) -> Json:
        self.replies.of.statuses.append(self.body | {"sha": sha})
        return self.replies.of.statuses[-1]


_ROUTES = {
    r"GET ": "repository",
    r"GET /actions/workflows": "workflows",
    r"GET /actions/runs": "runs",
    r"GET /actions/runs/(\d+)(?:/attempts/(\d+))?": "run",
    r"GET /actions/runs/(\d+)/jobs": "jobs",
    r"GET /actions/jobs/(\d+)/logs": "log",
    r"GET /actions/artifacts": "artifacts",
    r"GET /actions/artifacts/(\d+)/zip": "artifact",
    r"GET /actions/runners": "runners",
    r"GET /check-runs/(\d+)/annotations": "annotations",
    r"GET /pulls": "pulls",
    r"GET /contents/(.+)": "contents",
    r"GET /compare/(\w+)\.\.\.(\w+)": "compare",
    r"GET /issues": "issues",
    r"POST /issues": "new_issue",
    r"PATCH /issues/(\d+)": "edit_issue",
    r"GET /issues/(\d+)/comments": "comments",
    r"POST /issues/(\d+)/comments": "new_comment",
    r"PATCH /issues/comments/(\d+)": "edit_comment",
    r"POST /statuses/(\w{40})": "new_status",
}

"""The world in GitHub's JSON, with GitHub's quirks."""

import zipfile
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from io import BytesIO
from typing import Any

from ciwatch.demo.world import LONG_AGO, Artifact, Job, PullRequest, Repository, Run, Step, Workflow

Json = dict[str, Any]
FILES = "<files>"  # in a log line, stands for the simulated bucket's address
_USER_LINKS = "avatar events followers following gists html organizations received_events repos starred subscriptions"
_REPOSITORY_LINKS = (
    "archive assignees blobs branches collaborators comments commits compare contents contributors deployments "
    "downloads events forks git_commits git_refs git_tags hooks issue_comment issue_events issues keys labels "
    "languages merges milestones notifications pulls releases stargazers statuses subscribers subscription "
    "tags teams trees"
)
_RUN_LINKS = "jobs logs check_suite artifacts cancel rerun workflow"


def stamp(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def _links(url: str, names: str) -> Json:
    return {"url": url} | {f"{name}_url": f"{url}/{name}" for name in names.split()}


def _timed_steps(job: Job) -> Iterator[tuple[Step, datetime, datetime]]:
    start = job.started
    for step in job.steps if job.runner else ():
        end = start + timedelta(seconds=0 if step.conclusion == "skipped" else int(step.seconds))
        yield step, start, end
        start = end


def _conclusion(jobs: list[Job]) -> str:
    found = {job.conclusion for job in jobs}
    return next((each for each in ("failure", "cancelled", "success") if each in found), "skipped")


def archive(artifact: Artifact) -> bytes:
    if isinstance(artifact.content, bytes):
        return artifact.content
    packed = BytesIO()
    with zipfile.ZipFile(packed, "w") as file:
        for name, data in artifact.content.items():
            file.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def log(job: Job, files_url: str) -> bytes:
    if isinstance(job.log, bytes):
        return job.log
    lines = [(job.started, "Current runner version: '2.330.0'"), (job.started, f"Runner name: '{job.runner}'")]
    for step, start, end in _timed_steps(job):
        if step.conclusion != "skipped":
            script = (step.script or step.name).split("\n")
            echo = [f"##[group]Run {script[0]}", *(f"\x1b[36;1m{line}\x1b[0m" for line in script)]
            lines += [(start, line) for line in (*echo, "shell: /usr/bin/bash -e {0}", "##[endgroup]")]
            lines += [
                (start + (end - start) * (n + 1) / (len(step.lines) + 2), line) for n, line in enumerate(step.lines)
            ]
        if step.conclusion == "failure":
            lines.append((end, f"##[error]Process completed with exit code {step.exit_code}."))
        elif step.conclusion == "cancelled":
            lines.append((end, "##[error]The operation was canceled."))
    lines.append((job.completed, "Cleaning up orphan processes"))
    text = "".join(f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%f}0Z {line}\n" for time, line in lines)
    return f"\ufeff{text}".replace(FILES, files_url).encode()


class Replies:
    """One repository at one moment."""

    def __init__(self, base: str, repository: Repository, now: datetime) -> None:
        self.base, self.of, self.now = base, repository, now
        self.api, self.site = f"{base}/repos/{repository.full_name}", f"{base}/site/{repository.full_name}"

    def user(self, login: str = "simulated-user") -> Json:
        identity = {"login": login, "id": 1, "node_id": "U", "gravatar_id": "", "type": "User", "site_admin": False}
        return identity | _links(f"{self.base}/users/{login}", _USER_LINKS)

    def repository(self, fork: bool = False) -> Json:
        owner, name = ("simulated-fork", "fork") if fork else self.of.full_name.split("/")
        return _links(self.api, _REPOSITORY_LINKS) | {
            "id": self.of.id + 10**6 * fork,
            "node_id": "R",
            "name": name,
            "full_name": f"{owner}/{name}",
            "fork": fork,
            "owner": self.user(owner),
            "private": self.of.private,
            "html_url": self.site,
            "description": "Simulated",
            "default_branch": "main",
        }

    def whole_repository(self) -> Json:
        counts = "forks forks_count network_count open_issues open_issues_count size stargazers_count"
        flags = "archived disabled has_discussions has_issues has_pages has_projects has_wiki"
        return self.repository() | {
            **_links(self.site, "clone git mirror ssh svn"),
            **dict.fromkeys((*counts.split(), "subscribers_count", "watchers", "watchers_count"), 0),
            **dict.fromkeys(flags.split(), False),
            **dict.fromkeys(("homepage", "language", "license")),
            **dict.fromkeys(("created_at", "updated_at", "pushed_at"), stamp(LONG_AGO)),
        }

    def workflow(self, workflow: Workflow) -> Json:
        return _links(f"{self.api}/actions/workflows/{workflow.id}", "html badge") | {
            "id": workflow.id,
            "node_id": "W",
            "name": workflow.name,
            "path": workflow.path,
            "state": workflow.state,
            **dict.fromkeys(("created_at", "updated_at"), stamp(LONG_AGO)),
        }

    def _side(self, ref: str, sha: str, fork: bool = False) -> Json:
        return {"ref": ref, "sha": sha, "repo": {"id": self.of.id + 10**6 * fork, "url": self.api, "name": "simulated"}}

    def pull(self, pull: PullRequest) -> Json:
        return {
            "id": pull.number,
            "number": pull.number,
            "url": f"{self.api}/pulls/{pull.number}",
            "title": pull.title,
            "head": self._side(pull.branch, pull.head, pull.fork),
            "base": self._side("main", self.of.tip(pull.created)),
            "created_at": stamp(pull.created),
            "updated_at": stamp(pull.created),
            "closed_at": None,
            "user": self.user(),
        }

    def run(self, run: Run, attempt: int = 0) -> Json:
        attempt = attempt or run.attempt_at(self.now)
        jobs, pull = run.attempts[attempt - 1], run.pull if run.event == "pull_request" else None
        started = min(job.created for job in jobs) if attempt > 1 else run.created
        moments = [time for job in jobs for time in (job.started, job.completed) if started <= time <= self.now]
        finished = run.completed(attempt) <= self.now
        return _links(f"{self.api}/actions/runs/{run.id}", _RUN_LINKS) | {
            "id": run.id,
            "node_id": "N",
            "name": run.workflow.name,
            "path": run.workflow.path,
            "event": run.event,
            "workflow_id": run.workflow.id,
            "run_number": run.number,
            "run_attempt": attempt,
            "head_sha": run.sha,
            "repository": self.repository(),
            "head_repository": self.repository(bool(pull and pull.fork)),
            "head_commit": None,
            "actor": self.user(),
            "html_url": f"{self.site}/actions/runs/{run.id}",
            "head_branch": pull.branch if pull else "main",
            "display_title": run.pull.title if run.pull else run.workflow.name,
            "status": "completed" if finished else "in_progress" if moments else "queued",
            "conclusion": _conclusion(jobs) if finished else None,
            "pull_requests": [self.pull(pull)] if pull and not pull.fork else [],
            "created_at": stamp(run.created),
            "run_started_at": stamp(started),
            "updated_at": stamp(max([started, *moments])),
        }

    def job(self, run: Run, attempt: int, job: Job) -> Json:
        finished, picked_up = job.completed <= self.now, bool(job.runner and job.steps) and job.started <= self.now
        steps = [
            {"number": number, "name": step.name, "started_at": stamp(start) if start <= self.now else None}
            | {"status": "completed" if end <= self.now else "in_progress" if start <= self.now else "queued"}
            | {"conclusion": step.conclusion if end <= self.now else None}
            | {"completed_at": stamp(end) if end <= self.now else None}
            for number, (step, start, end) in enumerate(_timed_steps(job), 1)
        ]
        return _links(f"{self.api}/actions/jobs/{job.id}", "run check_run html") | {
            "id": job.id,
            "node_id": "J",
            "run_id": run.id,
            "run_attempt": attempt,
            "name": job.name,
            "head_sha": run.sha,
            "head_branch": "main",
            "workflow_name": run.workflow.name,
            "labels": list(job.labels),
            "runner_id": int(picked_up),
            "runner_group_id": int(picked_up),
            "steps": steps if picked_up else [],
            "status": "completed" if finished else "in_progress" if picked_up else "queued",
            "conclusion": job.conclusion if finished else None,
            "created_at": stamp(job.created),
            "started_at": stamp(job.started if picked_up else job.created),  # a queued job already has one
            "completed_at": stamp(job.completed) if finished else None,
            "runner_name": job.runner if picked_up else "",
            "runner_group_name": job.group if picked_up else "",
        }

    def artifact(self, artifact: Artifact) -> Json:
        return _links(f"{self.api}/actions/artifacts/{artifact.id}", "archive_download") | {
            "id": artifact.id,
            "node_id": "A",
            "name": artifact.name,
            "size_in_bytes": len(archive(artifact)),
            **dict.fromkeys(("created_at", "updated_at"), stamp(artifact.created)),
            "expired": False,
            "expires_at": None,
            "workflow_run": {"id": artifact.run.id},
        }

    def annotation(self, message: str) -> Json:
        place = {"path": ".github", "start_line": 1, "end_line": 1, "start_column": None, "end_column": None}
        return place | {
            "annotation_level": "failure",
            "message": message,
            "title": "",
            "raw_details": "",
            "blob_href": "",
        }

    def comment(self, comment: Json) -> Json:
        url = f"{self.site}/pull/{comment['number']}#issuecomment-{comment['id']}"
        return {"id": comment["id"], "body": comment["body"], "created_at": stamp(comment["at"]), "html_url": url}

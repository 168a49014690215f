"""The world in GitHub's JSON, with GitHub's quirks."""

from datetime import UTC, datetime
from functools import lru_cache

from ciwatch.demo.downloads import archive
from ciwatch.demo.world import LONG_AGO, Artifact, Commit, Job, Json, PullRequest, Repository, Run, TimedStep, Workflow

FORK_ID_OFFSET = 10**6
_USER_LINKS = "avatar events followers following gists html organizations received_events repos starred subscriptions"
_REPOSITORY_LINKS = (
    "archive assignees blobs branches collaborators comments commits compare contents contributors deployments "
    "downloads events forks git_commits git_refs git_tags hooks issue_comment issue_events issues keys labels "
    "languages merges milestones notifications pulls releases stargazers statuses subscribers subscription "
    "tags teams trees"
)
_RUN_LINKS = "jobs logs check_suite artifacts cancel rerun workflow"
_OF_A_CHECK_RUN: Json = {
    "labels": [],
    "steps": [],
    **dict.fromkeys(("runner_id", "runner_name", "runner_group_id", "runner_group_name")),
}


@lru_cache(maxsize=100_000)  # a run that is going is listed again each minute, with all its steps
def stamp(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def _links(url: str, names: str) -> Json:
    links = {"url": url}
    for name in names.split():
        links[f"{name}_url"] = f"{url}/{name}"
    return links


def _status(started: bool, finished: bool) -> str:
    if finished:
        return "completed"
    return "in_progress" if started else "queued"


def _conclusion(jobs: list[Job]) -> str:
    found = {job.conclusion for job in jobs}
    for conclusion in ("failure", "cancelled", "success"):
        if conclusion in found:
            return conclusion
    return "skipped"


class Replies:
    """One repository at one moment."""

    def __init__(self, base: str, repository: Repository, now: datetime) -> None:
        self.base = base
        self.of = repository
        self.now = now
        self.api = f"{base}/repos/{repository.full_name}"
        self.site = f"{base}/site/{repository.full_name}"

    def _repository_id(self, fork: bool) -> int:
        return self.of.id + FORK_ID_OFFSET if fork else self.of.id

    def user(self, login: str = "simulated-user") -> Json:
        identity = {"login": login, "id": 1, "node_id": "U", "gravatar_id": "", "type": "User", "site_admin": False}
        return identity | _links(f"{self.base}/users/{login}", _USER_LINKS)

    def repository(self, fork: bool = False) -> Json:
        full_name = "simulated-fork/fork" if fork else self.of.full_name
        owner, name = full_name.split("/")
        is_organisation = self.of.world.owners[owner.lower()].is_organisation
        return _links(self.api, _REPOSITORY_LINKS) | {
            "id": self._repository_id(fork),
            "node_id": "R",
            "name": name,
            "full_name": full_name,
            "fork": fork,
            "owner": self.user(owner) | {"type": "Organization" if is_organisation else "User"},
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
            "permissions": {"admin": False, "push": self.of.viewer_may_push, "pull": True},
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
        repository = {"id": self._repository_id(fork), "url": self.api, "name": "simulated"}
        return {"ref": ref, "sha": sha, "repo": repository}

    def pull(self, pull: PullRequest) -> Json:
        return {
            "id": pull.number,
            "number": pull.number,
            "url": f"{self.api}/pulls/{pull.number}",
            "title": pull.title,
            "head": self._side(pull.branch, pull.head, pull.fork),
            "base": self._side(pull.base, self.of.tip(pull.created)),
            "created_at": stamp(pull.created),
            "updated_at": stamp(pull.created),
            "closed_at": stamp(pull.closed) if pull.closed and pull.closed <= self.now else None,
            "user": self.user(pull.author),
        }

    def commit(self, commit: Commit) -> Json:
        signature = {"name": commit.author, "date": stamp(commit.at)}
        return {
            "sha": commit.sha,
            "commit": {"message": commit.title, "author": signature, "committer": signature},
            "author": {"login": commit.author},
            "parents": [{"sha": sha} for sha in self.of.parents_of(commit)],
        }

    def files(self, commits: list[Commit]) -> list[Json]:
        """That these commits change between them."""
        times = {commit.at for commit in commits}
        patches = {}
        for workflow in self.of.workflows:
            if any(since in times for since, _text in workflow.versions):
                patches[workflow.path] = ""
        for commit in commits:
            patches |= commit.files
        return [{"filename": path, "status": "modified", "patch": patch} for path, patch in sorted(patches.items())]

    def status_of(self, run: Run, attempt: int = 0) -> str:
        attempt = attempt or run.attempt_at(self.now)
        if run.completed(attempt) <= self.now:
            return "completed"
        has_started = any(job.started <= self.now and not job.copy_of for job in run.real_jobs(attempt))
        return _status(has_started, finished=False)

    def run(self, run: Run, attempt: int = 0) -> Json:
        attempt = attempt or run.attempt_at(self.now)
        jobs = run.real_jobs(attempt)
        pull = run.pull if run.event == "pull_request" else None
        from_fork = bool(pull and pull.fork)
        started = min(job.created for job in jobs) if attempt > 1 else run.created
        finished = run.completed(attempt) <= self.now

        updates = []
        for job in jobs:
            updates += [time for time in (job.started, job.completed) if started <= time <= self.now]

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
            "head_repository": self.repository(from_fork),
            "head_commit": None,
            "actor": self.user(run.pull.author) if run.pull else self.user(),
            "html_url": f"{self.site}/actions/runs/{run.id}",
            "head_branch": pull.branch if pull else run.branch,
            "display_title": run.pull.title if run.pull else run.title or run.workflow.name,
            "status": self.status_of(run, attempt),
            "conclusion": _conclusion(jobs) if finished else None,
            "pull_requests": [self.pull(pull)] if pull and not from_fork else [],
            "created_at": stamp(run.created),
            "run_started_at": stamp(started),
            "updated_at": stamp(max(updates, default=started)),
        }

    def _step(self, number: int, timed: TimedStep, now: datetime) -> Json:
        started = timed.start <= now
        finished = timed.end <= now
        return {
            "number": number,
            "name": timed.step.name,
            "started_at": stamp(timed.start) if started else None,
            "status": _status(started, finished),
            "conclusion": timed.step.conclusion if finished else None,
            "completed_at": stamp(timed.end) if finished else None,
        }

    def job(self, run: Run, attempt: int, job: Job) -> Json:
        now = self.now - job.lag
        finished = job.completed <= now
        picked_up = bool(job.runner and job.steps) and job.started <= now
        steps = [self._step(number, timed, now) for number, timed in enumerate(job.timed_steps(), 1)]
        shown = _links(f"{self.api}/actions/jobs/{job.id}", "run check_run html") | {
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
            "steps": steps if picked_up and job.lists_steps else [],
            "status": _status(picked_up, finished),
            "conclusion": job.conclusion if finished else None,
            "created_at": stamp(job.created),
            "started_at": stamp(job.started if picked_up else job.created),  # a queued job already has one
            "completed_at": stamp(job.completed) if finished else None,
            "runner_name": job.runner if picked_up else "",
            "runner_group_name": job.group if picked_up else "",
        }
        return shown | _OF_A_CHECK_RUN if job.is_check_run else shown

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

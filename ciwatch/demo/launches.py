"""Re-runs, dispatches, cancellations and refs. They really start and stop jobs, and are refused as GitHub does."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import yaml

from ciwatch.demo.answers import NOT_PERMITTED, Answer, Limits, refusal
from ciwatch.demo.replies import Replies
from ciwatch.demo.world import Job, Json, Repository, Run, Start, Workflow
from ingest.parsers.patterns import Pattern

RERUN_WITHIN = timedelta(days=30)
MAX_RERUNS = 50
MAX_INPUTS = 25

_RED = ("failure", "cancelled")


@dataclass
class Launches:
    """A missing key means 404."""

    replies: Replies
    body: Json
    limits: Limits

    @property
    def stored(self) -> Repository:
        return self.replies.of

    @property
    def now(self) -> datetime:
        return self.replies.now

    def answer(self, method: str, path: str) -> Answer | None:
        """None if the request is none of these."""
        for pattern, endpoint in ENDPOINTS.items():
            if match := pattern.fullmatch(f"{method} {path}"):
                permission = "contents" if path.startswith("/git/") else "actions"
                if method != "GET" and permission not in self.stored.may_write:
                    return refusal(403, NOT_PERMITTED)
                try:
                    return endpoint(self, *match.groups())
                except LookupError:
                    return refusal(404)
        return None

    def rerun_all(self, run_id: str) -> Answer:
        return self._rerun(self.stored.runs[int(run_id)], lambda _job: True)

    def rerun_failed(self, run_id: str) -> Answer:
        run = self.stored.runs[int(run_id)]
        red = [job for job in run.real_jobs(run.attempt_at(self.now)) if job.conclusion in _RED]
        # The world knows no `needs`. A job that was skipped once a red one had ended is taken to depend on it.
        first_end = min((job.completed for job in red), default=self.now)
        return self._rerun(run, lambda job: job in red or bool(red and not job.steps and job.created >= first_end))

    def _rerun(self, run: Run, is_wanted: Callable[[Job], bool]) -> Answer:
        attempt = run.attempt_at(self.now)
        wanted = [job for job in run.real_jobs(attempt) if is_wanted(job)]
        if run.completed(attempt) > self.now:
            return refusal(403, "This workflow is already running")
        if self.now - run.created > RERUN_WITHIN:
            return refusal(403, "Unable to retry this workflow run because it was created over a month ago")
        if attempt > MAX_RERUNS or not wanted:
            return refusal(403, "This workflow run cannot be retried")

        del run.attempts[attempt:]  # a story's own re-run, which has not happened yet
        names = frozenset(job.name for job in wanted)
        if play := run.workflow.play:
            jobs = play(Start(run.sha, self.now, run.event, attempt + 1, run.inputs, names, run.pull))
        else:
            jobs = [replace(job, created=self.now, copy_of=None) for job in wanted]
        self.stored.rerun(run, [job for job in jobs if job.name in names])
        return Answer(201, {})

    def cancel(self, run_id: str) -> Answer:
        run = self.stored.runs[int(run_id)]
        attempt = run.attempt_at(self.now)
        if run.completed(attempt) <= self.now:
            return refusal(409, "Cannot cancel a workflow run that is completed.")
        for job in run.real_jobs(attempt):
            job.cancel(self.now)
        return Answer(202, {})

    def dispatch(self, name: str) -> Answer:
        workflow = self._workflow(name)
        ref = str(self.body.get("ref", ""))
        inputs = self.body.get("inputs", {})
        if "return_run_details" in self.body and self.limits.run_details == "refused":
            return refusal(422, 'Invalid request.\n\n"return_run_details" is not a permitted key.')
        sha = self._sha_of(ref)
        if not sha:
            return refusal(422, f"No ref found for: {ref}")
        if objection := self._objection(workflow, sha, inputs):
            return refusal(422, objection)

        run = self._start(workflow, "workflow_dispatch", ref, sha, inputs)
        if not self.body.get("return_run_details") or self.limits.run_details == "ignored":
            return Answer(204)
        shown = self.replies.run(run)
        return Answer(200, {"workflow_run_id": run.id, "run_url": shown["url"], "html_url": shown["html_url"]})

    def _workflow(self, name: str) -> Workflow:
        for workflow in self.stored.workflows:
            if name in (str(workflow.id), workflow.path.rpartition("/")[2]):
                return workflow
        raise LookupError

    def _sha_of(self, ref: str) -> str | None:
        """Only of a branch or a tag: a commit's own hash is refused."""
        refs = self.stored.refs | {"refs/heads/main": self.stored.tip(self.now)}
        return refs.get(ref) or refs.get(f"refs/heads/{ref}") or refs.get(f"refs/tags/{ref}")

    def _objection(self, workflow: Workflow, sha: str, inputs: Json) -> str:
        """The file counts as it is at the ref, and must have the trigger on the default branch too."""
        if workflow.state != "active":
            return "Cannot trigger a 'workflow_dispatch' on a disabled workflow"
        triggers = _triggers(self._file(workflow, sha))
        if any("workflow_dispatch" not in each for each in (triggers, _triggers(self._file(workflow, "")))):
            return "Workflow does not have 'workflow_dispatch' trigger"

        declared = (triggers["workflow_dispatch"] or {}).get("inputs") or {}
        if len(inputs) > MAX_INPUTS:
            return f"No more than {MAX_INPUTS} properties are allowed; {len(inputs)} were supplied."
        if unexpected := sorted(set(inputs) - set(declared)):
            return f"Unexpected inputs provided: {json.dumps(unexpected)}"
        for name, spec in declared.items():
            if spec and spec.get("required") == "true" and "default" not in spec and name not in inputs:
                return f"Required input '{name}' not provided"
        return ""

    def _file(self, workflow: Workflow, sha: str) -> Json:
        try:
            text = self.stored.workflow_text(workflow, sha, self.now)
        except LookupError:
            return {}
        return yaml.load(text, yaml.BaseLoader) or {}

    def _start(self, workflow: Workflow, event: str, ref: str, sha: str, inputs: Json) -> Run:
        if workflow.play:
            jobs = workflow.play(Start(sha, self.now, event, inputs=inputs))
        else:
            jobs = self._as_it_last_ran(workflow)
        run = self.stored.run(workflow, event, self.now, jobs)
        run.sha = sha
        run.branch = ref.removeprefix("refs/heads/").removeprefix("refs/tags/")
        run.inputs = inputs
        run.title = self._file(workflow, sha).get("run-name", "")
        for name, value in inputs.items():
            run.title = run.title.replace(f"${{{{ inputs.{name} }}}}", str(value))
        return run

    def _as_it_last_ran(self, workflow: Workflow) -> list[Job]:
        earlier = [run for run in self.stored.runs.values() if run.workflow is workflow and run.created <= self.now]
        jobs = max(earlier, key=lambda run: run.created).real_jobs(1) if earlier else []
        return [replace(job, created=self.now) for job in jobs]

    def ref(self, name: str) -> Answer:
        sha = (self.stored.refs | {"refs/heads/main": self.stored.tip(self.now)})[f"refs/{name}"]
        return Answer(200, _shown_ref(f"refs/{name}", sha))

    def new_ref(self) -> Answer:
        ref = self.body["ref"]
        sha = self.body["sha"]
        if not ref.startswith("refs/") or ref.count("/") < 2:
            return refusal(422, "Reference name must start with 'refs/' and have at least two slashes.")
        if ref in self.stored.refs:
            return refusal(422, "Reference already exists")
        if all(commit.sha != sha for commit in self.stored.commits):
            return refusal(422, "Object does not exist")

        self.stored.refs[ref] = sha
        for workflow in self.stored.workflows:
            if _runs_on_any_new(ref, _triggers(self._file(workflow, sha))):
                self._start(workflow, "push", ref, sha, {})
        return Answer(201, _shown_ref(ref, sha))

    def delete_ref(self, name: str) -> Answer:
        if self.stored.refs.pop(f"refs/{name}", None) is None:
            return refusal(422, "Reference does not exist")
        return Answer(204)


def _shown_ref(ref: str, sha: str) -> Json:
    return {"ref": ref, "object": {"type": "commit", "sha": sha}}


def _triggers(file: Json) -> Json:
    on = file.get("on") or {}
    if isinstance(on, dict):
        return on
    return dict.fromkeys([on] if isinstance(on, str) else on)


def _runs_on_any_new(ref: str, triggers: Json) -> bool:
    """A filter on branches alone leaves out every tag, and one on tags alone every branch."""
    if "push" not in triggers:
        return False
    filters = triggers["push"] or {}
    kind = "tags" if ref.startswith("refs/tags/") else "branches"
    is_filtered = any(name.startswith(("branches", "tags")) for name in filters)
    return not is_filtered or "**" in filters.get(kind, ()) or f"{kind}-ignore" in filters


ENDPOINTS: dict[Pattern[str], Callable[..., Answer]] = {
    Pattern(r"POST /actions/runs/(\d+)/rerun"): Launches.rerun_all,
    Pattern(r"POST /actions/runs/(\d+)/rerun-failed-jobs"): Launches.rerun_failed,
    Pattern(r"POST /actions/runs/(\d+)/(?:force-)?cancel"): Launches.cancel,
    Pattern(r"POST /actions/workflows/([^/]+)/dispatches"): Launches.dispatch,
    Pattern(r"GET /git/ref/(.+)"): Launches.ref,
    Pattern(r"POST /git/refs"): Launches.new_ref,
    Pattern(r"DELETE /git/refs/(.+)"): Launches.delete_ref,
}

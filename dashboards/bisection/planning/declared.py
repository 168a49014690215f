"""What a workflow's file says would happen, if it were started in a given way."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from dashboards.bisection.planning.expressions import Context, Value, filled, holds, is_told, value_of
from ingest.parsers.patterns import Pattern, escape
from ingest.parsers.workflow_file import ReadFile, declared_as, document, mapping

MAX_NESTING = 3  # of reusable workflows
MAX_JOBS = 2000  # with those of the files that it calls

Json = dict[str, object]

_RUNS_REGARDLESS = Pattern(r"(?i)always\(\)|cancelled\(\)|failure\(\)")
_GLOB_PART = Pattern(r"\*\*|\[[\w-]+\]|(?s:.)")
_WHOLE_EXPRESSION = Pattern(r"\s*\$\{\{([^{}]*)\}\}\s*")


class Start(NamedTuple):
    """How a workflow is started."""

    event: str
    branch: str
    sha: str = "tip"
    run: str = "own"  # stands for whatever differs from one run to the next

    def context(self, repository: str, default_branch: str, workflow: str) -> dict[str, Value]:
        context: dict[str, Value] = {
            "github.event_name": self.event,
            "github.ref": f"refs/heads/{self.branch}",
            "github.ref_name": self.branch,
            "github.ref_type": "branch",
            "github.sha": self.sha,
            "github.run_id": self.run,
            "github.run_number": self.run,
            "github.workflow": workflow,
            "github.repository": repository,
            "github.repository_owner": repository.partition("/")[0],
            "github.event.repository.default_branch": default_branch,
            "inputs.*": "",
            "github.event.inputs.*": "",
        }
        if self.event != "pull_request":
            absent = ("head_ref", "base_ref", "event.number", "event.pull_request.*", "event.issue.*")
            context |= {f"github.{name}": "" for name in absent}
        if self.event != "schedule":
            context["github.event.schedule"] = ""
        return context


@dataclass
class DeclaredJob:
    key: str
    body: Json
    context: Context
    guard: str = ""  # the condition that keeps it from running: its own, or that of a job that it needs
    is_target: bool = False
    callers: tuple["DeclaredJob", ...] = ()  # of the reusable workflows that it is in, outermost first

    @property
    def path(self) -> str:
        return self._beside(self.key)

    @property
    def paths(self) -> set[str]:
        """Whoever needs one of these needs it."""
        return {job.path for job in (*self.callers, self)}

    @property
    def needs(self) -> list[str]:
        """By their paths, with what its callers need."""
        return [job._beside(key) for job in (*self.callers, self) for key in listed(job.body.get("needs"))]

    @property
    def calls_own(self) -> bool:
        path = self.body.get("uses")
        return isinstance(path, str) and path.startswith("./.github/workflows/") and ".." not in path

    def _beside(self, key: str) -> str:
        return "/".join([*(caller.key for caller in self.callers), key])

    @property
    def all_steps(self) -> list[Json]:
        steps = self.body.get("steps")
        return [step for step in steps if isinstance(step, dict)] if isinstance(steps, list) else []

    @property
    def steps(self) -> list[Json]:
        """Those that may run."""
        return [step for step in self.all_steps if holds(step.get("if"), self.context) is not False]


def triggers_of(file: Json) -> Json:
    on = file.get("on")
    return on if isinstance(on, dict) else dict.fromkeys(listed(on))


def listed(value: object) -> list[str]:
    if isinstance(value, list):
        return [item for item in value if isinstance(item, str)]
    return [value] if isinstance(value, str) else []


def inputs_of(file: Json, trigger: str = "workflow_dispatch") -> dict[str, Json]:
    declared = mapping(mapping(triggers_of(file).get(trigger)).get("inputs"))
    return {name: mapping(spec) for name, spec in declared.items()}


def with_inputs(context: Context, declared: Mapping[str, Json], given: Mapping[str, Value]) -> dict[str, Value]:
    known = dict(context)
    for name, spec in declared.items():
        default = spec.get("default", "")
        value = given.get(name, default if isinstance(default, str) and is_told(default) else None)
        is_flag = spec.get("type") == "boolean" and isinstance(value, str)
        known[f"inputs.{name.lower()}"] = value == "true" if is_flag else value
        known.setdefault(f"github.event.inputs.{name.lower()}", value)
    return known


def jobs_of(file: Json, context: Context, read_file: ReadFile, target: str = "") -> list[DeclaredJob]:
    """With those of the repository's own files that it calls. `target` is a job's name as GitHub shows it."""
    jobs = _jobs(file, context, read_file, target, callers=())
    return [job for job, _number in zip(jobs, range(MAX_JOBS), strict=False)]


def _jobs(
    file: Json, context: Context, read_file: ReadFile, target: str, callers: tuple[DeclaredJob, ...]
) -> Iterator[DeclaredJob]:
    declared = {key: job for key, job in mapping(file.get("jobs")).items() if isinstance(job, dict)}
    targets = declared_as(dict(declared), target) if target else {}
    context = _with_env(context, file)
    guards = _guards(declared, context)
    guard = callers[-1].guard if callers else ""

    for key, body in declared.items():
        job = DeclaredJob(key, body, _with_env(context, body), guard or guards.get(key, ""), key in targets, callers)
        yield job
        if job.calls_own and len(callers) < MAX_NESTING:
            called = document(read_file(str(body["uses"]).removeprefix("./")) or "") or {}
            given = {name: _value(text, context) for name, text in mapping(body.get("with")).items()}
            outer = {name: value for name, value in context.items() if not name.startswith(("inputs.", "env."))}
            inner = with_inputs(outer | {"inputs.*": ""}, inputs_of(called, "workflow_call"), given)
            yield from _jobs(called, inner, read_file, targets.get(key, ""), (*callers, job))


def _value(text: object, context: Context) -> Value:
    if isinstance(text, str) and (whole := _WHOLE_EXPRESSION.fullmatch(text)):
        return value_of(whole[1], context)
    value = filled(text, context)
    return value if is_told(value) else None


def _with_env(context: Context, part: Json) -> Context:
    env = {f"env.{name.lower()}": _value(text, context) for name, text in mapping(part.get("env")).items()}
    return {**context, **env}


def _guards(jobs: Mapping[str, Json], context: Context) -> dict[str, str]:
    guards = {key: str(job["if"]).strip() for key, job in jobs.items() if holds(job.get("if"), context) is False}
    dependent = {key: job for key, job in jobs.items() if not _RUNS_REGARDLESS.search(str(job.get("if", "")))}
    while more := {
        key: guards[needed]
        for key, job in dependent.items()
        for needed in listed(job.get("needs"))
        if needed in guards and key not in guards
    }:
        guards |= more
    return guards


def takes_branch(filters: object, branch: str) -> bool:
    """Whether a `push` or a `workflow_run` with these filters may start for it. Paths are taken to match."""
    filters = mapping(filters)
    if "branches" in filters:
        return _is_matched(listed(filters["branches"]), branch)
    if "branches-ignore" in filters:
        return not _is_matched(listed(filters["branches-ignore"]), branch)
    return not ("tags" in filters or "tags-ignore" in filters)


def _is_matched(patterns: list[str], branch: str) -> bool:
    """The last pattern that fits decides."""
    is_matched = False
    for pattern in patterns:
        if _fits(pattern.removeprefix("!"), branch):
            is_matched = not pattern.startswith("!")
    return is_matched


def _fits(pattern: str, branch: str) -> bool:
    source = ""
    for part in _GLOB_PART.findall(pattern[:200]):
        if part in ("?", "+") and source:
            source += part
        elif len(part) > 1 and part.startswith("["):
            source += "[0-9a-zA-Z]" if any(character.isalpha() for character in part) else "[0-9]"
        else:
            source += {"**": "(?:.*)", "*": "(?:[^/]*)"}.get(part) or escape(part)
        source = source[:-1] if source.endswith(("??", "?+", "+?", "++")) else source
    return bool(Pattern(source).fullmatch(branch))

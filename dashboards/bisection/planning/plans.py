"""A bisection's plan, from stored history and a bounded number of requests."""

import math
from contextlib import suppress
from functools import partial

from dashboards.bisection.config import BisectSettings, settings_for
from dashboards.bisection.models import Bisection, State
from dashboards.bisection.planning import commits, history
from dashboards.bisection.planning.checks import Checks, Setting
from dashboards.bisection.planning.declared import Json
from dashboards.bisection.search.forecast import forecast
from dashboards.bisection.terms import Caution, Kind, Plan, short
from dashboards.kit.words import HOUR_S
from ingest.errors import Unavailable, UserError, in_words
from ingest.github import client
from ingest.github.lookups import file_text_now
from ingest.github.writing import Ability, why_read_only
from ingest.models import Repository, Workflow
from ingest.models.base import content_id
from ingest.parsers.workflow_file import document

MAX_OTHER_WORKFLOWS = 300  # whose files are read
SPARE_RUNS = 6  # beyond what most searches need: enough to try two commits that say nothing, and to step around them
USUAL_MOST_RUNS = 20
USUAL_MOST_GPU_HOURS = 50
GPU_MARGIN = 1.2  # since runs vary

PLANNED_FIELDS = ("plan", "target", "state", "settings_id", "max_runs", "max_gpu_hours", "waits_for_idle")


def settings_id_of(workflow: Workflow) -> int:
    return content_id(settings_for(workflow).model_dump_json(exclude_defaults=True))


def why_it_cannot_write(repository: Repository, settings: BisectSettings) -> str:
    reason = why_read_only(repository, Ability.ACTIONS)
    if not reason and not settings.input and (reason := why_read_only(repository, Ability.CONTENTS)):
        return f"{reason} With an `input` under [[bisect]] in ciwatch.toml, it needs no branch."
    return reason


def make_plan(bisection: Bisection) -> None:
    """Fills in PLANNED_FIELDS, and saves nothing."""
    settings = settings_for(bisection.workflow)
    plan = bisection.plan = Plan(sure=settings.sure)
    try:
        _fill(bisection, settings)
    except Unavailable:
        raise
    except UserError as error:
        plan.is_backwards = isinstance(error, commits.Backwards)
        plan.obstacles.insert(0, Caution(in_words(error)))
    if reason := why_it_cannot_write(bisection.repository, settings):
        plan.obstacles.append(Caution(reason))

    bisection.settings_id = settings_id_of(bisection.workflow)
    bisection.state = State.REFUSED if plan.obstacles else State.PLANNED
    bisection.waits_for_idle = settings.wait_for_idle
    bisection.max_runs = settings.max_runs or min((plan.most_runs or 0) + SPARE_RUNS, USUAL_MOST_RUNS)
    needed_hours = math.ceil(bisection.max_runs * (bisection.usage.gpu_s or 0) * GPU_MARGIN / HOUR_S)
    bisection.max_gpu_hours = settings.max_gpu_hours or min(needed_hours or USUAL_MOST_GPU_HOURS, USUAL_MOST_GPU_HOURS)


def _fill(bisection: Bisection, settings: BisectSettings) -> None:
    plan = bisection.plan
    workflow = bisection.workflow
    target = bisection.target
    found = commits.fetch_range(bisection.repository, bisection.good_sha, bisection.bad_sha)
    plan.commits = found.commits
    plan.changes_workflow = workflow.path in (found.files or ())
    _weigh(bisection, found)

    if target.kind == Kind.BENCHMARK:
        plan.levels = history.levels(target, bisection.good_sha, bisection.bad_sha)
    else:
        plan.failing = history.failing(workflow, target, bisection.good_sha, bisection.bad_sha, found)
    plan.usage = history.usage(workflow, target)
    plan.expected_runs, plan.most_runs = forecast(plan.question)

    checks = Checks(_setting(bisection, settings, found.files)).run()
    plan.way = checks.way
    plan.obstacles += checks.obstacles
    plan.warnings += [*map(Caution, _remarks(bisection)), *checks.warnings]


def _weigh(bisection: Bisection, found: commits.Range) -> None:
    changes = (bisection.problem.diagnosis.changes if bisection.problem else None) or {}
    suspects = changes.get("suspects")
    commits.weigh(found, suspects if isinstance(suspects, list) else [])
    share = changes.get("environment_share")
    if isinstance(share, int | float) and changes.get("before_sha") == bisection.good_sha:
        bisection.plan.environment_share = share


def _remarks(bisection: Bisection) -> list[str]:
    plan = bisection.plan
    target = bisection.target
    remarks = []
    if len(plan.commits) == 1:
        remarks.append("The range has one commit, so the runs only tell it from a change of environment.")
    if plan.changes_workflow and bisection.way.input:
        remarks.append(
            "The workflow's own file changed in this range. Every run uses today's, "
            "so if that change is the cause, it will look like one of the environment."
        )
    if target.kind != Kind.BENCHMARK and not target.signature_ids:
        remarks.append("Its error is not known, so another failure in the same place would pass for this one.")
    if plan.failing and not target.test and history.was_red_at(bisection.workflow, target, bisection.good_sha):
        remarks.append("The job was already failing at the last good commit, so no run may be able to count as good.")
    if plan.failing and plan.failing.passes_seen:
        remarks.append("It has also passed since it broke. A break that shows only in some runs can mislead a search.")
    if bisection.problem and not bisection.problem.is_open:
        remarks.append("Its problem is over.")
    return remarks


def _setting(bisection: Bisection, settings: BisectSettings, changed: set[str] | None) -> Setting:
    repository = bisection.repository
    workflow = bisection.workflow
    branch = repository.default_branch
    _check_enabled(workflow)

    tip = _tip_of(repository)
    today = _own_file(bisection, tip, f"on {branch}")
    if today is None:
        raise UserError(
            f"{workflow.path or workflow.name} cannot be read on {branch}, so it cannot be dispatched. "
            "If it is there, give ciwatch's GitHub token Contents read."
        )

    versions = {f"on {branch}": today}
    refs = [tip]
    if not settings.input:
        ends = {"the last good commit": bisection.good_sha, "the first bad commit": bisection.bad_sha}
        places = {f"at {end}, {short(sha)}": sha for end, sha in ends.items()}
        versions = {where: _own_file(bisection, sha, where) or {} for where, sha in places.items()}
        refs = [bisection.bad_sha, bisection.good_sha, tip]
    return Setting(
        repository=repository.full_name,
        default_branch=branch,
        name=workflow.name,
        target=bisection.target,
        settings=settings,
        today=today,
        versions=versions,
        read_file=partial(file_text_now, repository, ref=refs[0]),
        others=_others(bisection, refs, changed),
    )


def _tip_of(repository: Repository) -> str:
    """Files are remembered by their commit, and someone who has just mended one must not be shown the old."""
    branch = repository.default_branch
    with suppress(client.Refused):
        return client.get(f"{repository.api_path}/git/ref/heads/{branch}").data["object"]["sha"]
    return branch


def _check_enabled(workflow: Workflow) -> None:
    if workflow.state != "active":
        raise UserError(
            f"{workflow.name} is {workflow.state.replace('_', ' ')}, so it cannot be dispatched; "
            "enable it on GitHub, and run `ciwatch sync`."
        )


def _own_file(bisection: Bisection, ref: str, where: str) -> Json | None:
    """None if GitHub does not give it."""
    path = bisection.workflow.path
    text = file_text_now(bisection.repository, path, ref) if path else None
    if text is not None and document(text) is None:
        raise UserError(f"{path} is no valid YAML {where}, so it cannot be checked or dispatched there; mend the file.")
    return None if text is None else document(text)


def _file(repository: Repository, path: str, ref: str) -> Json | None:
    return document(file_text_now(repository, path, ref) or "") if path else None


def _others(bisection: Bisection, refs: list[str], changed: set[str] | None) -> list[tuple[str, Json]]:
    """A branch starts workflows as they were at its commit. One that follows a run is as it is today."""
    repository = bisection.repository
    active = repository.workflow_set.filter(state="active", path__startswith=".github/").exclude(
        pk=bisection.workflow_id
    )
    workflows = list(active.order_by("name", "id"))
    if len(workflows) > MAX_OTHER_WORKFLOWS:
        unread = len(workflows) - MAX_OTHER_WORKFLOWS
        bisection.plan.warnings.append(Caution(f"{unread:,} other workflows were not read, and may start as well."))

    others = []
    for workflow in workflows[:MAX_OTHER_WORKFLOWS]:
        is_unchanged = changed is not None and workflow.path not in changed
        for ref in refs:
            if not (is_unchanged and ref == bisection.good_sha) and (file := _file(repository, workflow.path, ref)):
                others.append((workflow.name, file))
    return others

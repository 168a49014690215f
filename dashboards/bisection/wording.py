"""A plan in sentences, for its page, the API and the terminal."""

from dashboards.bisection.models import Bisection
from dashboards.bisection.spending import gpu_hours
from dashboards.bisection.terms import Kind, short
from dashboards.kit import words
from ingest.models.dispatches import TRIAL_BRANCHES
from ingest.names import readable
from ingest.parsers.types import Category


def of_range(bisection: Bisection) -> str:
    commits = bisection.plan.commits
    ends = f"after {short(bisection.good_sha)}, up to {short(bisection.bad_sha)}"
    if bisection.good_sha == bisection.bad_sha:
        return "No commit."
    if bisection.plan.is_backwards:
        return f"No commit: {short(bisection.bad_sha)} comes before {short(bisection.good_sha)}."
    if not commits:
        return f"The commits {ends}."
    merged = sum(commit.merged for commit in commits)
    inside = f" The {merged:,} inside merges go with their merge." if merged else ""
    return f"{words.count(len(commits), 'commit')} {ends}. The last good commit is tried first.{inside}"


def what_is_bad(bisection: Bisection) -> str:
    target = bisection.target
    job = readable(target.job)
    if levels := bisection.plan.levels:
        good, bad, spread = (words.quantity(each, target.unit) for each in (levels.good, levels.bad, levels.spread))
        return f"{target.series} is nearer to {bad} than to {good}. One run varies by about {spread}."
    if target.kind == Kind.BENCHMARK:
        return f"{target.series} has regressed."

    place = f" in “{target.step}”" if target.step else ""
    if target.test:
        bad = f"{target.test} fails in the job {job}" + (f", with “{target.error}”" if target.error else "")
    elif target.category == Category.TIMEOUT:
        bad = f"The job {job} times out{place}"
    else:
        bad = f"The job {job} fails" + (f" with “{target.error}”" if target.error else place)
    rate = bisection.plan.failing.flake_rate if bisection.plan.failing else 0
    flakes = f" Before the break it did so in {words.percent(rate)} of runs, which is allowed for." if rate else ""
    is_any_way = not (target.error or target.test or target.step or target.category == Category.TIMEOUT)
    other = "meets a fault of its machine" if is_any_way else "fails in another way"
    absent = " One from before the test was added counts as good." if target.test else ""
    return f"{bad}. A run that {other}, or skips it, says nothing.{absent}{flakes}"


def how_it_dispatches(bisection: Bisection) -> str:
    way = bisection.plan.way
    if not way or bisection.plan.obstacles:
        return ""
    name = bisection.workflow.name
    if way.input:
        branch = bisection.repository.default_branch
        how = f"{name} is dispatched on {branch}, with the commit in its input `{way.input}`."
    else:
        how = f"{name} is dispatched on a temporary branch, {TRIAL_BRANCHES}…, which is removed after each run."
    inputs = ", ".join(f"{key}={value}" for key, value in way.inputs.items())
    further = f" Further inputs: {inputs}." if inputs else ""
    rest = " The rest of a run is cancelled once it has answered." if way.cancels_rest else ""
    return f"{how}{further} One run goes at a time.{rest}"


def expected_cost(bisection: Bisection) -> str:
    plan = bisection.plan
    usage = bisection.usage
    if plan.expected_runs is None:
        return ""
    runs = (
        f"About {words.count(round(plan.expected_runs), 'run')}, and {plan.most_runs} or fewer in nine searches of ten"
    )
    runs += ", if every commit builds."
    length = f" A run usually takes {words.duration(usage.run_s)}." if usage.run_s else ""
    if usage.gpu_s is None:
        return f"{runs}{length} Its GPU-hours are unknown, so only the limit on runs bounds it."
    if not usage.gpu_s:
        return f"{runs}{length} It uses no GPU."

    each = usage.gpu_s / words.HOUR_S
    about = "at least" if usage.is_partial else "about"
    unknown = " Some pools' numbers of GPUs are not known." if usage.is_partial else ""
    return (
        f"{runs}{length} The whole workflow takes {about} {gpu_hours(each)} GPU-hours a run, "
        f"so {about} {gpu_hours(each * plan.expected_runs)} in all.{unknown}"
    )


def budget_falls_short(bisection: Bisection) -> str:
    expected = bisection.plan.expected_runs or 0
    hours = expected * (bisection.usage.gpu_s or 0) / words.HOUR_S
    if expected > bisection.max_runs or hours > bisection.max_gpu_hours:
        return "This budget is below what it is expected to take, so it will probably stop undecided."
    return ""

"""The editors of what ciwatch does by itself: writing to GitHub, re-running, and quarantine."""

from dataclasses import replace

from ciwatch.administration.catalogue.common import OF_REPOSITORIES, PATTERNS, REPOSITORIES
from ciwatch.administration.editors import EntryList, Input, Table, Values
from dashboards import config as figures
from dashboards.notify import config
from dashboards.reruns import policy
from ingest.models import Repository


def _speaks_of_reruns(entry: Values) -> bool:
    return any(name.startswith("rerun") for name in entry)


def _speaks_of_writing(entry: Values) -> bool:
    return any(name != "repositories" and not name.startswith("rerun") for name in entry)


def _writes_nothing(entry: config.WriteBack) -> str:
    if entry.nightly_issues or entry.pull_request_comments or entry.benchmark_status:
        return ""
    return "It would write nothing; turn on one of the three, or remove it."


def _is_left_whole(entry: config.WriteBack, repository: Repository) -> bool:
    """By the file, which may turn off some of what it turns on."""
    return any(each.model_dump() == entry.model_dump() for each in config.write_backs_for(repository))


WRITE_BACK = EntryList(
    slug="write-back",
    title="Writing to GitHub",
    about="The token needs to write Issues, Pull requests or Commit statuses. What ciwatch.toml turns off stays off.",
    noun="write-back for",
    empty="Off, so ciwatch writes only when an editor asks.",
    section=config.WRITE_BACK,
    model=config.WriteBack,
    holds=_speaks_of_writing,
    objection=_writes_nothing,
    reach=replace(OF_REPOSITORIES, is_in_force=_is_left_whole),
    inputs=[
        REPOSITORIES,
        Input("pull_request_comments", "Comment on pull requests", "One comment, which is edited in place."),
        Input("benchmark_status", "Put a status on commits for benchmarks and training"),
        Input("nightly_issues", "Keep an issue for each failing nightly"),
        Input("issue_title", "Title of the issue", is_folded=True),
        Input("issue_labels", "Its labels", "One on each line.", is_folded=True),
    ],
)
RERUNS = EntryList(
    slug="reruns",
    title="Automatic re-runs",
    about="They spend GPU time, and the token needs to write Actions. The first entry that matches applies.",
    noun="re-run policy for",
    empty="Off.",
    section=config.WRITE_BACK,
    model=config.WriteBack,
    is_ordered=True,
    holds=_speaks_of_reruns,
    reach=replace(OF_REPOSITORIES, is_in_force=lambda entry, repository: policy.settings_for(repository) == entry),
    inputs=[
        REPOSITORIES,
        Input(
            "rerun",
            "Re-run what failed by a known flake or by the infrastructure",
            "Without this, the entry leaves these repositories out of those below it.",
            is_always_kept=True,
        ),
        Input("rerun_workflows", "Workflows", PATTERNS),
        Input("rerun_gpu_hours", "GPU-hours", "At most, in each repository, in any 24 hours."),
        Input("rerun_count", "Re-runs", "Likewise."),
        Input("rerun_times", "Times for each run", is_folded=True),
        Input("rerun_count_per_author", "Re-runs for each author and pull request", is_folded=True),
        Input("rerun_fork_share", "Share for all forks together", "From 0 to 1.", is_folded=True),
    ],
)
QUARANTINE = Table(
    slug="quarantine",
    title="Quarantine",
    about="By default only people put tests in quarantine. A broken test never enters by itself.",
    section=figures.QUARANTINE,
    model=figures.QuarantinePolicy,
    inputs=[
        Input("automatic", "Let flaky tests in and out automatically"),
        REPOSITORIES,
        Input("max_tests", "Most tests", "That the policy keeps in, in each repository."),
        Input("min_flakes", "Least flakes", "In 14 days."),
        Input("never", "Never these tests", PATTERNS, "tests/security/*"),
    ],
)

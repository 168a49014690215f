"""The differences in one line, for an alert or the top of a page."""

from dashboards.kit import words
from dashboards.verdicts.differences.machines import INCIDENTAL
from dashboards.verdicts.differences.types import RunDifferences

SHORT_SHA = 7  # as GitHub shows it
MAX_COMMIT_TITLE = 80  # a usual subject line fits whole
MAX_VALUE = 19  # "sha256:" and the twelve digits that Docker shows
MAX_MACHINE_CHANGES = 3  # the page lists them all


def describe(changes: RunDifferences) -> str:
    if not (changes.before_sha and changes.after_sha):
        return "the commits are not known"

    clauses = [_commits(changes)]
    if changes.workflow_file_changed:
        clauses.append("the workflow file changed")
    clauses.extend(_packages(changes))
    clauses.extend(_machine(changes))
    return "; ".join(clauses)


def _commits(changes: RunDifferences) -> str:
    if changes.before_sha == changes.after_sha:
        return "same commit"
    if not changes.commit_count:
        return f"commit {changes.before_sha[:SHORT_SHA]} → {changes.after_sha[:SHORT_SHA]}"

    clause = words.count(changes.commit_count, "commit")
    if changes.commit_count == 1 and changes.commits:
        title = words.shortened(changes.commits[0].title, MAX_COMMIT_TITLE)
        clause += f", “{title}”"

    authors = [commit.author for commit in changes.commits if commit.author]
    if authors:
        distinct_authors = dict.fromkeys(authors)
        clause += f" by {words.listing(distinct_authors)}"
    return clause


def _packages(changes: RunDifferences) -> list[str]:
    if changes.packages_known and not changes.packages:
        return ["same packages"]

    unusual = changes.unusual_packages
    if not unusual:
        return []

    likeliest, *others = unusual
    if not likeliest.in_traceback:
        return [words.listing(map(str, unusual))]

    clauses = [f"{likeliest}, which appears in the traceback"]
    if others:
        clauses.append(f"{words.count(len(others), 'other package')} changed")
    return clauses


def _machine(changes: RunDifferences) -> list[str]:
    shown = [change for change in changes.other if change.name not in INCIDENTAL]
    nothing_else_changed = not (shown or changes.unusual_packages or changes.commits)
    if nothing_else_changed:
        shown = changes.other[:1]

    clauses = []
    for change in shown[:MAX_MACHINE_CHANGES]:
        clauses.append(f"{change.name} {change.before[:MAX_VALUE]} → {change.after[:MAX_VALUE]}")
    return clauses

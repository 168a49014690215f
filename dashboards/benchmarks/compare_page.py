"""The page that compares two sides. Whatever is wrong with them, it keeps its form and what was typed."""

from dataclasses import dataclass, field
from http import HTTPStatus
from typing import NamedTuple

from django.http import HttpRequest

from dashboards.benchmarks import tables
from dashboards.benchmarks.comparison import Compared, against_default
from dashboards.benchmarks.ranges import is_same_commit, is_sha, short
from dashboards.benchmarks.references import Reference, read_sides
from dashboards.benchmarks.sides import Repositories, Side, Unresolved, resolve
from dashboards.kit.pages import Page, page
from dashboards.kit.scope import Scope
from dashboards.kit.tables import MAIN_TABLE, Subject, Table
from ingest.errors import UserError


class Shown(NamedTuple):
    side: Side
    commit: str  # its short hash
    url: str  # of a side, to its commit on GitHub; of a candidate, to the comparison with it


@dataclass
class _Answer:
    head: Side | None = None
    base: Side | None = None
    rows: list[Compared] = field(default_factory=list)
    mistake: str = ""
    wrong_field: str = ""
    candidates: list[Shown] = field(default_factory=list)
    status: int = HTTPStatus.OK


@page("benchmarks")
def compare(request: HttpRequest, scope: Scope) -> Page:
    answer = _Answer()
    try:
        _compare(scope, answer)
    except Unresolved as error:
        answer.mistake = str(error)
        answer.wrong_field = "base" if answer.head else "head"
        answer.candidates = [_candidate(scope, answer.head, side) for side in error.candidates]
    except UserError as error:
        answer.mistake = str(error)
        answer.status = HTTPStatus.BAD_REQUEST

    empty = "Give a branch, a pull request or a commit. GitHub’s address of one will do."
    context = {
        "answer": answer,
        "is_scaled": any(row.scaling.is_scaled for row in answer.rows),
        "head": _shown(answer.head),
        "base": _shown(answer.base),
        "table": Table.of(request, MAIN_TABLE, tables.COMPARISON_COLUMNS, answer.rows, empty).about(_subject(answer)),
    }
    return Page("benchmarks/compare.html", "Compare benchmarks", context, status=answer.status)


def _subject(answer: _Answer) -> Subject:
    if not answer.head:
        return Subject(has_window=False)
    fields = {
        "repository": answer.head.repository.full_name,
        "sha": answer.head.sha,
        "base_sha": answer.base.sha if answer.base else "",
    }
    return Subject(fields, has_window=False)


def _compare(scope: Scope, answer: _Answer) -> None:
    """Fills in the answer as far as it gets."""
    asked = read_sides(scope.get("head"), scope.get("base"))
    if not asked.head:
        return

    named_by = asked.base if asked.base and not asked.head.repository else asked.head
    head = answer.head = resolve(asked.head, _repositories(scope, named_by))
    if asked.base:
        answer.base = _base(asked.base, head)
    base_sha = answer.base.sha if answer.base else ""
    answer.rows = against_default(head.repository, head.pull_request, head.sha, base_sha)


def _repositories(scope: Scope, reference: Reference) -> Repositories:
    """An address says which repository it means, whichever is picked on the page."""
    if not reference.repository:
        return scope.repositories

    wanted = reference.repository.lower()
    named = {key: each for key, each in scope.visible.items() if each.full_name.lower() == wanted}
    if not named:
        raise Unresolved(f"{reference.repository[:100]} is not among the repositories here; check it, or `sync` it.")
    return named


def _base(reference: Reference, head: Side) -> Side:
    own_name = head.repository.full_name
    if reference.repository.lower() not in ("", own_name.lower()):
        raise Unresolved(f"The two sides are in different repositories; give two of {own_name}.")

    base = resolve(reference, {head.repository.pk: head.repository}, beside=head)
    if not is_sha(base.sha):
        raise Unresolved(f"The results of {base.name} name no commit; put it in the first field instead.")
    if is_same_commit(base.sha, head.sha):
        raise Unresolved(
            f"Both sides are commit {short(base.sha)}. Give another, or leave the second field empty "
            "to compare it with the default branch before it."
        )
    # As a base, a pull request is one commit.
    return base._replace(remark="") if base.pull_request else base


def _shown(side: Side | None) -> Shown | None:
    if not side:
        return None
    url = f"{side.repository.html_url}/commit/{side.sha}" if is_sha(side.sha) else ""
    return Shown(side, short(side.sha), url)


def _candidate(scope: Scope, head: Side | None, side: Side) -> Shown:
    if head:
        sides = {"head": _spelling(head), "base": _spelling(side)}
    else:
        asked_base = read_sides(scope.get("head"), scope.get("base")).base
        sides = {"head": _spelling(side), "base": asked_base.text if asked_base else ""}
    url = scope.link("benchmarks-compare", repo=side.repository.full_name, **sides)
    return Shown(side, side.sha[:12], url if side.at else "")


def _spelling(side: Side) -> str:
    """One that can mean nothing else in its repository."""
    if side.pull_request:
        return f"#{side.pull_request}"
    return side.branch if side.branch == side.repository.default_branch else side.sha

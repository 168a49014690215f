"""Which columns the grid has. Hundreds of jobs fold into their workflows, and those into families."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from dashboards.branch.standing import WHOLE_RUN_NAME
from dashboards.branch.terms import JobKey
from ingest.models.base import content_id

EVERYTHING = "all"
NOTHING = "none"
ROOM = 36  # columns that fit beside the commits on a wide screen
LARGE = 24  # jobs, above which an open workflow still shows families


class GridColumn(NamedTuple):
    label: str
    place: str  # in full
    jobs: Sequence[JobKey]
    is_workflow: bool = False
    token: str = ""  # that opens or closes it, if it is a group
    is_open: bool = False


def opened_by(asked: Collection[str], jobs: Collection[JobKey], workflow_count: int) -> set[str]:
    """A few jobs need no folding."""
    if EVERYTHING in asked or (not asked and len(jobs) + workflow_count <= ROOM):
        return {token for key in jobs for token in (str(key[0]), _family_token(key))}
    return set(asked) - {NOTHING}


def columns_of(
    workflows: Mapping[int, str], jobs: Collection[JobKey], troubled: Sequence[JobKey], opened: Collection[str]
) -> list[GridColumn]:
    """`workflows` are in their order. As many of `troubled` as there is room for stay in view in a closed group."""
    by_workflow = defaultdict(list)
    for key in sorted(jobs, key=lambda key: _natural(key[1])):
        by_workflow[key[0]].append(key)
    foldable = [key for key in troubled if len(by_workflow[key[0]]) > 1]
    in_view = set(foldable[: max(ROOM - len(workflows), ROOM // 3)])

    columns = []
    for workflow_id, name in workflows.items():
        own = by_workflow[workflow_id]
        if len(own) == 1:
            columns.append(GridColumn(name, _job(name, own[0]).place, own, is_workflow=True))
            continue

        is_open = str(workflow_id) in opened
        columns.append(GridColumn(name, name, own, is_workflow=True, token=str(workflow_id), is_open=is_open))
        if is_open and len(own) > LARGE:
            columns += _families(name, own, in_view, opened)
        else:
            columns += [_job(name, key) for key in own if is_open or key in in_view]
    return columns


def _families(
    workflow: str, jobs: Sequence[JobKey], in_view: Collection[JobKey], opened: Collection[str]
) -> list[GridColumn]:
    by_family = defaultdict(list)
    for key in jobs:
        by_family[_family(key)].append(key)

    columns = []
    for family, members in by_family.items():
        token = _family_token(members[0])
        is_group = 1 < len(members) < len(jobs)
        if is_group:
            columns.append(GridColumn(family, f"{workflow} / {family}", members, token=token, is_open=token in opened))
        columns += [_job(workflow, key) for key in members if not is_group or token in opened or key in in_view]
    return columns


def _job(workflow: str, key: JobKey) -> GridColumn:
    name = key[1] or WHOLE_RUN_NAME
    return GridColumn(name, f"{workflow} / {name}", [key])


def _family(key: JobKey) -> str:
    """The job that calls a workflow, or a matrix without its values."""
    return key[1].partition(" / ")[0].partition(" (")[0]


def _family_token(key: JobKey) -> str:
    return f"{key[0]}.{content_id(_family(key)) % 16**8:x}"


def _natural(name: str) -> list[str]:
    """So that shard 2 comes before shard 10."""
    return [word.zfill(9) if word.isdecimal() else word for word in name.lower().translate(_APART).split()]


_APART = str.maketrans("(),/-_:", "       ")

"""Whether anything stands out, and whether a person may be named for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dashboards.suspects.rules import environment
from dashboards.suspects.rules.commits import Range
from dashboards.suspects.rules.narrowing import Narrowing
from dashboards.suspects.rules.terms import STRONG, Symptom
from dashboards.suspects.rules.weighing import Standing, Weighed
from dashboards.verdicts.differences.types import Cause, CauseKind, RunDifferences

LEADS_FROM = 8.0  # a weight
LEADS_BY = 2.0  # times the next
NAMED_BY = 3.0  # likewise, for its author to be named
MOST_OF_ALL = 0.5  # the share with which the one commit that is left leads
UNLISTED = 8.0  # the weight of a range whose length is not known


@dataclass(kw_only=True)
class Case:
    changes: RunDifferences
    symptom: Symptom
    commits: Range
    weighed: Sequence[Weighed] = ()
    narrowing: Narrowing = field(default_factory=Narrowing)
    brought: Mapping[str, str] = field(default_factory=dict)  # packages, with the commits that changed their lines
    caveats: Sequence[str] = ()
    is_fetching: bool = False

    @property
    def left(self) -> list[Weighed]:
        """The commits that other runs have not ruled out."""
        return [each for each in self.weighed if each.standing != Standing.RULED_OUT]


def _rival_weight(case: Case, lead: Weighed, others: Sequence[Cause]) -> float:
    """A merge and the commits that it brought are no rivals."""
    kin = {lead.sha, *case.commits.merged_by.get(lead.sha, ())}
    kin.update(merge for merge, members in case.commits.merged_by.items() if lead.sha in members)
    weights = [each.weight for each in case.weighed if each.sha not in kin]
    weights += [min(cause.weight, UNLISTED) if cause.kind == CauseKind.UNLISTED else cause.weight for cause in others]
    return max(weights, default=0)


def _is_sole(case: Case, lead: Weighed, others: Sequence[Cause]) -> bool:
    """The only commit that is left, and likelier than all else together."""
    if case.left != [lead] or lead.standing == Standing.UNLIKELY or case.narrowing.is_contradicted:
        return False
    if any(cause.kind == CauseKind.UNLISTED for cause in others):
        return False
    return lead.weight >= MOST_OF_ALL * (lead.weight + sum(cause.weight for cause in others))


def leading_commit(case: Case, others: Sequence[Cause]) -> Weighed | None:
    lead = next(iter(case.left), None)
    if not lead:
        return None
    if _is_sole(case, lead, others):
        return lead
    is_ahead = lead.weight >= max(LEADS_FROM, LEADS_BY * _rival_weight(case, lead, others))
    return lead if is_ahead and lead.standing == Standing.CLUE and not case.is_fetching else None


def leading_cause(case: Case, others: Sequence[Cause]) -> Cause | None:
    if not others:
        return None
    lead, *rest = sorted(others, key=lambda cause: -cause.weight)
    if lead.kind not in (CauseKind.PACKAGE, CauseKind.MACHINE, CauseKind.OUTSIDE) or case.is_fetching:
        return None
    rivals = [*(cause.weight for cause in rest), *(each.weight for each in case.weighed)]
    if lead.weight >= max(LEADS_FROM, LEADS_BY * max(rivals, default=0)):
        return lead
    is_telling = lead.weight >= environment.EACH_PACKAGE and case.changes.packages_known
    return lead if is_telling and lead.weight >= NAMED_BY * sum(rivals) else None


def may_name_author(case: Case, lead: Weighed, others: Sequence[Cause]) -> bool:
    is_merge = len(case.commits.parents[lead.sha]) > 1  # its author only merged it
    if is_merge or case.is_fetching:
        return False
    if _is_sole(case, lead, others):
        return True
    if case.narrowing.is_unsteady:
        return False
    is_all_seen = not any(each.standing == Standing.UNSEEN for each in case.weighed)
    is_all_listed = not any(cause.kind == CauseKind.UNLISTED for cause in others)
    is_far_ahead = lead.weight >= max(STRONG, NAMED_BY * _rival_weight(case, lead, others))
    return is_far_ahead and is_all_seen and is_all_listed

"""Whether anything stands out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from dashboards.suspects.rules import packages
from dashboards.suspects.rules.commits import Range
from dashboards.suspects.rules.narrowing import Narrowing
from dashboards.suspects.rules.terms import WEAK, Symptom
from dashboards.suspects.rules.weighing import Standing, Weighed
from dashboards.verdicts.differences.types import Cause, CauseKind, RunDifferences

LEADS_FROM = 8.0  # a weight
LEADS_BY = 2.0  # times the next
ALONE_BY = 3.0  # times all else, for a package or a machine without a clue
MOST_OF_ALL = 0.5  # the share with which the one commit that is left leads
UNLISTED = 8.0  # the weight of a range whose length is not known
SHORTLY = timedelta(hours=3)  # in which little changes outside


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
    is_in_library: bool = False  # the error arose in a library's frame
    gap: timedelta | None = None  # from the last pass to the first failure

    @property
    def passed_shortly_before(self) -> bool:
        return self.gap is not None and self.gap <= SHORTLY

    @property
    def left(self) -> list[Weighed]:
        """The commits that other runs have not ruled out."""
        return [each for each in self.weighed if each.standing != Standing.RULED_OUT]

    @property
    def likely(self) -> list[Weighed]:
        return [each for each in self.left if each.standing != Standing.UNLIKELY]


def rival_weight(case: Case, lead: Weighed, others: Sequence[Cause]) -> float:
    """A merge and the commits that it brought are no rivals."""
    kin = {lead.sha, *case.commits.merged_by.get(lead.sha, ())}
    kin.update(merge for merge, members in case.commits.merged_by.items() if lead.sha in members)
    weights = [each.weight for each in case.weighed if each.sha not in kin]
    weights += [min(cause.weight, UNLISTED) if cause.kind == CauseKind.UNLISTED else cause.weight for cause in others]
    return max(weights, default=0)


def _is_sole(case: Case, lead: Weighed, others: Sequence[Cause]) -> bool:
    """The only commit that is neither ruled out nor unlikely, and likelier than all else together."""
    if case.likely != [lead] or lead.sha in case.narrowing.doubted or case.narrowing.is_contradicted:
        return False
    if any(cause.kind == CauseKind.UNLISTED for cause in others):
        return False
    rest = [each.weight for each in case.left if each != lead]
    return lead.weight >= MOST_OF_ALL * (lead.weight + max(rest, default=0) + sum(cause.weight for cause in others))


def leading_commit(case: Case, others: Sequence[Cause]) -> Weighed | None:
    lead = next(iter(case.left), None)
    if not lead:
        return None
    if _is_sole(case, lead, others):
        return lead
    is_ahead = lead.weight >= max(LEADS_FROM, LEADS_BY * rival_weight(case, lead, others))
    return lead if is_ahead and lead.standing == Standing.CLUE and not case.is_fetching else None


def leading_cause(case: Case, others: Sequence[Cause]) -> Cause | None:
    if not others:
        return None
    lead, *rest = sorted(others, key=lambda cause: -cause.weight)
    if lead.kind not in (CauseKind.PACKAGE, CauseKind.MACHINE, CauseKind.OUTSIDE) or case.is_fetching:
        return None
    if lead.kind == CauseKind.OUTSIDE and lead.weight < WEAK:
        return None  # it is only possible
    rivals = [*(cause.weight for cause in rest), *(each.weight for each in case.weighed)]
    if lead.weight >= max(LEADS_FROM, LEADS_BY * max(rivals, default=0)):
        return lead
    is_telling = lead.weight >= packages.EACH_PACKAGE and case.changes.packages_known
    return lead if is_telling and lead.weight >= ALONE_BY * sum(rivals) else None

"""Whether a person may be named. A commit that ranks first is a hint, but a name is an accusation."""

from collections.abc import Sequence

from dashboards.suspects.rules import errors
from dashboards.suspects.rules.leads import LEADS_FROM, Case, rival_weight
from dashboards.suspects.rules.packages import is_own
from dashboards.suspects.rules.terms import WEAK, Proof
from dashboards.suspects.rules.weighing import Standing, Weighed
from dashboards.verdicts.differences.machines import INCIDENTAL
from dashboards.verdicts.differences.types import Cause, CauseKind
from ingest.parsers.types import Category


def is_proven(case: Case, lead: Weighed, others: Sequence[Cause]) -> bool:
    """By evidence that an innocent commit almost never has. No weight is enough by itself."""
    if _is_in_doubt(case, lead, others):
        return False

    is_singled_out = case.left == [lead] or Proof.OWN_PULL in lead.proofs
    is_enough = lead.has_real_clue or not _may_have_changed_unseen(case)
    if is_singled_out and is_enough and _is_all_else_the_same(case, lead):
        return True
    if any(each.standing == Standing.UNSEEN and each != lead for each in case.weighed):
        return False

    rival = rival_weight(case, lead, [cause for cause in others if cause.kind != CauseKind.PACKAGES])
    if Proof.REMOVAL in lead.proofs:
        return rival < LEADS_FROM
    return Proof.NEW_LINE in lead.proofs and rival <= WEAK


def _is_in_doubt(case: Case, lead: Weighed, others: Sequence[Cause]) -> bool:
    narrowing = case.narrowing
    return (
        case.is_fetching
        or not (case.symptom.error or case.symptom.benchmark)  # it may have been the network's, for all we know
        or errors.may_be_machines(case.symptom)
        or narrowing.is_unsteady
        or narrowing.fails_on_base
        or lead.sha in narrowing.doubted
        or any(cause.kind == CauseKind.UNLISTED for cause in others)
    )


def _may_have_changed_unseen(case: Case) -> bool:
    """No log shows the data, models and services that a library reads, and some show no packages."""
    return case.is_in_library or not (case.changes.packages_known or case.passed_shortly_before)


def _is_all_else_the_same(case: Case, lead: Weighed) -> bool:
    """As far as the logs show. The packages whose lines the commit changed are its own doing."""
    names = [each.name for each in case.changes.packages if not is_own(each, case.symptom)]
    if any(case.brought.get(name) != lead.sha for name in names):
        return False
    if case.symptom.category == Category.DEPENDENCY and not names:
        return False  # an index can fail, or drop a release, with no change to the list
    return all(change.name in INCIDENTAL for change in case.changes.other)

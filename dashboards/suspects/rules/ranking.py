"""One list of commits and all else that changed, and whether anything in it stands out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pydantic import BaseModel

from dashboards.kit import words
from dashboards.kit.languages import NOTHING, Text
from dashboards.suspects.rules import environment, packages, wording
from dashboards.suspects.rules.leads import LEADS_FROM, UNLISTED, Case, leading_cause, leading_commit
from dashboards.suspects.rules.naming import is_proven
from dashboards.suspects.rules.terms import WEAK
from dashboards.suspects.rules.weighing import Standing, Weighed
from dashboards.verdicts.differences.sentence import MAX_COMMIT_TITLE, SHORT_SHA
from dashboards.verdicts.differences.types import FAINT_CLUE, Cause, CauseKind, Suspect
from ingest.parsers.text import printable

MAX_LISTED = 10  # commits with a line of their own among the causes

NOTHING_STANDS_OUT = "Nothing stands out."
_OF_ENVIRONMENT = (CauseKind.PACKAGE, CauseKind.PACKAGES, CauseKind.MACHINE, CauseKind.OUTSIDE)


class Ranking(BaseModel):
    """All but `lead` and `next_step` become the fields of a RunDifferences that have their names."""

    suspects: list[Suspect] = []
    causes: list[Cause] = []
    environment_share: float | None = None
    suspicion: str = NOTHING_STANDS_OUT
    stands_out: bool = False
    likeliest_sha: str | None = None
    named_author: str | None = None
    caveats: list[str] = []
    lead: tuple[str, str] = ("", "")  # for a channel, in English and Chinese, if a commit leads for a reason
    next_step: tuple[str, str] = ("", "")  # likewise, if a change of machine stands out


def rank(case: Case) -> Ranking:
    others = _other_causes(case)
    lead = leading_commit(case, others)
    is_named = lead is not None and is_proven(case, lead, others)
    if lead and is_named and lead.why_if_named:
        lead = lead._replace(why=lead.why_if_named)
        case = replace(case, weighed=[lead if each.sha == lead.sha else each for each in case.weighed])

    ranking = Ranking(
        suspects=[_suspect(case, each) for each in case.weighed],
        causes=sorted([*_commit_causes(case), *others], key=_place_in_list),
        environment_share=_environment_share(case, others),
        caveats=[*_caveats(case), *case.caveats],
    )
    for listed in ranking.causes:
        listed.weight = round(listed.weight, 4)
        listed.name = printable(listed.name)
        listed.why = printable(listed.why)

    if lead:
        _name_commit(ranking, case, lead, is_named)
    elif cause := leading_cause(case, others):
        step = environment.step_to_undo(cause, case.changes.other)
        ranking.stands_out = True
        ranking.suspicion = printable(_of_cause(cause))
        ranking.next_step = (printable(step.en), printable(step.zh))
    elif case.is_fetching:
        ranking.suspicion = "The commits are still being looked at."
    elif _has_clues(case, others):
        ranking.suspicion = "There are clues, but no one cause stands out."
    elif any(cause.kind == CauseKind.UNLISTED for cause in others) or _has_unseen(case):
        ranking.suspicion = "Nothing stands out, but not every commit was looked at."
    return ranking


def _place_in_list(cause: Cause) -> float:
    """Commits that are not listed weigh by their number, which is no reason to read of them before a clue."""
    return -min(cause.weight, FAINT_CLUE) if cause.kind == CauseKind.UNLISTED else -cause.weight


def _of_cause(cause: Cause) -> str:
    name = cause.name.lower() if cause.kind == CauseKind.OUTSIDE else cause.name
    if cause.weight < LEADS_FROM:
        return f"Look first at {name}. Little else changed."
    if cause.kind == CauseKind.OUTSIDE or cause.weight >= packages.IN_TRACEBACK:
        return f"Likeliest cause: {name}. {cause.why}"
    return f"Look first at {name}. {cause.why}"


def _has_unseen(case: Case) -> bool:
    return any(each.standing == Standing.UNSEEN for each in case.weighed)


def _has_clues(case: Case, others: Sequence[Cause]) -> bool:
    of_environment = (
        cause.weight >= WEAK and cause.kind != CauseKind.PACKAGES for cause in others if cause.kind in _OF_ENVIRONMENT
    )
    return any(of_environment) or any(each.standing == Standing.CLUE for each in case.weighed)


def _suspect(case: Case, weighed: Weighed) -> Suspect:
    commit = case.commits.commits[weighed.sha]
    return Suspect(**dict(commit), why=printable(weighed.why.en), weight=round(weighed.weight, 4))


def _other_causes(case: Case) -> list[Cause]:
    changes = case.changes
    changed = changes.packages
    if changes.before_sha != changes.after_sha:  # the project's own version follows its commits
        changed = [each for each in changed if not packages.is_own(each, case.symptom)]
    return [
        *packages.package_causes(changed, case.symptom, case.brought),
        *environment.machine_causes(changes.other, case.symptom),
        *environment.outside_causes(case),
        *_unlisted(case),
    ]


def _unlisted(case: Case) -> list[Cause]:
    changes = case.changes
    causes = []
    if changes.before_sha != changes.after_sha and not case.weighed and not case.commits.dropped:
        why = "They were not looked at."
        causes.append(Cause(kind=CauseKind.UNLISTED, name="Commits that are not listed", why=why, weight=UNLISTED))
    elif missing := _missing(case):
        name = words.count(missing, "more commit")
        causes.append(Cause(kind=CauseKind.UNLISTED, name=name, why="Not listed, and not looked at.", weight=missing))
    if dropped := case.commits.dropped:
        name = words.count(dropped, "dropped commit")
        why = "The earlier run had what the later one lacks. That was not looked at."
        causes.append(Cause(kind=CauseKind.UNLISTED, name=name, why=why, weight=max(WEAK, dropped)))
    return causes


def _missing(case: Case) -> int:
    return max(0, (case.changes.commit_count or 0) - len(case.weighed))


def _commit_causes(case: Case) -> list[Cause]:
    """Those with a clue have a line each. The rest share one, so that their order is not taken for knowledge."""
    left = case.left if len(case.left) == 1 else case.likely
    alone = left if len(left) == 1 else [each for each in left if each.standing == Standing.CLUE][:MAX_LISTED]
    rest = [each for each in case.weighed if each not in alone]
    if len(rest) == 1:
        alone, rest = [*alone, *rest], []

    causes = [_commit_cause(case, each) for each in alone]
    if rest:
        name = words.count(len(rest), "other commit" if alone else "commit")
        # As heavy as any one of them, or their number alone would put them first.
        causes.append(Cause(kind=CauseKind.COMMITS, name=name, why=_summary(rest), weight=rest[0].weight))
    return causes


def _commit_cause(case: Case, weighed: Weighed) -> Cause:
    title = case.commits.commits[weighed.sha].title
    return Cause(kind=CauseKind.COMMIT, name=title, sha=weighed.sha, why=weighed.why.en, weight=weighed.weight)


def _summary(rest: Sequence[Weighed]) -> str:
    phrases = {  # of one, and of several
        Standing.CLUE: ("has a lesser clue", "have a lesser clue"),
        Standing.PLAIN: ("has no clue", "have no clue"),
        Standing.UNSEEN: ("was not looked at", "were not looked at"),
        Standing.UNLIKELY: ("is unlikely", "are unlikely"),
        Standing.RULED_OUT: ("is ruled out by other runs", "are ruled out by other runs"),
    }
    counts = Counter(each.standing for each in rest)
    if len(counts) == 1:
        return f"They {phrases[rest[0].standing][1]}."
    parts = [f"{counts[each]:,} {forms[counts[each] > 1]}" for each, forms in phrases.items() if counts[each]]
    return f"Of these, {', '.join(parts[:-1])} and {parts[-1]}."


def _environment_share(case: Case, others: Sequence[Cause]) -> float | None:
    of_environment = sum(cause.weight for cause in others if cause.kind in _OF_ENVIRONMENT)
    if case.changes.commit_count is None or not (of_environment or case.changes.packages_known):
        return None
    total = sum(cause.weight for cause in others) + sum(each.weight for each in case.weighed)
    return round(of_environment / total, 3) if total else None


def _name_commit(ranking: Ranking, case: Case, lead: Weighed, is_named: bool) -> None:
    commit = case.commits.commits[lead.sha]
    short = lead.sha[:SHORT_SHA]
    title = words.shortened(commit.title, MAX_COMMIT_TITLE)
    opening = Text(f"Look first at {short}, “{title}”.", f"建议先查看 {short}“{title}”。")
    if is_named:
        is_merge = len(case.commits.parents[lead.sha]) > 1  # its author only merged it
        author = ranking.named_author = None if is_merge else commit.author
        opening = Text(
            f"Likeliest cause: {short}, “{title}”" + (f" by {author}." if author else "."),
            f"最可能的原因：{short}“{title}”" + (f"（作者 {author}）。" if author else "。"),
        )

    why = _why_it_leads(case, lead)
    said = wording.joined(opening, why)
    ranking.stands_out = True
    ranking.likeliest_sha = lead.sha
    ranking.suspicion = printable(said.en if why else f"{said.en} It is the only commit, though no clue points to it.")
    ranking.lead = (printable(said.en), printable(said.zh)) if why else ("", "")


def _why_it_leads(case: Case, lead: Weighed) -> Text:
    own = lead.why if lead.standing == Standing.CLUE else NOTHING
    if len(case.weighed) > 1 and case.left == [lead]:
        return wording.joined(wording.ONLY_ONE_LEFT, own)
    if len(case.weighed) > 1 and case.likely == [lead]:
        return wording.joined(own, wording.ONLY_LIKELY_ONE)
    return own


def _caveats(case: Case) -> list[str]:
    caveats = []
    if case.weighed and _missing(case):
        caveats.append(f"GitHub listed only {len(case.weighed):,} of the {case.changes.commit_count:,} commits.")
    if case.commits.dropped:
        caveats.append("The later commit does not descend from the earlier one, as after a forced push.")
    if case.narrowing.is_unsteady:
        caveats.append("This failure has come and gone before, so it may be chance, and other runs rule nothing out.")
    first = case.left[0].sha if case.left else ""
    if doubt := case.narrowing.doubted.get(first):
        caveats.append(f"Commit {first[:SHORT_SHA]} may be innocent. {doubt.why.en}")
    return caveats

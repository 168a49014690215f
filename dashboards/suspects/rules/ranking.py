"""One list of commits and all else that changed, and whether anything in it stands out."""

from collections.abc import Sequence

from pydantic import BaseModel

from dashboards.kit import words
from dashboards.kit.languages import NOTHING, Text
from dashboards.suspects.rules import environment, wording
from dashboards.suspects.rules.leads import LEADS_FROM, UNLISTED, Case, leading_cause, leading_commit, may_name_author
from dashboards.suspects.rules.terms import WEAK
from dashboards.suspects.rules.weighing import Standing, Weighed
from dashboards.verdicts.differences.sentence import MAX_COMMIT_TITLE, SHORT_SHA
from dashboards.verdicts.differences.types import Cause, CauseKind, Suspect

MAX_LISTED = 10  # commits with a line of their own among the causes

NOTHING_STANDS_OUT = "Nothing stands out."
_OF_ENVIRONMENT = (CauseKind.PACKAGE, CauseKind.PACKAGES, CauseKind.MACHINE, CauseKind.OUTSIDE)


class Ranking(BaseModel):
    """All but `lead` become the fields of a RunDifferences that have their names."""

    suspects: list[Suspect] = []
    causes: list[Cause] = []
    environment_share: float | None = None
    suspicion: str = NOTHING_STANDS_OUT
    stands_out: bool = False
    likeliest_sha: str | None = None
    named_author: str | None = None
    caveats: list[str] = []
    lead: tuple[str, str] = ("", "")  # for a channel, in English and Chinese, if a commit leads for a reason


def rank(case: Case) -> Ranking:
    others = _other_causes(case)
    ranking = Ranking(
        suspects=[_suspect(case, each) for each in case.weighed],
        causes=sorted([*_commit_causes(case), *others], key=lambda cause: -cause.weight),
        environment_share=_environment_share(case, others),
        caveats=[*_caveats(case), *case.caveats],
    )
    for listed in ranking.causes:
        listed.weight = round(listed.weight, 4)

    if lead := leading_commit(case, others):
        _name_commit(ranking, case, lead, others)
    elif cause := leading_cause(case, others):
        ranking.stands_out = True
        name = cause.name.lower() if cause.kind == CauseKind.OUTSIDE else cause.name
        why = cause.why if cause.weight >= LEADS_FROM else "Little else changed."
        ranking.suspicion = f"Likeliest cause: {name}. {why}"
    elif case.is_fetching:
        ranking.suspicion = "The commits are still being looked at."
    elif _has_clues(case, others):
        ranking.suspicion = "There are clues, but no one cause stands out."
    elif any(cause.kind == CauseKind.UNLISTED for cause in others) or _has_unseen(case):
        ranking.suspicion = "Nothing stands out, but not every commit was looked at."
    return ranking


def _has_unseen(case: Case) -> bool:
    return any(each.standing == Standing.UNSEEN for each in case.weighed)


def _has_clues(case: Case, others: Sequence[Cause]) -> bool:
    of_environment = (
        cause.weight >= WEAK and cause.kind != CauseKind.PACKAGES for cause in others if cause.kind in _OF_ENVIRONMENT
    )
    return any(of_environment) or any(each.standing == Standing.CLUE for each in case.weighed)


def _suspect(case: Case, weighed: Weighed) -> Suspect:
    commit = case.commits.commits[weighed.sha]
    return Suspect(**dict(commit), why=weighed.why.en, weight=round(weighed.weight, 4))


def _other_causes(case: Case) -> list[Cause]:
    changes = case.changes
    return [
        *environment.package_causes(changes.packages, case.symptom, case.brought),
        *environment.machine_causes(changes.other, case.symptom),
        *environment.outside_causes(case.symptom, len(case.weighed), case.narrowing),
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
    left = case.left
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
    phrases = {
        Standing.CLUE: "with a lesser clue",
        Standing.PLAIN: "with no clue",
        Standing.UNSEEN: "not looked at",
        Standing.UNLIKELY: "unlikely",
        Standing.RULED_OUT: "ruled out by other runs",
    }
    counts = {phrase: sum(each.standing == standing for each in rest) for standing, phrase in phrases.items()}
    parts = [f"{'All' if count == len(rest) else f'{count:,}'} {phrase}" for phrase, count in counts.items() if count]
    return f"{', '.join(parts)}."


def _environment_share(case: Case, others: Sequence[Cause]) -> float | None:
    of_environment = sum(cause.weight for cause in others if cause.kind in _OF_ENVIRONMENT)
    if case.changes.commit_count is None or not (of_environment or case.changes.packages_known):
        return None
    total = sum(cause.weight for cause in others) + sum(each.weight for each in case.weighed)
    return round(of_environment / total, 3) if total else None


def _name_commit(ranking: Ranking, case: Case, lead: Weighed, others: Sequence[Cause]) -> None:
    commit = case.commits.commits[lead.sha]
    author = commit.author if may_name_author(case, lead, others) else None
    is_narrowed = len(case.weighed) > 1 and len(case.left) == 1
    why = wording.joined(
        wording.ONLY_ONE_LEFT if is_narrowed else NOTHING, lead.why if lead.standing == Standing.CLUE else NOTHING
    )

    short = lead.sha[:SHORT_SHA]
    title = words.shortened(commit.title, MAX_COMMIT_TITLE)
    named = Text(
        f"Likeliest cause: {short}, “{title}”" + (f" by {author}." if author else "."),
        f"最可能的原因：{short}“{title}”" + (f"（作者 {author}）。" if author else "。"),
    )
    said = wording.joined(named, why)
    ranking.stands_out = True
    ranking.likeliest_sha = lead.sha
    ranking.named_author = author
    ranking.suspicion = said.en if why else f"{named.en} It is the only commit, though no clue points to it."
    ranking.lead = (said.en, said.zh) if why else ("", "")


def _caveats(case: Case) -> list[str]:
    caveats = []
    if case.weighed and _missing(case):
        caveats.append(f"GitHub listed only {len(case.weighed):,} of the {case.changes.commit_count:,} commits.")
    if case.commits.dropped:
        caveats.append("The later commit does not descend from the earlier one, as after a forced push.")
    if case.narrowing.is_unsteady:
        caveats.append("This failure has come and gone before, so it may be chance, and other runs rule nothing out.")
    return caveats

"""Which commits a break may have come with, and whose they are."""

from typing import NamedTuple

from dashboards.branch.terms import WHOLE_RUN, Break
from dashboards.kit import words
from dashboards.kit.languages import Text
from dashboards.suspects.rules.ranking import Ranking
from dashboards.verdicts.differences import RunDifferences
from ingest.github.lookups import CommitRange

SHORT_SHA = 7


class Blame(NamedTuple):
    sentence: Text
    candidates: int | None = None  # commits; None if that is not known
    author: str | None = None


def blame(found: Break, commits: CommitRange | None, ranked: Ranking | RunDifferences | None = None) -> Blame:
    """`commits` are GitHub's, from the last green one to the first red one.

    Only their ranking names an author, since only that knows what else changed.
    """
    if not found.is_certain:
        return Blame(
            Text("Its error is the infrastructure's, so it points to no commit.", "错误来自基础设施，与提交无关。")
        )
    if found.error_since:
        return Blame(_changed_error(found))
    if not found.last_green:
        return Blame(
            Text(
                "No earlier pass of it is known, so it may have broken before, or never have passed.",
                "没有它更早的通过记录，可能在此之前就已失败，或从未通过。",
            )
        )

    green = found.last_green.sha[:SHORT_SHA]
    red = found.first.sha[:SHORT_SHA]
    passed = Text(f"It passed on {green}", f"它在 {green} 上通过")
    if found.cell.job == WHOLE_RUN:  # they need not have passed
        passed = Text(f"It ran its jobs on {green}", f"它在 {green} 上运行了作业")
    if found.last_green.sha == found.first.sha:
        english = f"{passed.en} and then failed on that same commit, so no new commit came with the failure."
        return Blame(Text(english, f"{passed.zh}，随后在同一提交上失败，其间没有新的提交。"), candidates=0)

    if found.failed_again_on:
        again = found.failed_again_on[:SHORT_SHA]
        english = f"{again} had passed, and failed too when it was run again, so the code is not to blame."
        chinese = f"{again} 曾经通过，重新运行时同样失败，因此原因不在代码。"
        return Blame(Text(english, chinese), candidates=0)
    has_lead = bool(ranked and ranked.likeliest_sha)
    if found.is_outside and not has_lead:
        return Blame(
            Text(
                f"{passed.en} and failed on {red}. Such an error can come from the network, a credential, a machine"
                " or a dependency's release, so nobody is named.",
                f"{passed.zh}，在 {red} 上失败。此类错误可能来自网络、凭据、机器或依赖的新版本，因此不指明作者。",
            )
        )
    if found.cell.id and not found.last_green.job_id:
        english = f"Its run succeeded on {green}, but GitHub lists no job of that, so no one commit can be named."
        return Blame(Text(english, f"它的运行在 {green} 上成功，但 GitHub 未列出作业，无法确定是哪个提交。"))

    # After a forced push, GitHub's range need not hold what ran in between.
    total = commits.total if commits and (commits.total or 0) > found.commits_between else None
    if commits and total == 1 and commits.commits:
        author = ranked.named_author if ranked else None
        english = f"{passed.en}, and the only commit since is {red}" + (f", by {author}." if author else ".")
        chinese = f"{passed.zh}，此后唯一的提交是 {red}" + (f"（作者 {author}）。" if author else "。")
        return Blame(Text(english, chinese), candidates=1, author=author)
    if total or found.commits_between:
        return Blame(_several(passed, red, total, found.commits_between, has_lead), candidates=total)

    return Blame(
        Text(
            f"{passed.en}, and first failed on {red}. GitHub has not said how many commits that brought, or whose.",
            f"{passed.zh}，在 {red} 上首次失败。其间有多少提交、作者是谁尚不清楚。",
        )
    )


def _changed_error(found: Break) -> Text:
    first = found.first.sha[:SHORT_SHA]
    since = found.error_since[:SHORT_SHA]
    return Text(
        f"Its error has changed: it failed on {first} with another, and this one first came on {since}.",
        f"错误已经改变：它在 {first} 上因另一个错误失败，当前错误最早出现在 {since}。",
    )


def _several(passed: Text, red: str, total: int | None, between: int, has_lead: bool) -> Text:
    untried = total - 1 if total else between
    commits = words.count(untried, "commit")
    english = f"{passed.en} and failed on {red}. It has no result for {'the' if total else 'at least'} {commits}"
    chinese = f"{passed.zh}，在 {red} 上失败。其间{'有' if total else '至少有'} {untried:,} 个提交没有它的结果"
    if has_lead:
        return Text(f"{english} in between.", f"{chinese}。")
    return Text(f"{english} in between, so no one commit can be named.", f"{chinese}，无法确定是哪个提交。")

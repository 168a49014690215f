"""The differences in one line, for an alert or the top of a page."""

from os.path import commonprefix

from dashboards.kit import words
from dashboards.kit.languages import Text, zh_listing
from dashboards.verdicts.differences.machines import INCIDENTAL, zh_fact_name
from dashboards.verdicts.differences.types import PackageChange, RunDifferences

SHORT_SHA = 7  # as GitHub shows it
MAX_COMMIT_TITLE = 80  # a usual subject line fits whole
MAX_VALUE = 19  # "sha256:" and the twelve digits that Docker shows
MAX_MACHINE_CHANGES = 3  # the page lists them all


def describe(changes: RunDifferences) -> Text:
    """Without a capital or a full stop."""
    if not (changes.before_sha and changes.after_sha):
        return Text("the commits are not known", "提交未知")

    clauses = [_commits(changes)]
    if changes.workflow_file_changed:
        clauses.append(Text("the workflow file changed", "工作流文件有改动"))
    clauses.extend(_packages(changes))
    clauses.extend(_machine(changes))
    return Text("; ".join(clause.en for clause in clauses), "；".join(clause.zh for clause in clauses))


def _commits(changes: RunDifferences) -> Text:
    if changes.before_sha == changes.after_sha:
        return Text("same commit", "提交相同")
    if not changes.commit_count:
        span = f"{changes.before_sha[:SHORT_SHA]} → {changes.after_sha[:SHORT_SHA]}"
        return Text(f"commit {span}", f"提交 {span}")

    english = words.count(changes.commit_count, "commit")
    chinese = f"{changes.commit_count:,} 个提交"
    if changes.commit_count == 1 and changes.commits:
        title = words.shortened(changes.commits[0].title, MAX_COMMIT_TITLE)
        english += f", “{title}”"
        chinese += f"“{title}”"

        if author := changes.named_author:  # to be named beside a failure is to be blamed for it
            english += f" by {author}"
            chinese += f"，作者 {author}"
    return Text(english, chinese)


def _packages(changes: RunDifferences) -> list[Text]:
    if changes.packages_known and not changes.packages:
        return [Text("same packages", "依赖包相同")]

    unusual = changes.unusual_packages
    if not unusual:
        return []

    likeliest, *others = unusual
    if not likeliest.in_traceback:
        return [Text(words.listing(map(str, unusual)), zh_listing(map(_zh_package, unusual)))]

    clauses = [Text(f"{likeliest}, which appears in the traceback", f"{_zh_package(likeliest)}，该包出现在报错堆栈中")]
    if others:
        clauses.append(
            Text(f"{words.count(len(others), 'other package')} changed", f"另有 {len(others):,} 个依赖包变动")
        )
    return clauses


def _zh_package(package: PackageChange) -> str:
    if package.in_both_runs:
        return str(package)
    return f"新增 {package.name} {package.after}" if package.after else f"移除 {package.name}"


def _machine(changes: RunDifferences) -> list[Text]:
    shown = [change for change in changes.other if change.name not in INCIDENTAL]
    nothing_else_changed = not (shown or changes.unusual_packages or changes.commits)
    if nothing_else_changed and changes.packages_known:  # or else the machine is only all that can be seen
        shown = changes.other[:1]

    clauses = []
    for change in shown[:MAX_MACHINE_CHANGES]:
        values = " → ".join(_told_apart(change.before, change.after))
        clauses.append(Text(f"{change.name} {values}", f"{zh_fact_name(change.name)} {values}"))
    return clauses


def _told_apart(before: str, after: str) -> list[str]:
    """Shortened. The names of machines and images often differ only near their ends."""
    alike = len(commonprefix([before, after]))  # noqa: RUF071 - these are no paths
    if alike < MAX_VALUE:
        return [before[:MAX_VALUE], after[:MAX_VALUE]]
    start = alike - MAX_VALUE // 2
    return [f"…{value[start : start + MAX_VALUE]}" for value in (before, after)]

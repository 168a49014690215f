"""What a result must add, or take back, so as to claim no more than its runs have shown."""

from collections.abc import Sequence
from typing import NamedTuple

from dashboards.bisection.models import Bisection, Trial
from dashboards.bisection.search.belief import Belief
from dashboards.bisection.search.noise import Verdict
from dashboards.bisection.terms import short
from dashboards.bisection.trials import judging
from dashboards.bisection.trials.absence import Absence, absence_in
from dashboards.kit.languages import NOTHING, Text

_NO_LOG = Text("No log showed which commit was checked out.", "日志中没有显示实际检出的提交。")
_WOULD_LOOK_SO = Text(
    "A workflow that tests the same code at every commit would look like this.",
    "如果工作流在每个提交上测试的都是同一份代码，结果也会如此。",
)


def doubt(bisection: Bisection, trials: Sequence[Trial], belief: Belief) -> Text:
    """Runs that all agree point to no commit, but so would those of a workflow that ignores the commit."""
    spoke = [trial for trial in trials if trial.verdict in (Verdict.GOOD, Verdict.BAD)]
    is_at_an_end = int(belief.of_onsets.argmax()) in (0, len(bisection.plan.commits) + 1)
    if not spoke or not is_at_an_end:
        return NOTHING
    if how := bisection.way.doubt:
        why = Text(f"{how}.", "被测代码可能来自别处，而不是所检出的提交。")
    elif not any(trial.is_verified for trial in spoke):
        why = _NO_LOG
    else:
        return NOTHING
    return Text(f"{why.en} {_WOULD_LOOK_SO.en}", f"{why.zh}{_WOULD_LOOK_SO.zh}")


class Arrival(NamedTuple):
    """How the commit that is named brought the test into its job."""

    clause: Text = NOTHING  # for the headline
    evidence: Text = NOTHING


_CLAUSES = {
    Absence.UNWRITTEN: Text(", which added the test", "，该提交新增了这个测试"),
    Absence.UNCOLLECTED: Text(", which added the test to those that the job runs", "，作业从该提交起才运行这个测试"),
    Absence.PASSED_ELSEWHERE: Text(", which brought the test into this job", "，该提交把这个测试带入了本作业"),
    Absence.FAILED_ELSEWHERE: Text(", which only moved a failing test", "，该提交只是移动了一个本已失败的测试"),
}
_MEANINGS = {
    Absence.UNWRITTEN: Text("What the test finds may be older than the test.", "测试所发现的问题可能早已存在。"),
    Absence.UNCOLLECTED: Text("What the test finds may be older.", "测试所发现的问题可能早已存在。"),
    Absence.FAILED_ELSEWHERE: Text(
        "It fails there at the last good commit too, so the cause is older, or outside the repository.",
        "在上次正常的提交上它也在那里失败，因此原因更早，或在仓库之外。",
    ),
}


def of_last_good(trials: Sequence[Trial], position: int, is_in_job_next: bool) -> Arrival:
    """Where "good" would mislead: the test did not run there, or the job was red for another reason."""
    for trial in reversed(trials):
        if trial.position == position and trial.verdict == Verdict.GOOD:
            absence = absence_in(trial.why)
            if absence or trial.why.startswith(judging.PASSED_IN_RED):
                said = quoted_why(trial)
                meaning = _MEANINGS.get(absence, NOTHING) if absence else NOTHING
                evidence = Text(f"{said.en} {meaning.en}".strip(), f"{said.zh}{meaning.zh}")
                is_said = is_in_job_next or absence == Absence.UNWRITTEN
                return Arrival(_CLAUSES[absence] if absence and is_said else NOTHING, evidence)
    return Arrival()


def of_first_bad(trials: Sequence[Trial], position: int) -> Text:
    """Where it was seen to fail in another job than the one that was asked about."""
    moved = (each for each in trials if each.position == position and each.verdict == Verdict.BAD)
    return next((quoted_why(each) for each in moved if absence_in(each.why)), NOTHING)


def quoted_why(trial: Trial) -> Text:
    why = trial.why.rstrip(".")
    return Text(f"The run of {short(trial.sha)}: “{why}”.", f"{short(trial.sha)} 的运行结果：“{why}”。")

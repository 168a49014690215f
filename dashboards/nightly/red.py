"""The finding for one break of a nightly."""

from collections.abc import Sequence

from dashboards.findings.diagnosis import Cost, Diagnosis
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Finding, error_cause
from dashboards.kit import words
from dashboards.kit.languages import NOTHING, Text, zh_listing
from dashboards.nightly import streaks, wording
from dashboards.nightly.breaks import Break
from dashboards.nightly.errors import error_of_test, name_error
from dashboards.nightly.evidence import Evidence, name_tests
from dashboards.nightly.leg_history import LOG_NOT_HERE
from dashboards.nightly.legs import Leg
from dashboards.verdicts.differences import RunDifferences, describe
from dashboards.verdicts.types import RED, Verdict
from ingest.models import Job, Run
from ingest.models.base import content_id

MAX_OTHER_ERRORS = 2

_WHAT_HAPPENED = {
    Verdict.FAILED: Text("failed", "失败"),
    Verdict.HUNG: Text("hung", "卡住"),
    Verdict.STARVED: Text("got no runner", "没有可用的运行器"),
}
_NEXT_STEPS = {
    Verdict.FAILED: Text("Open the log at the cause.", "打开日志，查看出错的位置。"),
    Verdict.HUNG: Text("Open the log where it stopped.", "打开日志，查看停在哪里。"),
    Verdict.STARVED: Text("Check that its runners are online.", "检查它的运行器是否在线。"),
}
_ALREADY_FIXED = Text(
    "A later manual run passed, so the next night should too.", "之后的一次手动运行已通过，下一次定时运行应该也会通过。"
)
_OPEN_JOB = Text(
    "Open the job on GitHub; ciwatch does not have its log.", "在 GitHub 上打开该作业；ciwatch 没有它的日志。"
)
_NEVER_PASSED = Text("No job had this name before, and it has never passed.", "此前没有这个名称的作业，它从未通过。")
_OPEN_RUN = Text("Open the run on GitHub.", "在 GitHub 上打开这次运行。")
_OPEN_GRID = Text("Open its grid of jobs, and begin with those that fail most.", "打开作业网格，先处理失败最多的作业。")


def red_finding(evidence: Evidence, found: Break, is_fixed: bool) -> Finding:
    """`is_fixed` if a run that a person started has since passed."""
    nightly = evidence.past.nightly
    leader = None if found.is_relay else min(found.legs, key=lambda leg: RED.index(leg.fault.way.verdict))
    verdict = leader.fault.way.verdict if leader else nightly.streak[-1].verdict
    lasting = [nightly] if found.is_whole else found.legs

    diagnosis = _of_job(evidence, found, leader) if leader else _of_relay(evidence, found)
    if is_fixed:
        diagnosis.next_step = _ALREADY_FIXED

    # Only one trouble of a nightly can go by its name alone.
    is_only_whole = found.is_whole and sum(other.is_whole for other in evidence.standing.breaks) == 1
    names = list(dict.fromkeys(leg.name for leg in found.legs)) if evidence.has_several_jobs else []
    speaks_for_all = is_only_whole and (found.is_relay or not names or _fill_the_streak(evidence, found.legs))
    lengths = [leg.streak_length for leg in ([nightly] if speaks_for_all else found.legs)]
    length = max(lengths)
    subject = wording.jobs_of(evidence.name, [] if speaks_for_all else names)
    if diagnosis.tests and verdict == Verdict.FAILED and all(leg.part.is_later for leg in found.legs):
        subject = _tests_of(evidence, subject, diagnosis)
    happened = _WHAT_HAPPENED[verdict]
    diagnosis.title = wording.said_of(
        subject, happened.en, happened.zh, length, is_most=len(names) > 1 and min(lengths) < length
    )
    if not found.is_relay:
        if speaks_for_all and names:
            diagnosis.title = wording.in_jobs(diagnosis.title, names)
        diagnosis.recovery = _recovery(evidence, found, names, diagnosis)

    for leg in found.legs:
        state = wording.red_in_a_row(leg.streak_length)
        diagnosis.breaks.append(evidence.breakage(state, leg.name, leg.fault.job_id))
    wasted_s = sum(result.wasted_s for leg in found.legs for result in leg.streak)
    diagnosis.cost = Cost(runs=length, runner_s=None if found.is_relay else wasted_s or None)

    finding = evidence.finding(
        FindingKind.NIGHTLY,
        _key(evidence, found),
        diagnosis,
        began_at=min(map(evidence.began_at, lasting)),
        last=max(leg.streak[-1].night for leg in lasting),
    )
    if len(evidence.standing.breaks) > 1 and not speaks_for_all:
        _name(finding, subject)
    finding.cause = _cause(evidence, found, leader)
    finding.fingerprint = str(found.signature_id or verdict)
    finding.fingerprint_at = evidence.known_at(found.known_on)
    return finding


def speak_of_tests_only(evidence: Evidence, finding: Finding) -> None:
    """For one that ends while its job stays red, which it could not know when it was written."""
    diagnosis = finding.diagnosis
    names = [broken.job for broken in diagnosis.breaks if broken.job] if evidence.has_several_jobs else []
    jobs = wording.jobs_of(evidence.name, list(dict.fromkeys(names)))
    tests = _tests_of(evidence, jobs, diagnosis)
    diagnosis.recovery = _pass_again(tests, diagnosis)
    _name(finding, tests)


def _name(finding: Finding, subject: Text) -> None:
    finding.subject = subject.en
    finding.diagnosis.subject = subject


def _fill_the_streak(evidence: Evidence, legs: Sequence[Leg]) -> bool:
    """Whether one of them was red on each red night of the nightly, and not skipped while another job failed."""
    red_on = {result.night for leg in legs for result in leg.streak}
    others = [result.night for result in evidence.past.nightly.streak if result.night not in red_on]
    return not any(evidence.past.jobs_by_night[night] for night in others)


def _tests_of(evidence: Evidence, jobs: Text, diagnosis: Diagnosis) -> Text:
    """Many files have a `test_forward`, and one may pass again on the night on which another fails."""
    red = (name for leg in evidence.past.legs.values() for result in leg.streak for name in result.tests)
    return wording.tests_of(jobs, diagnosis, others=red)


def _pass_again(tests: Text, diagnosis: Diagnosis) -> Text:
    passes = "passes" if diagnosis.test_count == 1 else "pass"
    return wording.said_of(tests, f"{passes} again", "已恢复通过")


def _recovery(evidence: Evidence, found: Break, names: Sequence[str], diagnosis: Diagnosis) -> Text:
    subject = wording.jobs_of(evidence.name, names)
    if diagnosis.tests and not all(leg.part.is_alone for leg in found.legs):  # so the job may stay red
        return _pass_again(_tests_of(evidence, subject, diagnosis), diagnosis)
    if not names:
        return NOTHING
    return wording.said_of(subject, "has recovered" if len(names) == 1 else "have recovered", "已恢复正常")


def _key(evidence: Evidence, found: Break) -> str:
    if found.signature_id:
        first = found.legs[0]
        place = _job_key(evidence, [first]) if first.fault.way.is_symptom else _nightly_key(evidence)
        return f"{place}:error:{found.signature_id}"
    return _nightly_key(evidence) if found.is_first else _job_key(evidence, found.legs)


def _cause(evidence: Evidence, found: Break, leader: Leg | None) -> str:
    """It names a job where it can name no error, so that a mute does not reach another job's break."""
    if not leader:
        return _nightly_key(evidence)
    if not found.signature_id:
        return _job_key(evidence, found.legs)
    return error_cause(found.signature_id) if leader.fault.way.is_specific else _key(evidence, found)


def _nightly_key(evidence: Evidence) -> str:
    return f"nightly:{evidence.history.workflow.pk}"


def _job_key(evidence: Evidence, legs: Sequence[Leg]) -> str:
    return f"{_nightly_key(evidence)}:job:{content_id(min(leg.name for leg in legs))}"


def _of_relay(evidence: Evidence, found: Break) -> Diagnosis:
    nightly = evidence.past.nightly
    whole = evidence.breakage(wording.red_in_a_row(nightly.streak_length))
    first_night = nightly.streak[0].night
    took_turns = [
        leg
        for leg in evidence.past.legs.values()
        if not leg.follows and leg.spells and leg.spells[-1][-1].night >= first_night
    ]
    if len(took_turns) <= 1 and not found.legs:
        return Diagnosis(reason=evidence.reason_of(nightly, nightly.streak[-1]), next_step=_OPEN_RUN, breaks=[whole])

    reason = Text(
        f"No one job has failed every time: {words.count(len(took_turns), 'job')} failed in these runs.",
        f"没有哪个作业每次都失败：这些运行中共有 {len(took_turns):,} 个作业失败过。",
    )
    return Diagnosis(reason=reason, next_step=_OPEN_GRID, breaks=[whole])


def _of_job(evidence: Evidence, found: Break, leader: Leg) -> Diagnosis:
    job = evidence.past.jobs[leader.fault.job_id]
    verdict = leader.fault.way.verdict
    lacks_log = job.log_state in LOG_NOT_HERE and not found.signature_id
    diagnosis = Diagnosis(job_id=job.pk, next_step=_NEXT_STEPS[verdict])
    failing = [(name, test) for leg in found.legs for name, test in leg.streak[-1].tests.items()]
    # Victims are others each night, and would hand the problem from owner to owner.
    name_tests(diagnosis, {name: test for name, test in failing if not test.is_victim})

    sentences = []
    if verdict != Verdict.FAILED:
        sentences.append(evidence.reason_of(leader, leader.streak[-1]))
    elif lacks_log:
        sentences.append(Text("Not known without the log.", "没有日志，无法判断。"))
    elif found.signature_id:
        name_error(diagnosis, leader.fault, job)
    else:
        sentences.append(Text("No line of its log stands out as the cause.", "日志中没有哪一行明显是原因。"))

    if job.cause and verdict != Verdict.FAILED:
        diagnosis.category = job.cause.signature.category
        diagnosis.signature_id = job.cause.signature_id

    if verdict != Verdict.STARVED:
        if lacks_log:
            diagnosis.next_step = _OPEN_JOB
        if suspected := evidence.comparisons.at_onset(leader):
            changes = suspected.changes
            sentences.append(_what_changed(evidence, leader, changes))
            if changes.pin:
                diagnosis.next_step = Text(f"Pin {changes.pin}.", f"将版本固定为 {changes.pin}。")
            suspected.explain(diagnosis)
        elif all(_is_new(evidence, leg) for leg in found.legs):
            sentences.append(_NEVER_PASSED)

    if sentences:
        diagnosis.reason = Text(" ".join(each.en for each in sentences), "".join(each.zh for each in sentences))
    diagnosis.remarks = [*_other_errors(leader), *_victims(leader)]
    if leader.fault.way.is_specific and not leader.fault.failure_id:
        diagnosis.remarks += _also_outside_nightlies(job)
    return diagnosis


def _is_new(evidence: Evidence, leg: Leg) -> bool:
    """An earlier night ran to a green end without it."""
    last_green = evidence.past.nightly.last_pass
    if leg.last_pass or leg.former_names or not last_green:
        return False
    listed = evidence.past.jobs_by_night[last_green.night]
    return bool(listed) and leg.name not in listed and last_green.night < leg.results[0].night


def _other_errors(leg: Leg) -> list[Text]:
    """Of tests that began to fail on the same night."""
    by_error: dict[int, int | None] = {}
    for name, test in leg.streak[-1].tests.items():
        is_other = test.signature_id != leg.fault.way.signature_id and name != leg.fault.test_name
        if is_other and test.is_specific and not test.is_victim:
            by_error.setdefault(test.signature_id, test.failure_id)
    errors = map(error_of_test, list(by_error.values())[:MAX_OTHER_ERRORS])
    return [Text(f"Also: {error}", f"另有：“{error}”") for error in errors if error]


def _victims(leg: Leg) -> list[Text]:
    victims = [test for test in leg.streak[-1].tests.values() if test.is_victim]
    if not victims:
        return []

    count = len(victims)
    error = error_of_test(victims[0].failure_id)
    english = f"{words.count(count, 'more test')} failed after it, not the same each night, as in {error}"
    return [Text(english, f"另有 {count:,} 个测试在它之后失败，每次不尽相同，例如：“{error}”")]


def _what_changed(evidence: Evidence, leg: Leg, changes: RunDifferences) -> Text:
    said = describe(changes)
    if leg.before_onset() is leg.last_pass:
        if former_name := evidence.past.former_name(leg, leg.last_pass):
            name = wording.job_name(former_name)
            return Text(
                f"Since its last pass, when it was named {name}: {said.en}.",
                f"自上次通过（当时名为 {name}）以来：{said.zh}。",
            )
        return Text(f"Since the last pass: {said.en}.", f"自上次通过以来：{said.zh}。")
    return Text(
        f"It was already red. Since the run before it began to fail in this way: {said.en}.",
        f"此前已在失败。与出现这种失败之前的那次运行相比：{said.zh}。",
    )


def _also_outside_nightlies(job: Job) -> list[Text]:
    """Other nightlies have findings of their own, which the problem joins."""
    siblings = streaks.siblings(job.run, [job])
    unscheduled = Run.objects.filter(pk__in=[sibling.run_id for sibling in siblings]).exclude(event="schedule")
    workflows = sorted(unscheduled.values_list("workflow__name", flat=True))
    if not workflows:
        return []
    return [Text(f"The same error broke {words.listing(workflows)}.", f"同一错误还导致 {zh_listing(workflows)} 失败。")]

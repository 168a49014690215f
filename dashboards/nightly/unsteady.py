"""The one quiet finding for a nightly's jobs that come and go."""

from collections.abc import Sequence

from dashboards.findings.diagnosis import Cost, Diagnosis
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Finding
from dashboards.kit.languages import Text
from dashboards.nightly import wording
from dashboards.nightly.errors import name_error
from dashboards.nightly.evidence import Evidence
from dashboards.nightly.leg_history import LOG_NOT_HERE
from dashboards.nightly.legs import STAYS_RED, Fault, Leg, Result
from dashboards.verdicts.types import RED

_REASON = Text(
    f"Failures keep ending by themselves. One that lasts {STAYS_RED} runs gets a problem of its own.",
    f"失败总是自行消失。连续失败 {STAYS_RED} 次后会单独成为一个问题。",
)
_NEXT_STEP = Text("Compare the red nights on its grid of jobs.", "在作业网格中对比失败的那几次运行。")


def unsteady_finding(evidence: Evidence) -> Finding | None:
    legs = sorted(evidence.standing.unsteady, key=lambda leg: (-len(_red_lately(leg)), leg.name))
    if not legs:
        return None

    names = [leg.name for leg in legs if leg.name and evidence.has_several_jobs]
    subject = wording.jobs_of(evidence.name, names)
    is_plural = len(names) > 1
    diagnosis = Diagnosis(
        title=wording.said_of(subject, "fail on and off" if is_plural else "fails on and off", "时好时坏"),
        reason=_REASON,
        next_step=_NEXT_STEP,
    )

    red = []
    for leg in legs:
        own = _red_lately(leg)
        runs = len(leg.lately())
        state = Text(f"red in {len(own)} of its last {runs} runs", f"最近 {runs} 次运行中失败 {len(own)} 次")
        diagnosis.breaks.append(evidence.breakage(state, leg.name, own[-1].job_id))
        red.extend(own)

    if fault := _usual_fault(evidence, red):
        name_error(diagnosis, fault, evidence.past.jobs[fault.job_id])

    nights = {result.night for result in red}
    diagnosis.cost = Cost(runs=len(nights), runner_s=sum(result.wasted_s for result in red) or None)
    key = f"unsteady:{evidence.history.workflow.pk}"
    finding = evidence.finding(
        FindingKind.UNSTEADY, key, diagnosis, began_at=evidence.due(min(nights)), last=max(nights)
    )
    finding.fingerprint_at = evidence.known_at(min(nights))
    return finding


def _usual_fault(evidence: Evidence, red: Sequence[Result]) -> Fault | None:
    """The latest, if every night whose log is here has the same error, and several do."""
    faults = [fault for result in sorted(red, key=lambda result: result.night) for fault in result.faults]
    read = [fault for fault in faults if evidence.past.jobs[fault.job_id].log_state not in LOG_NOT_HERE]
    is_one_error = len(read) > 1 and len({fault.way for fault in read}) == 1
    return read[-1] if is_one_error and read[-1].way.signature_id else None


def _red_lately(leg: Leg) -> list[Result]:
    return [result for result in leg.lately() if result.verdict in RED]

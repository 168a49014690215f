"""One finding for the series that stopped together."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import timedelta

from django.utils import timezone

from dashboards.benchmarks.finding_keys import stop_key
from dashboards.benchmarks.models import Stop, Trend
from dashboards.benchmarks.series import settings_of
from dashboards.benchmarks.titles import Title, titles_of
from dashboards.findings.diagnosis import Breakage, Diagnosis
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Finding
from dashboards.findings.publish import publish, say_why_closed
from dashboards.kit import words
from dashboards.kit.languages import NOTHING, Text, zh_listing
from dashboards.kit.scope import link
from dashboards.verdicts.differences.sentence import SHORT_SHA
from ingest.models import Job, Run, Workflow

AGES_OUT_DAYS = 30  # after it was noticed
MAX_JOBS = 20

_AGED_OUT = Text(
    f"It has not reported for {AGES_OUT_DAYS} days more, and is taken to have been removed.",
    f"此后 {AGES_OUT_DAYS} 天仍无结果，视为已被移除。",
)


def group_of(workflow_id: int) -> str:
    return f"stopped:{workflow_id}"


def publish_for(workflow: Workflow) -> None:
    stops = Stop.objects.filter(workflow_id=workflow.pk, successor=None).select_related("series")
    recent = stops.filter(noticed_at__gte=timezone.now() - timedelta(days=AGES_OUT_DAYS))
    by_key = defaultdict(list)
    for stop in sorted(recent, key=lambda stop: (str(stop.series), stop.pk)):
        if settings_of(stop.series).alert:
            by_key[stop_key(stop.last_run_id)].append(stop)

    def has_recovered(finding: Finding) -> bool:
        named = Trend.objects.filter(repository_id=finding.repository_id, name=finding.subject)
        if named.filter(last_at__gt=finding.began_at).exists():
            return True
        own = stops.filter(series__trend__in=named)
        has_aged = own.exists() and not recent.filter(series__trend__in=named).exists()
        say_why_closed(finding, _AGED_OUT if has_aged else NOTHING)
        return False

    titles = titles_of(stop.series for own in by_key.values() for stop in own)
    findings = [_finding(key, workflow, own, titles) for key, own in by_key.items()]
    publish(group_of(workflow.pk), findings, has_recovered=has_recovered)


def _finding(key: str, workflow: Workflow, stops: Sequence[Stop], titles: Mapping[int, Title]) -> Finding:
    lead = stops[0]
    return Finding(
        key=key,
        kind=FindingKind.STOPPED,
        repository_id=workflow.repository_id,
        workflow=workflow.name,
        subject=str(lead.series),
        diagnosis=_diagnosis(workflow, stops, titles),
        path=link("series", lead.pk),
        weight=len(stops),
        began_at=lead.last_at,
        evidence_at=min(stop.noticed_at for stop in stops),
    )


def _diagnosis(workflow: Workflow, stops: Sequence[Stop], titles: Mapping[int, Title]) -> Diagnosis:
    lead = stops[0]
    name, *names = [titles[stop.pk].text for stop in stops]
    title = Text(f"{name} has stopped reporting", f"{name} 不再上报结果")
    remarks = []
    if others := len(stops) - 1:
        title = Text(
            f"{title.en}, with {words.count(others, 'other series', 'other series')}",
            f"{title.zh}，另有 {others:,} 项指标同时中断",
        )
        remarks.append(Text(f"Also missing: {words.listing(names)}.", f"同时缺失：{zh_listing(names)}。"))

    shas = dict(Run.objects.filter(pk__in=[lead.last_run_id, lead.run_id]).values_list("pk", "sha"))
    if len(shas) == 2:
        last, first = (shas[run_id][:SHORT_SHA] for run_id in (lead.last_run_id, lead.run_id))
        remarks.append(
            Text(
                f"Last measured at commit {last}, and first missing at {first}.",
                f"最后一次测于提交 {last}，自提交 {first} 起缺失。",
            )
        )

    jobs = Job.objects.filter(pk__in=sorted({stop.job_id for stop in stops if stop.job_id})[:MAX_JOBS])
    state = Text("passes without its results", "通过但没有结果")
    breaks = [
        Breakage(workflow=workflow.name, workflow_id=workflow.pk, job=name, job_id=job_id, state=state)
        for job_id, name in jobs.order_by("name", "pk").values_list("pk", "name")
    ]
    return Diagnosis(
        title=title,
        short_subject=name,
        reason=Text(
            f"It reported regularly, and its job has since passed at least {lead.misses} times without it. "
            "A case may be skipped, a step dropped, or no request completed.",
            f"它此前一直定期上报，而其作业此后至少有 {lead.misses} 次通过却没有该结果。"
            "可能是用例被跳过、步骤被删除，或没有任何请求完成。",
        ),
        remarks=remarks,
        next_step=Text(
            "Open the first run without it. If it was removed on purpose, acknowledge this problem.",
            "请打开第一次缺少该结果的运行；如果是有意移除的，确认此问题即可。",
        ),
        job_id=lead.job_id,
        breaks=breaks or [Breakage(workflow=workflow.name, workflow_id=workflow.pk, state=state)],
    )

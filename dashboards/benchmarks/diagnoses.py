"""What there is to tell of regressions that began at one commit, and of a series that is out of bounds."""

from collections.abc import Mapping, Sequence

from dashboards.benchmarks.continuity import percent_left
from dashboards.benchmarks.machines import wording
from dashboards.benchmarks.machines.allowance import machines_of_series
from dashboards.benchmarks.machines.terms import UNTOLD, WITHOUT_RANGE
from dashboards.benchmarks.models import LevelChange, Status, Trend
from dashboards.benchmarks.series import Point, settings_of
from dashboards.benchmarks.titles import Title, titles_of
from dashboards.findings.diagnosis import Breakage, Diagnosis
from dashboards.findings.models import Finding
from dashboards.kit import words
from dashboards.kit.languages import NOTHING, Text
from dashboards.suspects.inquiries import Inquiries
from dashboards.suspects.models import Subject
from dashboards.verdicts.differences import RunDifferences, between_commits, compare, describe
from dashboards.verdicts.differences.sentence import SHORT_SHA
from ingest.models import Job, Run
from ingest.work.keys import Asker

MAX_LISTED = 4  # series in one diagnosis
MAX_JOBS = 100  # that are looked up for one
SMALLEST_MARGIN = 0.05  # percent; less would be shown as ± 0.0


def differences_at(change: LevelChange, ask: bool = False) -> RunDifferences:
    """What differs between the runs on each side of a change. With `ask`, GitHub is asked for what is not yet known."""
    asker = Asker(series_id=change.series_id) if ask else None

    runs = Run.objects.select_related("workflow").in_bulk([change.previous_run_id, change.run_id])
    if len(runs) == 2:
        return compare(runs[change.previous_run_id], runs[change.run_id], change.job_id, asker)
    return between_commits(change.repository_id, change.previous_sha, change.sha, asker)


def suspects_at(change: LevelChange) -> RunDifferences | None:
    """Those of its open finding, which may be led by another series that changed at the same commit."""
    finding = Finding.objects.filter(key=change.finding_key, repository_id=change.repository_id, is_open=True).first()
    if not (finding and finding.diagnosis.changes and change.is_open_regression):
        return None
    changes = RunDifferences.model_validate(finding.diagnosis.changes)
    return changes if (changes.before_run_id, changes.after_run_id) in _sides_of(change) else None


def _sides_of(change: LevelChange) -> list[tuple[int | None, int | None]]:
    """An upload has no runs."""
    return [(change.previous_run_id, change.run_id), (None, None)]


def describe_size(change: LevelChange) -> str:
    """As in "+10.0% ± 0.4 (10 ms → 11 ms)"."""
    before = words.quantity(change.before, change.series.unit)
    after = words.quantity(change.after, change.series.unit)
    if change.percent is None:
        return f"{before} → {after}"

    percent = words.signed(change.percent)
    if change.margin and change.margin >= SMALLEST_MARGIN:
        percent += f" ± {change.margin:.1f}"
    return f"{percent} ({before} → {after})"


def of_regressions(
    largest_first: Sequence[LevelChange],
    explain: bool,
    inquiries: Inquiries | None = None,
    titles: Mapping[int, Title] | None = None,
) -> Diagnosis:
    titles = titles or titles_of(change.series for change in largest_first)
    worst = largest_first[0]
    states = {change.job_id: _regressed(change, titles) for change in reversed(largest_first[:MAX_JOBS])}
    diagnosis = Diagnosis(
        title=_title(worst, titles, others=len({change.series_id for change in largest_first}) - 1),
        short_subject=titles[worst.series_id].text,
        remarks=_sizes(largest_first, titles),
        next_step=Text(
            "See what changed, or mark it as intended.",
            "查看期间的变更；如果符合预期，可将其标记为预期变化。",
        ),
        job_id=worst.job_id,
        breaks=_measuring_jobs(states),
    )
    if worst.drift:
        diagnosis.reason = Text(
            "It moved little by little, at no one commit.", "数值是逐渐变化的，无法归因于某一次提交。"
        )
    elif explain and worst.doubt in UNTOLD and worst.doubt not in WITHOUT_RANGE:
        # What changed is still worth knowing, but no commit is blamed.
        changes = differences_at(worst, ask=True)
        diagnosis.reason = _what_changed(changes)
        diagnosis.changes = changes.model_dump(mode="json")
    elif explain and inquiries and worst.doubt not in WITHOUT_RANGE:
        subject = Subject(job_id=worst.job_id, series_id=worst.series_id)
        suspected = inquiries.about(differences_at(worst, ask=True), subject, Asker(series_id=worst.series_id))
        diagnosis.reason = _what_changed(suspected.changes)
        next_step = diagnosis.next_step  # it offers to mark the change as intended
        suspected.explain(diagnosis)
        diagnosis.next_step = next_step
    _tell_what_is_left(diagnosis, worst)
    _tell_of_machines(diagnosis, worst)
    return diagnosis


def _what_changed(changes: RunDifferences) -> Text:
    sentence = describe(changes)
    return Text(f"What changed: {sentence.en}.", f"期间的变更：{sentence.zh}。")


def _tell_what_is_left(diagnosis: Diagnosis, worst: LevelChange) -> None:
    changes = list(LevelChange.objects.filter(series_id=worst.series_id))
    if percent := percent_left(worst, changes):
        left = words.signed(percent)
        diagnosis.title = Text(f"{diagnosis.title.en}, now {left}", f"{diagnosis.title.zh}，目前为 {left}")


def _tell_of_machines(diagnosis: Diagnosis, worst: LevelChange) -> None:
    doubted = wording.doubted(worst)
    remarks = [doubted.sentence, wording.allowed_for(machines_of_series(worst.series_id))]
    if doubted.title:
        diagnosis.title = Text(f"{diagnosis.title.en}, {doubted.title.en}", diagnosis.title.zh + doubted.title.zh)
    if worst.doubt in (*UNTOLD, *WITHOUT_RANGE):
        remarks[0] = diagnosis.reason
        diagnosis.reason = doubted.sentence
    diagnosis.next_step = doubted.next_step or diagnosis.next_step
    diagnosis.remarks = [*filter(None, remarks), *diagnosis.remarks]


def _regressed(change: LevelChange, titles: Mapping[int, Title]) -> Text:
    verb = Text("drifted", "逐渐劣化") if change.drift else Text("regressed", "性能回退")
    size = describe_size(change) if change.percent is None else words.signed(change.percent)
    name = titles[change.series_id].text
    return Text(f"{name} {verb.en} {size}", f"{name} {verb.zh} {size}")


def _title(worst: LevelChange, titles: Mapping[int, Title], others: int) -> Text:
    title = _regressed(worst, titles)
    if not others:
        return title
    return Text(
        f"{title.en}, with {words.count(others, 'other series', 'other series')}",
        f"{title.zh}，另有 {others:,} 项指标同时变差",
    )


def _sizes(changes: Sequence[LevelChange], titles: Mapping[int, Title]) -> list[Text]:
    listed = [(titles[change.series_id].text, describe_size(change)) for change in changes[:MAX_LISTED]]
    sizes = [Text(f"{name}: {size}", f"{name}：{size}") for name, size in listed]
    if more := len(changes[MAX_LISTED:]):
        sizes.append(Text(f"And {more:,} more.", f"另有 {more:,} 项。"))
    return sizes


def _measuring_jobs(states: Mapping[int | None, Text]) -> list[Breakage]:
    """From what each job measured, by its id. An upload has no job, and an old job may have been pruned."""
    jobs = Job.objects.filter(pk__in=[job_id for job_id in states if job_id]).order_by("name", "pk")
    return [
        Breakage(workflow=workflow, workflow_id=workflow_id, job=name, job_id=job_id, state=states[job_id])
        for job_id, name, workflow_id, workflow in jobs.values_list(
            "pk", "name", "run__workflow_id", "run__workflow__name"
        )
    ]


def of_out_of_bounds(trend: Trend, began: Point, name: str) -> Diagnosis:
    unit = trend.series.unit
    if trend.status == Status.NAN:
        title = Text(f"{name} turned NaN or infinite", f"{name} 变成了 NaN 或无穷大")
    else:
        value = words.quantity(trend.last_value, unit)
        title = Text(f"{name} is past its limit, at {value}", f"{name} 超出限值，当前为 {value}")

    level = words.quantity(trend.level, unit)
    commit = began.sha[:SHORT_SHA]
    remarks = [
        _limit(trend) if trend.status == Status.LIMIT else NOTHING,
        Text(f"Its level was {level}.", f"此前的水平为 {level}。") if trend.level is not None else NOTHING,
        Text(f"Measured at commit {commit}.", f"测于提交 {commit}。") if commit else NOTHING,
    ]
    return Diagnosis(
        title=title,
        short_subject=name,
        remarks=[remark for remark in remarks if remark],
        next_step=Text("Open the run that measured it.", "打开测得该值的那次运行。"),
        job_id=began.job_id,
        breaks=_measuring_jobs({began.job_id: title}),
    )


def _limit(trend: Trend) -> Text:
    settings = settings_of(trend.series)
    if settings.at_most is not None and trend.last_value is not None and trend.last_value > settings.at_most:
        limit = words.quantity(settings.at_most, trend.series.unit)
        return Text(f"It may be at most {limit}.", f"设定的上限为 {limit}。")
    limit = words.quantity(settings.at_least, trend.series.unit)
    return Text(f"It must be at least {limit}.", f"设定的下限为 {limit}。")

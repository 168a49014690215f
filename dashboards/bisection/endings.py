"""The end of a bisection, which goes on its problem and to that problem's channels in one transaction."""

from django.db import transaction
from django.utils import timezone

from dashboards.bisection import results
from dashboards.bisection.models import UNDER_WAY, Bisection, State
from dashboards.bisection.spending import gpu_hours
from dashboards.bisection.terms import Answer, Result
from dashboards.findings.actions import Remark, record
from dashboards.findings.models import Happening, Problem
from dashboards.kit import words
from dashboards.kit.languages import Text
from dashboards.notify import message
from dashboards.notify.audience import Audience, News
from dashboards.notify.config import channels
from dashboards.notify.message import Item, absolute, tidy
from dashboards.notify.outbox import Outgoing, add_alerts
from dashboards.notify.wording import Occasion

MAX_EVIDENCE = 800
MAX_HEIRS = 10

NO_RUNNER = Text(
    "Its run got no further for hours; check that the pool's runners are online.",
    "运行数小时没有进展；请检查资源池的运行器是否在线。",
)
PAUSED = Text("Its repository was paused.", "所在仓库已暂停。")
NEVER_IDLE = Text("The pool was not idle for a day.", "资源池一整天都没有空闲。")
KEEPS_FAILING = Text(
    "ciwatch itself kept failing at it; see its workers' output.", "ciwatch 处理时反复出错；请查看 worker 的输出。"
)


def out_of_runs(bisection: Bisection) -> Text:
    return Text(
        f"It has used its budget of {words.count(bisection.max_runs, 'run')}.",
        f"已用完 {bisection.max_runs} 次运行的预算。",
    )


def out_of_gpu_hours(bisection: Bisection) -> Text:
    hours = gpu_hours(bisection.max_gpu_hours)
    return Text(f"Its budget of {hours} GPU-hours allows no more.", f"{hours} GPU 小时的预算已不足以继续。")


def stop(bisection: Bisection, reason: Text, can_go_on: bool = True) -> None:
    """It can go on unless its plan has proved wrong."""
    finish(bisection, results.undecided(bisection, list(bisection.trials.all()), reason), State.STOPPED, can_go_on)


@transaction.atomic
def finish(bisection: Bisection, result: Result, state: State = State.DONE, can_go_on: bool = False) -> None:
    under_way = Bisection.objects.filter(pk=bisection.pk, state__in=UNDER_WAY)
    if not under_way.update(state=state, result=result, can_go_on=can_go_on, ended_at=timezone.now(), waiting=""):
        return
    if problem := problem_of(bisection):
        text = f"{result.headline.en}. {result.evidence.en}"
        record(problem, Happening.BISECTED, Remark(text=text, link=absolute(bisection.path)))
        if not bisection.repository.paused:
            _tell(problem, bisection, result)


def problem_of(bisection: Bisection) -> Problem | None:
    """It may have proved to be part of another meanwhile."""
    problem = Problem.objects.filter(pk=bisection.problem_id or 0).first()
    for _ in range(MAX_HEIRS):
        if problem and problem.joined:
            problem = problem.joined
    return problem


def _tell(problem: Problem, bisection: Bisection, result: Result) -> None:
    """Somebody asked for this, so it is told even of a problem that is acknowledged or muted."""
    news = News(problem, Occasion.BISECTED)
    audience = Audience([news])
    for channel in channels().values():
        if audience.includes(channel, news) or channel.id in problem.heard_by:
            evidence = tidy(result.evidence.in_language(channel.language), MAX_EVIDENCE)
            about = problem.diagnosis.title.in_language(channel.language)
            label = Text(f"Problem: {about}", f"相关问题：{about}").in_language(channel.language)
            item = Item(
                event=Occasion.BISECTED,
                title=tidy(result.headline.in_language(channel.language), message.MAX_TITLE),
                repository=bisection.repository.full_name,
                kind=problem.kind,
                subject=tidy(bisection.target.name, message.MAX_SUBJECT),
                details=[evidence, tidy(label, message.MAX_DETAIL)],
                reason=evidence,
                path=bisection.path if result.answer == Answer.UNDECIDED else problem.path,
                problem_id=problem.pk,
            )
            add_alerts(channel, [Outgoing(item, problem.key, problem.repository_id)])

"""The kinds of finding, with each one's wording, rank and reminder policy in one record."""

from dataclasses import dataclass
from datetime import timedelta

from django.db import models

from dashboards.kit.languages import Text


class FindingKind(models.TextChoices):
    """Of several findings with one cause, the earliest kind here speaks for the problem."""

    SYNC = "sync", "Sync"
    WIDESPREAD = "widespread", "Pull requests"
    NIGHTLY = "nightly", "Nightly"
    POOL = "pool", "Queue"
    BROKEN = "broken", "Broken test"
    JOB = "job", "Broken job"
    ALL_RED = "all_red", "All red"
    BENCHMARK = "benchmark", "Benchmark"
    STOPPED = "stopped", "Stopped benchmark"
    RUNNER = "runner", "Runner"
    UNTESTED = "untested", "Untested"
    MISSED = "missed", "Missed"
    FLAKY = "flaky", "Flaky test"
    UNSTEADY = "unsteady", "Unsteady jobs"


@dataclass(frozen=True)
class Policy:
    recovery: Text  # takes the subject
    name: Text  # of the kind, in an alert
    look: str = "failed"  # the state whose badge it wears
    is_reminded: bool = False
    calm_for: timedelta = timedelta(hours=60)  # how long it must stay closed, once it flaps; by default two nights
    is_from_many_logs: bool = False  # so its newest fact does not say what ended it


_HALF_A_DAY = timedelta(hours=12)

POLICIES: dict[str, Policy] = {
    FindingKind.SYNC: Policy(
        name=Text("Cannot sync", "无法同步"),
        recovery=Text("{} is syncing again", "{} 已恢复同步"),
        is_reminded=True,
        calm_for=_HALF_A_DAY,
    ),
    FindingKind.WIDESPREAD: Policy(
        name=Text("Failing pull requests", "多个 PR 失败"),
        recovery=Text("Pull requests no longer fail with {}", "PR 不再因 {} 失败"),
        is_from_many_logs=True,
    ),
    FindingKind.NIGHTLY: Policy(
        name=Text("Failing nightly", "定时任务失败"),
        recovery=Text("{} has recovered", "{} 已恢复正常"),
        is_reminded=True,
    ),
    FindingKind.POOL: Policy(
        name=Text("Long queue", "排队过久"),
        recovery=Text("Jobs are moving again in {}", "{} 的作业已恢复运行"),
        calm_for=_HALF_A_DAY,
    ),
    FindingKind.BROKEN: Policy(
        name=Text("Broken test", "主分支测试持续失败"),
        recovery=Text("{} is no longer failing", "{} 不再失败"),
        is_from_many_logs=True,
    ),
    FindingKind.JOB: Policy(
        name=Text("Broken job", "默认分支作业失败"),
        recovery=Text("{} passes again on the default branch", "{} 在默认分支上已恢复通过"),
        is_reminded=True,
        calm_for=_HALF_A_DAY,
    ),
    FindingKind.ALL_RED: Policy(
        name=Text("Pull requests are all red", "PR 几乎全部失败"),
        recovery=Text("Pull requests are passing again in {}", "{} 的 PR 已恢复通过"),
        is_reminded=True,
        calm_for=_HALF_A_DAY,
    ),
    FindingKind.BENCHMARK: Policy(
        name=Text("Benchmark regression", "性能回退"),
        recovery=Text("{} has recovered from this regression", "{} 已从这次性能回退中恢复"),
    ),
    FindingKind.STOPPED: Policy(
        name=Text("Benchmark stopped reporting", "基准测试不再上报结果"),
        recovery=Text("{} is reporting again", "{} 已恢复上报结果"),
        look="untested",
    ),
    FindingKind.RUNNER: Policy(
        name=Text("Suspect machine", "疑似故障机器"),
        recovery=Text("{} is no longer suspect", "{} 不再是疑似故障机器"),
        is_from_many_logs=True,
    ),
    FindingKind.UNTESTED: Policy(
        name=Text("Untested nightly", "定时任务未有效测试"),
        recovery=Text("{} is no longer green without tests", "{} 已恢复运行测试"),
        look="untested",
        is_reminded=True,
    ),
    FindingKind.MISSED: Policy(
        name=Text("Missed nightly", "定时任务未完成"),
        recovery=Text("{} is no longer overdue", "{} 已恢复按时启动"),
        look="missed",
        is_reminded=True,
    ),
    FindingKind.UNSTEADY: Policy(
        name=Text("Unsteady jobs", "时好时坏的作业"),
        recovery=Text("{} no longer fails on and off", "{} 不再时好时坏"),
        look="flaky",
    ),
    FindingKind.FLAKY: Policy(
        name=Text("Flaky test", "不稳定的测试"),
        recovery=Text("{} has stopped flaking", "{} 已恢复稳定"),
        look="flaky",
        is_from_many_logs=True,
    ),
}

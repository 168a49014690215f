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
    BENCHMARK = "benchmark", "Benchmark"
    RUNNER = "runner", "Runner"
    UNTESTED = "untested", "Untested"
    MISSED = "missed", "Missed"
    FLAKY = "flaky", "Flaky test"


@dataclass(frozen=True)
class Policy:
    recovery: Text  # takes the subject
    look: str = "failed"  # the state whose badge it wears
    is_reminded: bool = False
    calm_for: timedelta = timedelta(hours=60)  # how long it must stay closed, once it flaps; by default two nights
    is_from_many_logs: bool = False  # so its newest fact does not say what ended it


_HALF_A_DAY = timedelta(hours=12)

POLICIES: dict[str, Policy] = {
    FindingKind.SYNC: Policy(
        recovery=Text("{} is syncing again", "{} 已恢复同步"),
        is_reminded=True,
        calm_for=_HALF_A_DAY,
    ),
    FindingKind.WIDESPREAD: Policy(
        recovery=Text("Pull requests no longer fail with {}", "PR 不再因 {} 失败"),
        is_from_many_logs=True,
    ),
    FindingKind.NIGHTLY: Policy(
        recovery=Text("{} has recovered", "{} 已恢复正常"),
        is_reminded=True,
    ),
    FindingKind.POOL: Policy(
        recovery=Text("Jobs are moving again in {}", "{} 的作业已恢复运行"),
        calm_for=_HALF_A_DAY,
    ),
    FindingKind.BROKEN: Policy(
        recovery=Text("{} is no longer failing", "{} 不再失败"),
        is_from_many_logs=True,
    ),
    FindingKind.BENCHMARK: Policy(
        recovery=Text("{} is no longer regressed", "{} 的性能已恢复"),
    ),
    FindingKind.RUNNER: Policy(
        recovery=Text("{} is no longer suspect", "{} 不再是疑似故障机器"),
        is_from_many_logs=True,
    ),
    FindingKind.UNTESTED: Policy(
        recovery=Text("{} is no longer green without tests", "{} 已恢复运行测试"),
        look="untested",
        is_reminded=True,
    ),
    FindingKind.MISSED: Policy(
        recovery=Text("{} is no longer overdue", "{} 已恢复按时启动"),
        look="missed",
        is_reminded=True,
    ),
    FindingKind.FLAKY: Policy(
        recovery=Text("{} has stopped flaking", "{} 已恢复稳定"),
        look="flaky",
        is_from_many_logs=True,
    ),
}

"""The occasions for a message, and their words in each language. Diagnoses quote logs, and stay in English."""

from dataclasses import dataclass, field
from enum import StrEnum

from dashboards.findings.kinds import FindingKind


class Occasion(StrEnum):
    """Why an alert is sent. It is stored, and given to webhooks, as `event`."""

    OPENED = "opened"
    CHANGED = "changed"
    REMINDER = "reminder"
    RESOLVED = "resolved"
    CLOSED = "closed"  # it is no longer found, and was not seen to recover
    SUMMARY = "summary"
    DIGEST = "digest"
    TEST = "test"


@dataclass(frozen=True)
class Wording:
    several: str  # the title of a list; takes the number of items
    more: str  # takes the number of items that were left out
    open_link: str
    next_step: str
    occasions: dict[str, str]  # by Occasion; one that is missing goes unsaid
    kinds: dict[str, str] = field(default_factory=dict)  # by FindingKind; without one, the finding's own title is used


ENGLISH = Wording(
    several="{} changes in CI",
    more="And {} more.",
    open_link="Open in ciwatch",
    next_step="Next",
    occasions={
        Occasion.CHANGED: "Fails in a new way",
        Occasion.REMINDER: "Still open",
        Occasion.RESOLVED: "Resolved",
        Occasion.CLOSED: "Closed",
        Occasion.SUMMARY: "ciwatch is watching. Open now",
        Occasion.DIGEST: "Weekly CI digest",
    },
)

CHINESE = Wording(
    several="CI 有 {} 项变化",
    more="另有 {} 项。",
    open_link="在 ciwatch 中查看",
    next_step="下一步",
    occasions={
        Occasion.OPENED: "新问题",
        Occasion.CHANGED: "出现新的失败",
        Occasion.REMINDER: "仍未解决",
        Occasion.RESOLVED: "已恢复",
        Occasion.CLOSED: "已关闭",
        Occasion.SUMMARY: "ciwatch 已开始监控，当前问题",
        Occasion.DIGEST: "CI 周报",
        Occasion.TEST: "测试消息",
    },
    kinds={
        FindingKind.SYNC: "无法同步",
        FindingKind.WIDESPREAD: "多个 PR 因同一错误失败",
        FindingKind.NIGHTLY: "定时任务失败",
        FindingKind.POOL: "排队过久",
        FindingKind.BROKEN: "主分支测试持续失败",
        FindingKind.BENCHMARK: "性能回退",
        FindingKind.RUNNER: "疑似故障机器",
        FindingKind.UNTESTED: "通过但未运行测试",
        FindingKind.MISSED: "定时任务未启动",
        FindingKind.FLAKY: "不稳定的测试",
    },
)

WORDINGS = {"en": ENGLISH, "zh": CHINESE}

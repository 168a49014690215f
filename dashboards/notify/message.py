"""What a channel is given to send. Every text in it may be a stranger's."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from django.conf import settings

from dashboards.findings.models import Finding, FindingKind
from dashboards.kit.words import shortened
from ingest.errors import UserError
from ingest.parsers.redact import redact_text
from ingest.parsers.text import printable


class Event(StrEnum):
    OPENED = "opened"
    CHANGED = "changed"
    REMINDER = "reminder"
    RESOLVED = "resolved"
    SUMMARY = "summary"
    DIGEST = "digest"
    TEST = "test"


_RESOLUTIONS = {
    FindingKind.SYNC: "{} is syncing again",
    FindingKind.NIGHTLY: "{} has recovered",
    FindingKind.POOL: "Jobs are moving again in {}",
    FindingKind.BROKEN: "{} is no longer failing",
    FindingKind.BENCHMARK: "{} is no longer regressed",
    FindingKind.RUNNER: "{} is no longer suspect",
    FindingKind.UNTESTED: "{} is no longer green without tests",
    FindingKind.MISSED: "{} is no longer overdue",
    FindingKind.FLAKY: "{} has stopped flaking",
}
_WORDS = {
    "en": {
        Event.CHANGED: "Fails in a new way",
        Event.REMINDER: "Still open",
        Event.RESOLVED: "Resolved",
        Event.SUMMARY: "ciwatch is watching. Open now",
        Event.DIGEST: "Weekly CI digest",
        "several": "{} changes in CI",
        "more": "And {} more.",
        "open": "Open in ciwatch",
        "next": "Next",
    },
    "zh": {
        Event.OPENED: "新问题",
        Event.CHANGED: "出现新的失败",
        Event.REMINDER: "仍未解决",
        Event.RESOLVED: "已恢复",
        Event.SUMMARY: "ciwatch 已开始监控，当前问题",
        Event.DIGEST: "CI 周报",
        Event.TEST: "测试消息",
        "several": "CI 有 {} 项变化",
        "more": "另有 {} 项。",
        "open": "在 ciwatch 中查看",
        "next": "下一步",
        FindingKind.SYNC: "无法同步",
        FindingKind.NIGHTLY: "定时任务失败",
        FindingKind.POOL: "排队过久",
        FindingKind.BROKEN: "主分支测试持续失败",
        FindingKind.BENCHMARK: "性能回退",
        FindingKind.RUNNER: "疑似故障机器",
        FindingKind.UNTESTED: "通过但未运行测试",
        FindingKind.MISSED: "定时任务未启动",
        FindingKind.FLAKY: "不稳定的测试",
    },
}


class Undeliverable(UserError):
    """Its text never holds the channel's address, which is a secret."""

    def __init__(self, text: str, retry_after: float | None = None, permanent: bool = False) -> None:
        super().__init__(text)
        self.retry_after, self.permanent = retry_after, permanent


def absolute(path: str) -> str:
    return f"{settings.CIWATCH_URL}{path}"


def tidy(text: str, length: int) -> str:
    return shortened(printable(redact_text(text)), length)


@dataclass
class Item:
    event: str
    title: str
    repository: str = ""
    kind: str = ""
    subject: str = ""
    details: list[str] = field(default_factory=list)
    next_step: str = ""
    path: str = "/"
    id: int = 0

    @classmethod
    def of(cls, finding: Finding, event: Event) -> "Item":
        item = cls(
            event, tidy(finding.title, 250), finding.repository.full_name, finding.kind, tidy(finding.subject, 200)
        )
        item.path = finding.path
        if event == Event.RESOLVED:
            item.title = _RESOLUTIONS[FindingKind(finding.kind)].format(item.subject)
        else:
            item.details, item.next_step = (
                [tidy(line, 400) for line in finding.details if line][:6],
                tidy(finding.next_step, 200),
            )
        return item

    @property
    def url(self) -> str:
        return absolute(self.path)


@dataclass
class Message:
    items: list[Item]
    language: str = "en"

    def word(self, key: str, *values: Any) -> str:
        return _WORDS[self.language].get(key, "").format(*values)

    def heading(self, item: Item) -> str:
        """Diagnoses quote logs and stay in English; what happened is said in the channel's language."""
        title = f"{self.word(item.kind)}：{item.subject}" if self.word(item.kind) else item.title
        event = "" if item.event in (Event.SUMMARY, Event.DIGEST) else self.word(item.event)
        return f"{event}: {title}" if event else title

    def lines(self, item: Item) -> list[str]:
        translated = [item.title] if self.word(item.kind) and item.event != Event.RESOLVED else []
        return [*translated, *item.details, *([f"{self.word('next')}: {item.next_step}"] if item.next_step else [])]

    @property
    def is_list(self) -> bool:
        return len(self.items) > 1 or self.items[0].event in (Event.SUMMARY, Event.DIGEST)

    @property
    def title(self) -> str:
        events = {item.event for item in self.items}
        if events in ({Event.SUMMARY}, {Event.DIGEST}):
            return self.word(self.items[0].event)
        return self.word("several", len(self.items)) if self.is_list else self.heading(self.items[0])

    @property
    def mood(self) -> str:
        events = {item.event if item.kind else Event.TEST for item in self.items}
        return "good" if events == {Event.RESOLVED} else "plain" if events <= {Event.DIGEST, Event.TEST} else "bad"

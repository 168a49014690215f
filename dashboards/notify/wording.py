"""The occasions for a message, and the words around a diagnosis. Those of each kind are in findings/kinds.py."""

from enum import StrEnum

from dashboards.kit.languages import Text


class Occasion(StrEnum):
    """Why an alert is sent. It is stored, and given to webhooks, as `event`."""

    OPENED = "opened"
    CHANGED = "changed"
    WORSENED = "worsened"  # it has reached the default branch or pull requests
    REMINDER = "reminder"
    ASSIGNED = "assigned"  # to a person, or to other owners
    RESOLVED = "resolved"
    CLOSED = "closed"  # it is no longer found, and was not seen to recover
    BISECTED = "bisected"  # a bisection of it has ended
    SUMMARY = "summary"
    DIGEST = "digest"
    TEST = "test"


CLOSINGS = (Occasion.RESOLVED, Occasion.CLOSED)

# Each goes before a title. An empty one goes unsaid.
OCCASIONS = {
    Occasion.OPENED: Text("", "新问题"),
    Occasion.CHANGED: Text("Fails in a new way", "出现新的失败"),
    Occasion.WORSENED: Text("Now worse", "影响扩大"),
    Occasion.REMINDER: Text("Still open", "仍未解决"),
    Occasion.ASSIGNED: Text("Handed over", "已转交"),
    Occasion.RESOLVED: Text("Resolved", "已解决"),
    Occasion.CLOSED: Text("Closed", "已关闭"),
    Occasion.BISECTED: Text("Bisected", "二分查找结果"),
    Occasion.SUMMARY: Text("ciwatch is watching. Open now", "ciwatch 已开始监控，当前问题"),
    Occasion.DIGEST: Text("Weekly CI digest", "CI 周报"),
    Occasion.TEST: Text("", "测试消息"),
}

NEW_OWNER = Text("New owner", "负责人有变")  # for ASSIGNED, where nobody handed it over

LABELLED = Text("{}: {}", "{}：{}")
BETWEEN_NAMES = Text(", ", "、")
SEVERAL = Text("{} changes in CI", "CI 有 {} 项变化")
MORE = Text("And {} more.", "另有 {} 项。")
MORE_ON_PAGE = Text("Its page has the rest.", "其余内容见问题页面。")
OPEN_LINK = Text("Open in ciwatch", "在 ciwatch 中查看")

BREAKS = Text("Breaks", "影响范围")
OWNER = Text("Owner", "负责人")
ASSIGNEE = Text("Assigned to", "处理人")
NEXT_STEP = Text("Next", "下一步")

NOT_SEEN_TO_RECOVER = Text(
    "ciwatch no longer reports this, but has not seen it recover.",
    "ciwatch 不再报告此问题，但并未观察到它恢复。",
)
INTENDED = Text("The regression of {} was accepted as intended", "{} 的性能回退已被确认为预期变化")
ALL_CLEAR = Text("Nothing needs attention in {}.", "以下仓库目前没有需要处理的问题：{}。")
NONE_OF_YOURS = Text("Nothing in {} needs this channel's attention.", "以下仓库目前没有需要本渠道处理的问题：{}。")
REACHED = Text("ciwatch can reach this channel", "ciwatch 可以向此渠道发送消息")

from collections import Counter
from datetime import timedelta

import pytest

from ciwatch.demo import story
from ciwatch.demo.stage import DAYS
from dashboards.findings.models import Problem
from dashboards.notify.models import Alert
from tests.support.building import NOW, command
from tests.support.chinese import english_in, shown_lines

CHINESE_CHANNEL = "[[channels]]\ntype = 'lark'\nlanguage = 'zh'\ndigest = true\n"


def assert_chinese_throughout(lark, stage):
    items = [alert.item for alert in Alert.objects.filter(channel="lark")]
    assert {"summary", "opened", "resolved", "digest"} <= {item.event for item in items}

    names = {item.subject for item in items} | {item.error for item in items}
    names |= {workflow.name for repository in stage.world.repositories for workflow in repository.workflows}
    assert english_in(shown_lines(lark.messages), names) == []


@pytest.mark.slow
def test_day_by_day_each_incident_opens_once_and_closes_once_and_nothing_else_is_said(
    github, clock, configure, slack, lark
):
    stage = story.tell(NOW)
    github.world = stage.world
    configure(story.SETTINGS + CHINESE_CHANNEL)
    for day in range(DAYS + 1):
        clock.move_to(stage.time(day, 23) if day < DAYS else NOW + timedelta(minutes=1))
        command("sync", "simulated/*")
    first, *alerts = Alert.objects.filter(channel="slack").order_by("id")
    assert_chinese_throughout(lark, stage)
    assert first.item.title.startswith("Nothing needs attention")

    def incident(alert):
        """By its problem as it ended: a broken test may first be known only as an error on every pull request."""
        problem = Problem.objects.get(pk=alert.item.problem_id)
        fitting = (
            each.subject for each in stage.incidents if each.kind == problem.kind and each.subject in problem.subject
        )
        return problem.kind, next(fitting, alert.item.title)

    expected = Counter((each.kind, each.subject, "opened") for each in stage.incidents)
    expected += Counter((each.kind, each.subject, "resolved") for each in stage.incidents if each.ended)
    assert Counter((*incident(alert), alert.event) for alert in alerts) == expected
    delivered = "".join(slack.texts)
    assert all(alert.sent_at and alert.item.subject in delivered for alert in alerts)

    (all_red,) = [alert.item for alert in alerts if alert.item.kind == "all_red"]
    assert "The default branch has had this error too." in all_red.details

    (release,) = [alert.item for alert in alerts if alert.item.subject == "nv-chat"]
    assert "the same error breaks nv-inference" in release.title

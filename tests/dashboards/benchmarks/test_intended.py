"""A regression that was meant stays accepted, and no other does."""

import random
from datetime import timedelta

import pytest
from lxml import html

from dashboards.benchmarks.intended import acceptance, record_of
from dashboards.benchmarks.models import IntendedChange, LevelChange
from dashboards.benchmarks.series import Point, detection_of
from dashboards.benchmarks.trends import _level_changes
from dashboards.findings.models import Problem
from dashboards.notify.message import Item
from dashboards.notify.models import Alert
from dashboards.notify.wording import Occasion
from ingest.events import SeriesChanged
from ingest.models import Series
from ingest.results.series_continuity import go_on_as_one
from ingest.work.wiring import emit
from ingest.work.worker import Worker
from tests.support.benchmarks import measured, titles
from tests.support.building import NOW, ago, report

SERIES = Series(id=1, repository_id=1, benchmark="prefill", metric="value", better="lower")


def day(number):
    return NOW + timedelta(days=number)


def change(at, before, after, drift=False, is_open=True):
    return LevelChange(series=SERIES, at=day(at), before=before, after=after, drift=drift, is_open=is_open)


def accepted(marked, points):
    return record_of(marked, [day(number) for number in range(points)])


@pytest.mark.parametrize(
    ("later", "is_intended"),
    [
        (change(20, 10, 11), True),
        (change(18, 10.05, 11.1), True),
        (change(22, 10, 10.8, is_open=False), True),
        (change(5, 10, 11, drift=True), True),
        (change(23, 11, 12), False),  # a second step
        (change(20, 10, 13), False),  # both, read as one
        (change(20, 10, 12, drift=True), False),
        (change(28, 10, 11), False),  # the level came back, and went again
        (change(5, 10, 11, is_open=False), False),
        (change(22, 11, 10), False),
    ],
)
def test_a_mark_follows_its_own_change_and_no_other(later, is_intended):
    assert acceptance(later, [accepted(change(20, 10, 11), points=40)], 0.02).is_whole == is_intended


def test_steps_and_a_drift_may_be_read_as_each_other():
    steps = [change(20, 10, 11), change(30, 11, 12)]
    drift = change(15, 10, 12, drift=True)

    assert acceptance(drift, [accepted(step, points=40) for step in steps], 0.02).is_whole
    assert all(acceptance(step, [accepted(drift, points=40)], 0.02).is_whole for step in steps)
    assert not acceptance(change(15, 10, 14, drift=True), [accepted(drift, points=40)], 0.02).is_whole


def regressions(values):
    points = [Point(day(number), value, f"{number:07}", None, None, None) for number, value in enumerate(values)]
    changes = _level_changes(SERIES, points, detection_of(SERIES, points).shifts, [])
    return [each for each in changes if each.is_open_regression]


@pytest.mark.parametrize("seed", range(12))
def test_with_the_real_detector_a_mark_made_at_once_holds_and_the_next_step_shows(seed):
    dice = random.Random(seed)
    step = dice.choice([5, 10, 30])
    values = [level * dice.gauss(1, 0.01) for level in [100] * 30 + [100 + step] * 30 + [100 + 2 * step] * 10]
    points = next(count for count in range(31, 60) if regressions(values[:count]))
    records = [accepted(each, points) for each in regressions(values[:points])]

    def unaccepted(count):
        return [each for each in regressions(values[:count]) if not acceptance(each, records, 0.02).is_whole]

    assert [count for count in range(points, 61, 3) if unaccepted(count)] == []
    assert unaccepted(70)


def send(client, path, button, number=0, **fields):
    """As a browser would send the form that holds the button. Returns the page that follows."""
    page = html.fromstring(client.get(path).text)
    pressed = page.xpath("//form[@action='/benchmarks/intended']//button[@value=$button]", button=button)[number]
    form = next(pressed.iterancestors("form"))
    reply = client.post(form.action, dict(form.form_values()) | {"action": button} | fields, follow=True)
    Worker().drain()
    return reply.text


def events():
    return list(Alert.objects.exclude(key="").order_by("id").values_list("event", flat=True))


def marks():
    changes = report("benchmarks")["series"][0]["changes"]
    return [(each["acknowledged"], each["intended"]) for each in changes if each["kind"] == "regression"]


def test_an_intended_regression_is_closed_as_such_never_lapses_and_hides_no_later_one(project, client, slack):
    measured(project, *[10] * 12, *[11] * 4, last_day=-4)
    project.sync()
    project.sync(at=day(4))
    problem = Problem.objects.get()
    job = problem.diagnosis.breaks[0]
    assert (job.workflow_id, job.job_id) == (project.ci.id, problem.diagnosis.job_id)
    assert problem.diagnosis.title.zh.startswith("prefill 性能回退 +")
    assert problem.diagnosis.changes["commit_count"] == 1

    shown = send(client, problem.path, "mark", note="Exact <b>softmax</b>", link="https://example.com/pull/7")
    assert "Marked 1 regression as intended" in shown
    assert "Exact &lt;b&gt;softmax" in shown
    assert (titles(), marks(), events()) == ([], [(True, True)], ["opened", "closed"])
    project.sync(at=day(5))
    assert "accepted as intended" in slack.texts[-1]
    assert list(problem.history.order_by("id").values_list("what", flat=True)) == ["opened", "intended"]

    assert "accepted as intended" in client.get(problem.path).text
    assert problem.path in client.get("/problems", {"state": "intended"}).text
    assert Item.of(Problem.objects.get(), Occasion.CLOSED, "zh").title == "prefill 的性能回退已被确认为预期变化"

    assert "no longer marked" in send(client, problem.area_path, "undo")
    assert (len(titles()), marks(), events()) == (1, [(False, False)], ["opened", "closed", "opened"])
    send(client, problem.area_path, "mark")

    measured(project, *[11] * 3, last_day=-400)
    project.sync(at=day(400))
    assert (titles(), marks(), len(events())) == ([], [(True, True)], 4)

    measured(project, *[13] * 4, last_day=-404)
    project.sync(at=day(404))
    assert (marks(), events()[4:]) == ([(True, True), (False, False)], ["opened"])

    send(client, problem.path, "undo")  # too late for the same problem to open again
    assert not Problem.objects.filter(hold="intended").exists()


def test_any_regression_can_be_marked_alone_or_with_its_commit_and_keeps_that_when_renamed(project, client):
    measured(project, *[10] * 12, *[12] * 6, *[10] * 6, *[11] * 4, names=("decode", "prefill"))
    project.sync()
    decode = Series.objects.get(benchmark="decode")
    path = f"/benchmarks/{decode.pk}"
    old = decode.changes.earliest("at")

    # The older one has returned, and never had a finding.
    assert client.post("/mute", {"key": old.finding_key, "action": "acknowledge", "days": 30}).status_code == 302
    assert (marks(), IntendedChange.objects.count()) == ([(True, True), (False, False)], 2)
    client.post("/mute", {"key": old.finding_key, "action": "clear"})
    assert not IntendedChange.objects.exists()

    send(client, path, "mark", together="")
    (title,) = titles()
    assert title.startswith("prefill regressed") and "other series" not in title

    heir = Series.objects.create(id=7, repository_id=decode.repository_id, benchmark="decode 2", metric="value")
    Series.objects.filter(pk=heir.pk).update(unit=decode.unit, better=decode.better)
    heir.measurements.create(at=ago(), value=decode.trend.last_value, on_default=True, owner=0)
    emit(SeriesChanged(decode.repository_id, go_on_as_one(heir, [decode.pk, heir.pk])))
    Worker().drain()
    assert heir.changes.count() == 3
    assert titles() == [title]

    form = {"key": old.finding_key, "action": "mark"}
    for wrong in ({"link": "javascript:alert(1)"}, {"key": "benchmark:1:gone"}, {"series": 10**30}, {"at": "soon"}):
        assert client.post("/benchmarks/intended", form | wrong).status_code == 400

"""How findings become problems, and what the channels hear of their lives. The findings are published by hand."""

from datetime import timedelta

import pytest
from django.utils import timezone

from dashboards.events import ProblemsChanged
from dashboards.findings import actions
from dashboards.findings.diagnosis import Breakage, Cost, Diagnosis, FailingTest
from dashboards.findings.models import Finding, Problem, Silence
from dashboards.findings.publish import publish
from dashboards.kit.languages import verbatim
from dashboards.notify.models import Alert
from ingest.models import Repository
from ingest.work.wiring import emit
from ingest.work.worker import Worker
from tests.support.building import NOW, midnight, suite

DAY = timedelta(days=1)


class Nights:
    """Says each day which job of which workflow fails with which cause, as in night(a="x", b="x").

    `main` stands for a test of the default branch.
    """

    def __init__(self, clock):
        self.clock = clock
        self.since = {}

    def finding(self, name, cause, **more):
        now = timezone.now()
        diagnosis = Diagnosis(
            title=verbatim(f"{name} failed"),
            error=f"Error {cause}",
            breaks=[Breakage(workflow=name)],
            cost=Cost(runs=1, runner_s=60),
        )
        return Finding(
            key=name,
            cause=cause,
            fingerprint=cause,
            repository=Repository.objects.get(),
            workflow=name,
            subject=name,
            diagnosis=diagnosis,
            path="/",
            **{
                "kind": "broken" if name == "main" else "nightly",
                "began_at": self.since.setdefault(name, now),
                "evidence_at": now,
            }
            | more,
        )

    def night(self, days=1, **causes):
        self.clock.shift(days * DAY)
        self.since = {name: at for name, at in self.since.items() if name in causes}
        self.publish([self.finding(name, cause) for name, cause in causes.items()])

    def publish(self, findings, **options):
        publish("made up", findings, **options)
        emit(ProblemsChanged())
        Worker(rests=False).drain()
        self.clock.shift(timedelta(seconds=1))  # the announcement may have waited for CODEOWNERS
        Worker(rests=False).drain()


@pytest.fixture
def nights(project, slack, clock):
    project.push(NOW - DAY, suite())
    project.sync()
    return Nights(clock)


def told():
    return [alert.event for alert in Alert.objects.exclude(event="summary").order_by("id")]


def open_causes():
    return sorted(Problem.objects.needing_a_person().values_list("cause", flat=True))


def silence(how, days=30):
    actions.silence(Problem.objects.latest("id"), how, timezone.now() + days * DAY, actions.Remark(author="ann"))


def test_one_cause_is_one_problem_from_its_first_break_to_its_last_recovery(nights):
    nights.night(a="x")
    nights.night(a="x", b="x")
    problem = Problem.objects.get()
    assert problem.workflows == ["a", "b"]
    assert problem.diagnosis.cost == Cost(runs=2, runner_s=120)

    nights.night(b="x")
    assert told() == ["opened"]
    nights.night()
    assert told() == ["opened", "resolved"]
    assert list(problem.history.order_by("id").values_list("what", flat=True)) == ["opened", "spread", "recovered"]


def test_a_new_way_of_failing_is_told_once_and_ends_an_acknowledgement(nights):
    nights.night(a="x")
    silence(Silence.ACKNOWLEDGED)
    for cause in "xyxy":
        nights.night(a=cause)

    assert told() == ["opened", "changed"]
    assert Problem.objects.get().state == "open"


def test_a_job_that_leaves_a_muted_problem_for_an_error_of_its_own_is_news(nights):
    nights.night(a="x", b="x")
    silence(Silence.MUTED)
    nights.night(a="x", b="y")

    assert told() == ["opened", "opened"]
    assert open_causes() == ["y"]


def test_a_mute_covers_the_return_of_its_cause_and_no_other_break(nights):
    nights.night(a="x")
    silence(Silence.MUTED)
    nights.night()
    nights.night(days=10, a="x")
    assert told() == ["opened", "resolved"]
    assert Problem.objects.get().state == "muted"

    nights.night()
    nights.night(a="y")
    assert told() == ["opened", "resolved", "opened"]


def test_a_cause_that_returns_much_later_is_another_problem(nights):
    nights.night(a="x")
    nights.night()
    nights.night(days=8, a="x")
    assert Problem.objects.count() == 2


def test_a_recovery_and_another_break_between_two_analyses_are_both_told(nights):
    nights.night(a="x")
    nights.since.clear()
    nights.night(days=2, a="y")
    assert sorted(told()) == ["opened", "opened", "resolved"]


def test_problems_that_prove_to_be_one_end_once(nights):
    nights.night(a="x", b="y")
    nights.night(a="x", b="x")
    assert told() == ["opened", "opened"]
    assert Problem.objects.get(cause="y").joined == Problem.objects.get(cause="x")

    nights.night()
    assert told() == ["opened", "opened", "resolved"]


def test_the_same_facts_read_as_two_causes_are_not_told_again_and_stay_muted(nights):
    nights.night(a="old")
    silence(Silence.MUTED)
    old = Finding.objects.get()
    parts = [nights.finding(name, name, began_at=old.began_at, evidence_at=old.evidence_at) for name in "bc"]
    for part in parts:
        part.replaces = "a"
    nights.publish(parts)

    assert told() == ["opened"]
    assert [problem.state for problem in Problem.objects.all()] == ["muted", "muted"]
    nights.night()
    assert told() == ["opened", "resolved", "resolved"]


def test_what_is_only_no_longer_found_is_not_said_to_have_recovered(nights):
    nights.night(a="x")
    nights.publish([], has_recovered=lambda _finding: False)
    assert told() == ["opened", "closed"]


def test_a_channel_that_no_longer_wants_it_still_hears_the_end(nights, configure):
    nights.night(a="x")
    configure("[[channels]]\ntype = 'slack'\nkinds = 'pool'")
    Alert.objects.all().delete()  # as pruning does
    nights.night()
    assert told() == ["resolved"]


def test_a_channel_hears_once_when_a_known_problem_reaches_its_workflow(nights, configure):
    configure("[[channels]]\ntype = 'slack'\nworkflows = 'b'")
    nights.night(a="x")
    assert told() == []

    nights.night(a="x", b="x")
    nights.night(days=0, a="x", b="x")
    nights.night()
    assert told() == ["opened", "resolved"]


def test_what_has_opened_three_times_in_a_week_must_stay_closed_to_resolve(nights):
    for _spell in range(4):
        nights.night(a="x")
        nights.night()
    assert told() == ["opened", "resolved", "opened", "resolved", "opened"]

    nights.night(days=3)
    assert told()[5:] == ["resolved"]


def test_the_closing_names_all_that_recovered_and_not_only_the_last(nights):
    nights.night(a="x", b="x", c="x")
    nights.night(c="x")
    nights.night()
    assert Alert.objects.get(event="resolved").item.title == "a, b, c have recovered"
    assert Problem.objects.get().workflows == ["a", "b", "c"]


def test_a_mute_of_one_error_does_not_cover_the_next_in_its_place(nights):
    nights.night(a="error:1")
    silence(Silence.MUTED)
    nights.night(a="error:2")
    assert told() == ["opened", "changed"]
    assert Problem.objects.get().state == "open"


@pytest.mark.parametrize(("second_test", "assignee"), [(1, "@ann"), (2, "")])
def test_an_assignee_keeps_a_new_error_only_in_the_same_tests(nights, clock, second_test, assignee):
    def night(cause, test_id):
        clock.shift(DAY)
        finding = nights.finding("a", cause)
        finding.diagnosis.tests = [FailingTest(test_id, f"test_{test_id}")]
        nights.publish([finding])

    night("error:1", 1)
    actions.assign(Problem.objects.get(), "@ann", author="bo")
    night("error:2", second_test)
    assert Problem.objects.get().assignee == assignee


@pytest.mark.parametrize(
    ("days_later", "how", "news"),
    [(0.5, None, []), (2, None, ["worsened"]), *((0.5, how, ["worsened"]) for how in Silence)],
)
def test_reaching_the_default_branch_is_told_once_if_it_is_later_or_unexpected(nights, days_later, how, news):
    nights.night(a="x")
    if how:
        silence(how)
    nights.night(days=days_later, a="x", main="x")
    assert Problem.objects.get().state == "open"

    silence(Silence.ACKNOWLEDGED)
    nights.night(a="x", main="x")
    assert Problem.objects.get().state == "acknowledged"
    assert told() == ["opened", *news]


def test_an_ignored_workflow_neither_speaks_for_a_break_nor_holds_back_its_closing(nights, project, configure):
    configure("[[workflows]]\nmatch = 'CI'\nimportance = 'ignored'")
    nights.night(CI="x")
    nights.night(CI="x", b="x")
    nights.night(CI="x")
    titles = [alert.item.title for alert in Alert.objects.exclude(event="summary").order_by("id")]
    assert titles == ["b failed", "b has recovered"]


@pytest.mark.parametrize(("importance", "leader"), [("housekeeping", "b"), ("critical", "CI")])
def test_the_more_important_workflow_speaks_for_a_problem(nights, configure, importance, leader):
    configure(f"[[workflows]]\nmatch = 'CI'\nimportance = '{importance}'")
    nights.night(**{"CI" if leader == "b" else "b": "x"})
    nights.night(CI="x", b="x")
    assert Problem.objects.get().subject == leader


def test_an_error_that_pushes_meet_days_after_the_nightly_is_told_again(project, slack):
    broken = {"test_a": "KeyError: 'rope_scaling_factor'"}
    project.night(0, suite())
    project.sync()
    project.night(-1, suite(broken))
    project.push(midnight(-1) + timedelta(hours=1), suite())
    project.sync(at=NOW + DAY)

    project.night(-2, suite(broken))
    project.night(-3, suite(broken))
    for hours in (1, 2, 3):
        project.push(midnight(-3) + timedelta(hours=hours), suite(broken))
    project.sync(at=NOW + 3 * DAY)
    assert told() == ["opened", "worsened"]


def test_a_closing_leaves_out_what_has_since_broken_for_another_cause(nights):
    nights.night(a="x", b="x")
    nights.night(b="x")
    nights.night(a="y", b="x")
    nights.night(a="y")
    assert Alert.objects.get(event="resolved").item.title == "b has recovered"
